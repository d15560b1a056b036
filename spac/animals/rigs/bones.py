"""How a mesh's bones lie in its flesh, and which way it faces once its four limbs are known."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial import KDTree

from spac.animals.gltf.skinned_mesh import SkinnedMesh
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.meshes import across, degrees_between, distances, unit
from spac.core.pose import FORELEG, HIND_LEG, SIDES

# Each limb's joints from the top down: left fore, right fore, left hind, right hind.
LIMBS = tuple(tuple(f"{side}_{joint}" for joint in leg) for leg in (FORELEG, HIND_LEG) for side in SIDES)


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


def mirror_plane(points: Array, hints: Iterable[Array]) -> tuple[Array, float]:
    """The normal and offset of the plane about which the skin is most nearly symmetric. `hints` are normals to try."""
    search, probes, middle = KDTree(points), points[::12], points.mean(axis=0)
    fits = []
    for normal in (*np.linalg.eigh(np.cov(points.T))[1].T, *hints):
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


class Bones:
    """Measures of each bone's skin, and a tree that follows the flesh.

    The file's own tree will not do: a hoof may hang from an IK control, or every bone from the root.
    """

    def __init__(self, model: SkinnedMesh) -> None:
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
        largest = np.argsort(-self.areas)[:24]
        likeness = np.abs(np.diff(np.log(self.areas[largest])))
        hints = [unit(self.centres[largest[at]] - self.centres[largest[at + 1]]) for at in np.argsort(likeness)[:4]]
        return mirror_plane(self.model.samples, hints)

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


class Layout:
    """A model turned to face +x with its soles on y = 0, but still in its own stance and units."""

    def __init__(self, bones: Bones, tops: list[int]) -> None:
        """`tops` holds a bone near the top of each of `LIMBS`."""
        self.bones, self.tops, model = bones, tops, bones.model
        from_front = bones.tree(tops[0])
        shared = zip(from_front.path(tops[2]), from_front.path(tops[3]), strict=False)
        self.tree = bones.tree([left for left, right in shared if left == right][-1])
        self.limbs = np.array([self.tree.branch(top) for top in tops])  # (4, B)
        if self.limbs.sum(axis=0).max() > 1:
            raise SpacError(f"The bones chosen for the legs of {model.name} are not on four separate limbs.")
        skins = [model.vertices[_mostly(model.weights @ limb.astype(float))] for limb in self.limbs]
        middles = (self.limbs * bones.areas) @ bones.centres / (self.limbs @ bones.areas)[:, None]
        self.upright, self.axes = _orientation(bones.positions[tops], middles, skins, bones.mirror[0])
        self.origin = bones.positions[tops].mean(axis=0) @ self.axes.T
        self.origin[1] = min((skin @ self.axes[1]).min() for skin in skins[2:])
        self.vertices, self.samples = self.turned(model.vertices), self.turned(model.samples)
        self.positions, self.centres = self.turned(bones.positions), self.turned(bones.centres)
        self.middles = self.turned(middles)
        self.tips = np.array([self._tip(limb, self.turned(skin)) for limb, skin in enumerate(skins)])

    def turned(self, points: Array) -> Array:
        return points @ self.axes.T - self.origin

    def skin_of(self, chosen: Array) -> Array:
        """Points spread over the skin of the bones where (B,) `chosen` is true."""
        shares = self.bones.model.sample_weights @ chosen
        if (shares > 0.5).sum() > 10:
            return self.samples[shares > 0.5]
        return self.vertices[_mostly(self.bones.model.weights @ chosen.astype(float))]

    @cached_property
    def trunk(self) -> Array:
        """Points on the skin that is not a limb's."""
        return self.skin_of(self.limbs.sum(axis=0) == 0)

    @cached_property
    def belly_and_back(self) -> tuple[float, float]:
        """Heights of the trunk's underside and top between the legs of a quadruped."""
        front, rear = self.middles[:2, 0].mean(), self.middles[2:, 0].mean()
        gaps = np.abs((self.trunk[:, 0] - rear) / (front - rear) - 0.5)
        belly, back = np.percentile(self.trunk[gaps <= max(0.22, np.percentile(gaps, 5)), 1], (3, 97))
        return max(belly, 0.15 * back), back

    @cached_property
    def depth(self) -> float:
        """The trunk's thickness from back to belly."""
        if self.upright:
            return 0.5 * float(distances(self.positions[self.tops[0]], self.positions[self.tops[2]]))
        belly, back = self.belly_and_back
        return back - belly

    @cached_property
    def above_shoulders(self) -> Array:
        """(V,) on an upright body: 0 at the shoulders and 1 at the crown. Arms count as -1."""
        shoulders = self.positions[self.tops[:2], 1].mean()
        central = np.abs(self.vertices[:, 2]) < 0.7 * self.depth
        rise = self.vertices[:, 1] - shoulders
        return np.where(central, rise / max(rise[central].max(initial=0), 1e-6), -1)

    def levels(self, limb: int, points: Array) -> Array:
        """How far up a limb points are, from 0 at its tip.

        On a quadruped the belly is at 1 and the back at 2. On an upright body the limb's root is at 1.
        """
        if self.upright and limb >= 2:
            return points[:, 1] / self.positions[self.tops[limb], 1]
        if self.upright:
            root = self.positions[self.tops[limb]] * (1, 1, 0)
            return distances(points, self.tips[limb]) / distances(root, self.tips[limb])
        belly, back = self.belly_and_back
        belly = max(belly, 0.38 * back)  # a low-slung belly hangs below the elbows
        return np.interp(points[:, 1], (self.tips[limb, 1], belly, 2 * back - belly), (0, 1, 3))

    def _tip(self, limb: int, skin: Array) -> Array:
        """The middle of the sole, or the fingertips of an upright body's arm."""
        top = self.positions[self.tops[limb]]
        reach = distances(skin, top) if self.upright and limb < 2 else top[1] - skin[:, 1]
        end = skin[reach >= reach.max() - 0.05 * np.ptp(reach)]
        tip = (end.min(axis=0) + end.max(axis=0)) / 2
        if not self.upright or limb >= 2:
            tip[1] = end[:, 1].min()
        return tip


def _mostly(shares: Array) -> Array:
    return shares >= min(0.5, shares.max())


def _orientation(tops: Array, middles: Array, skins: list[Array], mirror: Array) -> tuple[bool, Array]:
    """Whether the body stands on two legs, and its forward, up and right as rows."""
    rightward = (middles[1::2] - middles[::2]).sum(axis=0)
    right = mirror * np.sign(mirror @ rightward) if abs(mirror @ unit(rightward)) > 0.7 else unit(rightward)
    ends = np.array([skin[distances(skin, top).argmax()] for skin, top in zip(skins, tops, strict=True)])
    headward = across(tops[:2].mean(axis=0) - tops[2:].mean(axis=0), right)
    up = across((tops[2:] - middles[2:]).mean(axis=0), right)
    hands_raised = (ends[:2] - ends[2:]).mean(axis=0) @ headward > 0.5 * distances(tops[2:], ends[2:]).mean()
    if degrees_between(up, headward) < (40 if hands_raised else 20):
        up = unit(headward + up / 4)
        return True, np.array([np.cross(up, right), up, right])
    up = across((tops - ends).sum(axis=0), right)
    for _ in range(3):
        fore, hind = (skin[(skin @ up).argmin()] for skin in (np.vstack(skins[:2]), np.vstack(skins[2:])))
        forward = across(fore - hind, right)
        up = across(up, forward)
    return False, np.array([forward, up, np.cross(forward, up)])
