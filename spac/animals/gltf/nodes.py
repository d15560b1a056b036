"""A file's tree of nodes, and where they stand. A bone is a node that some skin follows."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

import numpy as np
from scipy.spatial.transform import Rotation

from spac.animals.gltf.document import Document
from spac.core.arrays import Array
from spac.core.errors import SpacError

MAX_NODES = 20_000
STILL = {"translation": (0.0, 0.0, 0.0), "rotation": (0.0, 0.0, 0.0, 1.0), "scale": (1.0, 1.0, 1.0)}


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
    local = compose(
        **{part: np.array([node.get(part, still) for node in nodes], float) for part, still in STILL.items()}
    )
    for index, node in enumerate(nodes):
        if "matrix" in node:
            local[index] = np.reshape(node["matrix"], (4, 4)).T
    if not np.isfinite(local).all():
        raise ValueError("a node's position is not finite")
    return Nodes(unique, tuple(parents), tuple(order), local)


def compose(translation: Array, rotation: Array, scale: Array) -> Array:
    """(n, 4, 4) matrices from n translations, quaternions and scales."""
    matrices = np.tile(np.eye(4), (len(translation), 1, 1))
    matrices[:, :3, :3] = Rotation.from_quat(rotation).as_matrix() * scale[:, None]
    matrices[:, :3, 3] = translation
    return matrices
