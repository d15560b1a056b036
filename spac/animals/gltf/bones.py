"""How a model's bones lie in its flesh."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial import KDTree

from spac.animals.gltf.geometry import distances
from spac.animals.gltf.model import Model
from spac.core.arrays import Array
from spac.core.meshes import unit


@dataclass(frozen=True, eq=False)
class Tree:
    order: Array  # parents come before their children
    parents: Array  # negative at the root

    def path(self, bone: int) -> list[int]:
        """From the root to `bone`."""
        line = [int(bone)]
        while self.parents[line[-1]] >= 0:
            line.append(int(self.parents[line[-1]]))
        return line[::-1]

    def branch(self, bone: int) -> Array:
        """(B,) true for `bone` and all beyond it."""
        inside = np.arange(len(self.parents)) == bone
        for other in self.order[1:]:
            inside[other] |= inside[self.parents[other]]
        return inside


class Bones:
    """Measures of each bone's skin, and a tree that follows the flesh.

    The file's own tree will not do: a hoof may hang from an IK control, or every bone from the root.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.positions = model.bind[:, :3, 3]
        self.detail = model.weights.sum(axis=0)  # vertices
        # A trace of every vertex is added, for the bones that are too small to be sampled.
        trace = 1e-3 / self.detail
        totals = model.sample_weights.sum(axis=0) + 1e-3
        self.areas = totals / totals.sum()
        moments = model.sample_weights.T @ model.samples + trace[:, None] * (model.weights.T @ model.vertices)
        self.centres = moments / totals[:, None]

    @cached_property
    def mirror(self) -> tuple[Array, float]:
        """The normal and offset of the plane about which the skin is most nearly symmetric."""
        points = self.model.samples
        search, probes, middle = KDTree(points), points[::12], points.mean(axis=0)
        normals = list(np.linalg.eigh(np.cov(points.T))[1].T)
        largest = np.argsort(-self.areas)[:24]
        likeness = np.abs(np.diff(np.log(self.areas[largest])))
        normals += [unit(self.centres[largest[at]] - self.centres[largest[at + 1]]) for at in np.argsort(likeness)[:4]]
        fits = []
        for normal in normals:
            offset = middle @ normal
            for _ in range(6):
                gaps, nearest = search.query(probes - 2 * np.outer(probes @ normal - offset, normal))
                # A turned head or a raised leg has no mirror image, and must not pull the plane.
                close = gaps <= np.percentile(gaps, 70)
                ours, theirs = probes[close], points[nearest[close]]
                spans = ours - theirs
                normal = unit(np.sign(spans @ normal) @ spans)
                offset = np.mean((ours + theirs) @ normal) / 2
            if normal.any():
                fits.append((np.sqrt(gaps).mean(), normal, float(offset)))
        return min(fits, key=lambda fit: fit[0])[1:]

    @cached_property
    def sides(self) -> Array:
        """(B,) -1 or 1 for bones whose skin lies on one side of the mirror, and 0 for those on the midline."""
        normal, offset = self.mirror
        width = np.abs(self.model.samples @ normal - offset) @ self.model.sample_weights
        width /= self.areas * len(self.model.samples)
        aside = self.centres @ normal - offset
        return np.sign(aside) * (np.abs(aside) > np.maximum(0.7 * width, 0.003))

    @cached_property
    def twinned(self) -> Array:
        """(B,) true for ears, eyes and limbs, but not for a head that is only turned aside."""
        depths = np.array([len(self.model.nodes.lineage(node)) for node in self.model.bones])
        alike = (np.abs(np.log(self.detail / self.detail[:, None])) < 0.3) & (depths == depths[:, None])
        areas = self.areas + 0.002  # small areas are roughly sampled
        alike &= np.abs(np.log(areas / areas[:, None])) < 0.3
        np.fill_diagonal(alike, False)
        return (self.sides != 0) & alike[:, self.sides != 0].any(axis=1)

    def tree(self, root: int) -> Tree:
        return Tree(*breadth_first_order(self._links, root, directed=False))

    def _starts_in(self, bone: int, other: int) -> bool:
        skin = self.model.samples[self.model.sample_weights[:, other] > 0.3]
        return bool(distances(skin, self.positions[bone]).min(initial=1) < 0.02)

    @cached_property
    def _links(self) -> sparse.csr_array:
        """Join first the file's parents and children whose skin touches, then other skin that touches, then any."""
        model = self.model
        _, nearest = KDTree(model.samples).query(model.samples, 4)
        weights = sparse.csr_array(model.sample_weights)
        contact = np.sum([(weights.T @ weights[column]).toarray() for column in nearest.T], axis=0)
        shared = (model.weights.T @ model.weights).toarray()
        contact = contact + contact.T + shared
        gaps = distances(self.centres[:, None], self.centres)
        costs = np.where(contact > 0, 2 + 1 / (1 + contact), 4 + gaps) + 4 * (np.outer(self.sides, self.sides) < 0)
        slot = {node: bone for bone, node in enumerate(model.bones)}
        for bone, node in enumerate(model.bones):
            parent = next((slot[above] for above in model.nodes.lineage(node)[1:] if above in slot), None)
            if parent is not None and (contact[bone, parent] > 0 or self._starts_in(bone, parent)):
                costs[bone, parent] = costs[parent, bone] = 1
        return minimum_spanning_tree(np.triu(costs, 1))
