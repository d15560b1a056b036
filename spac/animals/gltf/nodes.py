"""A file's tree of nodes, and the meshes on it in the pose in which they were bound to their bones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any
from unicodedata import normalize

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from spac.animals.gltf.conversion import MAX_TRIANGLES
from spac.animals.gltf.document import Document
from spac.core.arrays import Array
from spac.core.errors import SpacError

MAX_NODES = 20_000
STILL = {"translation": (0.0, 0.0, 0.0), "rotation": (0.0, 0.0, 0.0, 1.0), "scale": (1.0, 1.0, 1.0)}


MAX_BONES = 2_000
MAX_PRIMITIVES = 2_000  # counted again for each node that shows them
_TRIANGLES, _STRIP, _FAN = 4, 5, 6


@dataclass(frozen=True, eq=False)
class Nodes:
    names: tuple[str, ...]  # unique
    parents: tuple[int, ...]  # -1 for roots
    order: tuple[int, ...]  # parents come before their children
    local: Array  # (N, 4, 4), as the file leaves them

    @cached_property
    def world(self) -> Array:
        return self.chained(self.local)

    def chained(self, local: Array) -> Array:
        """World matrices from (N, ..., 4, 4) local ones."""
        world = local.copy()
        for node in self.order:
            if self.parents[node] >= 0:
                world[node] = world[self.parents[node]] @ local[node]
        return world

    def lineage(self, node: int) -> list[int]:
        """The node and its ancestors, nearest first."""
        line = []
        while node >= 0:
            line.append(node)
            node = self.parents[node]
        return line


def read_nodes(document: Document) -> Nodes:
    nodes = document.all("nodes")
    if len(nodes) > MAX_NODES:
        raise SpacError(
            f"{document.path.name} has {len(nodes):,} nodes, and the limit is {MAX_NODES:,}. Export the animal alone."
        )
    parents = [-1] * len(nodes)
    for parent, node in enumerate(nodes):
        for child in node.get("children", ()):
            if parents[child] >= 0:
                raise ValueError(f"node {child} has two parents")
            parents[child] = parent
    order = [node for node, parent in enumerate(parents) if parent < 0]
    for node in order:
        order.extend(nodes[node].get("children", ()))
    if len(order) != len(nodes):
        raise ValueError("its nodes form a loop")
    names = [normalize("NFC", str(node.get("name") or "")) for node in nodes]
    counts = Counter(names)
    unique = tuple(name if name and counts[name] == 1 else f"{name}#{index}" for index, name in enumerate(names))
    local = local_transform(
        **{part: np.array([node.get(part, still) for node in nodes], float) for part, still in STILL.items()}
    )
    for index, node in enumerate(nodes):
        if "matrix" in node:
            local[index] = np.reshape(node["matrix"], (4, 4)).T
    if not np.isfinite(local).all():
        raise ValueError("a node's position is not finite")
    return Nodes(unique, tuple(parents), tuple(order), local)


def local_transform(translation: Array, rotation: Array, scale: Array) -> Array:
    """(n, 4, 4) matrices from n translations, quaternions and scales."""
    matrices = np.tile(np.eye(4), (len(translation), 1, 1))
    matrices[:, :3, :3] = Rotation.from_quat(rotation).as_matrix() * scale[:, None]
    matrices[:, :3, 3] = translation
    return matrices


@dataclass(frozen=True, eq=False)
class Primitive:
    """One glTF primitive, cut down to the vertices that its faces use."""

    node: int
    primitive: dict[str, Any]
    rows: Array  # (V,) into the primitive's attributes
    points: Array  # (V, 3) in the mesh's own space
    faces: Array  # (F, 3)
    bones: Array  # (B,) nodes
    to_bones: Array  # (B, 4, 4) from the mesh's space to each bone's
    weights: sparse.csr_array  # (V, B)
    skinned: bool

    def placed(self, world: Array) -> tuple[Array, Array]:
        """Vertices and outward faces, with the nodes at their (N, 4, 4) `world` matrices."""
        motions = (self.weights @ (world[self.bones] @ self.to_bones)[:, :3].reshape(-1, 12)).reshape(-1, 3, 4)
        mirrored = np.median(np.linalg.det(motions[:, :, :3])) < 0
        vertices = np.einsum("vab,vb->va", motions[:, :, :3], self.points) + motions[:, :, 3]
        return vertices, self.faces[:, ::-1] if mirrored else self.faces


def read_primitives(document: Document, nodes: Nodes) -> list[Primitive]:
    """Skinned primitives, and rigid ones that hang from a bone (eyes, horns, or helper shapes).

    In a file with no skin, every primitive is rigid and hangs from its own node.
    """
    shown = list(islice(_primitives(document, nodes), MAX_PRIMITIVES + 1))
    if len(shown) > MAX_PRIMITIVES:
        raise SpacError(
            f"{document.path.name} has more separate pieces than the limit of {MAX_PRIMITIVES:,}. "
            "Export the animal alone, with its meshes joined."
        )
    drawn = [(node, primitive) for node, primitive in shown if _face_count(document, primitive)]
    skins = {node: document.json["nodes"][node].get("skin") for node, _ in drawn}
    skinned = [(node, part) for node, part in drawn if skins[node] is not None and "JOINTS_0" in part["attributes"]]
    if not drawn:
        raise SpacError(f"{document.path.name} has no faces. SPAC needs a mesh, not a cloud of points.")
    bones = {bone for skin in {skins[node] for node, _ in skinned} for bone in document.json["skins"][skin]["joints"]}
    rigid = [(node, part) for node, part in drawn if skins[node] is None and not bones.isdisjoint(nodes.lineage(node))]
    rigid = rigid if skinned else drawn
    triangles = sum(_face_count(document, part) for _, part in skinned + rigid)
    for count, limit, what in ((triangles, MAX_TRIANGLES, "triangles"), (len(bones), MAX_BONES, "bones")):
        if count > limit:
            raise SpacError(
                f"{document.path.name} has {count:,} {what}, and the limit is {limit:,}. Use a simpler model."
            )
    pieces = [_skinned_piece(document, node, part) for node, part in skinned]
    for node, part in rigid:
        bone = next((above for above in nodes.lineage(node) if above in bones), node)
        rows, points, faces = _shape(document, node, part)
        to_bone = np.linalg.pinv(nodes.world[bone]) @ nodes.world[node]
        weights = sparse.csr_array(np.ones((len(rows), 1)))
        pieces.append(
            Primitive(node, part, rows, points, faces, np.array([bone]), to_bone[None], weights, skinned=False)
        )
    return pieces


def bind_pose(pieces: list[Primitive], nodes: Nodes) -> Array:
    """(N, 4, 4) world matrices under which the skin has the shape that it was modelled in.

    Exporters often leave the nodes in some frame of an animation, and write nonsense for bones that carry no skin.
    """
    known: dict[int, Array] = {}
    for piece in sorted(pieces, key=lambda piece: -piece.weights.nnz):
        loads = piece.weights.sum(axis=0) * (np.abs(np.linalg.det(piece.to_bones)) > 0)
        used = [slot for slot in np.argsort(-loads) if loads[slot] > 0]
        # Each mesh has a space of its own, which a bone that is already placed ties to the world.
        for tie in ([slot for slot in used if piece.bones[slot] in known] or used)[:1]:
            to_world = known.get(piece.bones[tie], nodes.world[piece.bones[tie]]) @ piece.to_bones[tie]
            known = {piece.bones[slot]: to_world @ np.linalg.inv(piece.to_bones[slot]) for slot in used} | known
    # Some files keep each part in its own bone's space, and so have no bind pose.
    spreads = (
        [np.std([at[bone][:3, 3] for bone in known], axis=0).sum() for at in (known, nodes.world)] if known else [0, 0]
    )
    if not spreads[0] > 0.3 * spreads[1]:
        return nodes.world
    world = nodes.local.copy()
    for node in nodes.order:
        if node in known:
            world[node] = known[node]
        elif nodes.parents[node] >= 0:
            world[node] = world[nodes.parents[node]] @ nodes.local[node]
    return world


def _primitives(document: Document, nodes: Nodes) -> Iterator[tuple[int, dict[str, Any]]]:
    scenes = document.all("scenes")
    shown = set(scenes[document.json.get("scene", 0)].get("nodes", ()) if scenes else nodes.order)
    for node in nodes.order:
        if node in shown or nodes.parents[node] in shown:
            shown.add(node)
            if (mesh := document.json["nodes"][node].get("mesh")) is not None:
                yield from ((node, primitive) for primitive in document.json["meshes"][mesh]["primitives"])


def _face_count(document: Document, primitive: dict[str, Any]) -> int:
    corners = document.json["accessors"][primitive.get("indices", primitive["attributes"]["POSITION"])]["count"]
    counts = {_TRIANGLES: corners // 3, _STRIP: corners - 2, _FAN: corners - 2}
    return max(counts.get(primitive.get("mode", _TRIANGLES), 0), 0)


def _shape(document: Document, node: int, primitive: dict[str, Any]) -> tuple[Array, Array, Array]:
    points = document.array(primitive["attributes"]["POSITION"]).astype(float)
    owner = document.json["nodes"][node]
    amounts = owner.get("weights") or document.json["meshes"][owner["mesh"]].get("weights", ())
    for amount, target in zip(amounts, primitive.get("targets", ()), strict=False):
        if amount and "POSITION" in target:
            points += amount * document.array(target["POSITION"])
    corners = document.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(points))
    mode, face = primitive.get("mode", _TRIANGLES), np.arange(_face_count(document, primitive))
    if mode == _STRIP:
        picks = (face, face + 1 + face % 2, face + 2 - face % 2)
    elif mode == _FAN:
        picks = (face + 1, face + 2, 0 * face)
    else:
        picks = (3 * face, 3 * face + 1, 3 * face + 2)
    rows, faces = np.unique(corners[np.stack(picks, axis=1)], return_inverse=True)
    return rows, points[rows], faces.reshape(-1, 3)


def _skinned_piece(document: Document, node: int, primitive: dict[str, Any]) -> Primitive:
    skin, attributes = document.json["skins"][document.json["nodes"][node]["skin"]], primitive["attributes"]
    rows, points, faces = _shape(document, node, primitive)
    sets = [name.removeprefix("JOINTS_") for name in attributes if name.startswith("JOINTS_")]
    slots, shares = (
        np.hstack([document.array(attributes[f"{kind}_{number}"])[rows] for number in sets]).astype(float)
        for kind in ("JOINTS", "WEIGHTS")
    )
    shares = shares.clip(0)
    shares[shares.sum(axis=1) == 0, 0] = 1
    shares /= shares.sum(axis=1, keepdims=True)
    bones, held = np.array(skin["joints"], int), shares > 0
    weights = sparse.csr_array((shares[held], (np.nonzero(held)[0], slots[held].astype(int))), (len(rows), len(bones)))
    to_bones = np.tile(np.eye(4), (len(bones), 1, 1))
    if "inverseBindMatrices" in skin:
        to_bones[:] = document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(bones)].transpose(0, 2, 1)
    return Primitive(node, primitive, rows, points, faces, bones, to_bones, weights, skinned=True)
