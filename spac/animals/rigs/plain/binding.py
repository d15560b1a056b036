"""Bones at a plain mesh's joints, and the skin that each carries."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.special import expit, softmax

from spac.animals.gltf.nodes import Nodes
from spac.animals.gltf.skinned_mesh import SkinnedMesh, skin_graph
from spac.animals.masses import between
from spac.animals.rigs.mapping import CHAINS, GRID, Mapping
from spac.animals.rigs.plain.flesh import Flesh
from spac.core.arrays import Array
from spac.core.meshes import distances, smoothstep, vertex_areas

# The four legs, the head and the tail. Skin belongs to one of these at most, and otherwise to the trunk and neck.
PARTS = (*CHAINS[:4], CHAINS[4][1:], CHAINS[5])
HEAD, TAIL = 4, 5
_TRUNK = ("pelvis", "neck", "head")
_SOFTNESS = 0.2  # of the blend between a part and the trunk, in local radii


@dataclass(frozen=True, eq=False)
class Binding:
    model: SkinnedMesh  # still with no bones
    flesh: Flesh
    at: dict[str, Array]  # each point of `CHAINS`, and the pelvis
    owners: Array  # (V,) of `PARTS`
    shares: Array  # (V,) the owner's share, against the trunk's
    remoteness: Array  # (V,) from the nearest bone, in local radii

    def skin_of(self, part: int) -> Array:
        """(V,) true where a part has more say than the trunk."""
        return (self.owners == part) & (self.shares > 0.5)

    @property
    def seams(self) -> Array:
        """(F,) true where the skin of one part runs straight into another's, as where a toy's feet touch."""
        owners = np.where(self.shares > 0.99, self.owners, -1)[self.model.faces]
        return ((owners >= 0) & (owners != owners.max(axis=1, keepdims=True))).any(axis=1)

    def boned(self) -> SkinnedMesh:
        """The model with a bone, named after its joint, wherever there is skin to carry. Seams are cut open."""
        weights, parents = {}, {}
        for part, chain in enumerate((*PARTS, _TRUNK)):
            share = self.shares * (self.owners == part) if chain != _TRUNK else 1 - self.shares
            rows = np.flatnonzero(share > 0.01)
            parent = "neck" if part == HEAD else None if chain == _TRUNK else "pelvis"
            for bone, column in zip(chain, self._along(chain, self.model.vertices[rows]).T, strict=False):
                if (share[rows] * column).max(initial=0) > 0.05:
                    weights[bone] = np.bincount(rows, share[rows] * column * (column > 0.01), len(share))
                    parents[bone], parent = parent, bone
        table = np.column_stack(list(weights.values()))
        bind = np.tile(np.eye(4), (len(weights), 1, 1))
        bind[:, :3, 3] = [self.at[bone] for bone in weights]
        nodes = _with_bones(self.model.nodes, parents)
        bones = np.arange(len(self.model.nodes.names), len(nodes.names))
        table = sparse.csr_array(table / table.sum(axis=1, keepdims=True))
        return replace(self.model, nodes=nodes, bones=bones, bind=bind, weights=table).only(~self.seams)

    def _along(self, chain: tuple[str, ...], points: Array) -> Array:
        """(n, bones): points go to the nearest bones of a chain, and more gradually where the flesh is thick."""
        gaps = []
        for start, end in pairwise(self.at[point] for point in chain):
            along = ((points - start) @ (end - start) / (np.sum((end - start) ** 2) + 1e-12)).clip(0, 1)
            gaps.append(distances(points, start + along[:, None] * (end - start)))
        return softmax(-np.transpose(gaps) / (0.12 * np.min(gaps, axis=0)[:, None] + 0.1 * self.flesh.cell), axis=1)


def bind(model: SkinnedMesh, flesh: Flesh, mapping: Mapping) -> Binding:
    at = {point: np.array(place) / GRID for point, place in mapping.joints.items()}
    hips, shoulders = ((at[f"left_{joint}"] + at[f"right_{joint}"]) / 2 for joint in ("hip", "shoulder"))
    pelvis, chest = (flesh.points[flesh.deepest(end, 0.15 * distances(hips, shoulders))] for end in (hips, shoulders))
    cubes = flesh.nearest(model.vertices)

    def remoteness(*points: Array) -> Array:
        if distances(points[0], points[-1]) < flesh.cell:  # no tail
            return np.full(len(cubes), 1e3)
        return flesh.remoteness(np.vstack([np.linspace(*ends) for ends in pairwise(points)]))[cubes]

    # The neck's line stops short of the skull, or it would have an equal claim to ears and horns.
    short = flesh.radii[flesh.nearest(at["head"])] / (distances(at["neck"], at["head"]) + 1e-9)
    trunk = remoteness(pelvis, chest, at["neck"], between(at["head"], at["neck"], min(0.8 * short, 1)))
    parts = np.array([remoteness(*(at[point] for point in chain)) for chain in PARTS])
    first, second = np.sort(parts, axis=0)[:2]
    # Between two parts, as between the thighs, the trunk takes over if it is near.
    contested = smoothstep(1 - (second - first) / 0.6) * smoothstep(2.5 - (trunk - first))
    shares = expit((trunk - first) / _SOFTNESS) * (1 - contested)
    owners = parts.argmin(axis=0)
    # Where two pieces of skin touch, the flesh cannot tell them apart. Each follows its own nearest free skin.
    free = np.flatnonzero((flesh.radii[cubes] < 2.1 * flesh.cell) & _at_home(model, owners, shares))
    sources = dijkstra(skin_graph(model), False, free, return_predecessors=True, min_only=True)[2]
    like = np.where(sources >= 0, sources, np.arange(len(cubes)))
    return Binding(model, flesh, at | {"pelvis": pelvis}, owners[like], shares[like], np.minimum(first, trunk))


def _at_home(model: SkinnedMesh, owners: Array, shares: Array) -> Array:
    """(V,) false where a part has only a corner of another's piece: an ear on a shoulder, a tuft across the thighs."""
    held = np.zeros((model.islands.max() + 1, len(PARTS)))
    np.add.at(held, (model.islands, owners), vertex_areas(model.vertices, model.faces) * shares)
    home = (held == held.max(axis=1, keepdims=True)) | (held > 0.2 * held.sum(axis=0))
    return home[model.islands, owners] | (shares < 0.05)


def _with_bones(nodes: Nodes, parents: dict[str, str | None]) -> Nodes:
    """Only the names and parents of bones are read from their nodes."""
    number = {bone: len(nodes.names) + place for place, bone in enumerate(parents)}
    above = tuple(number.get(parent or "", -1) for parent in parents.values())
    return replace(nodes, names=(*nodes.names, *parents), parents=nodes.parents + above)
