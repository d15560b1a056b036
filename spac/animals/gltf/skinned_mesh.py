"""The body in a file: its skin, the bones that carry it, and the animations that move them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation, Slerp

from spac.animals.gltf.document import Document
from spac.animals.gltf.nodes import STILL, Nodes, Primitive, bind_pose, local_transform, read_nodes, read_primitives
from spac.core.arrays import Array
from spac.core.meshes import distances, face_areas

SAMPLES = 6000


@dataclass(frozen=True, eq=False)
class SkinnedMesh:
    """Lengths are in units of the body's own size, about its middle, on the file's axes."""

    document: Document
    nodes: Nodes
    pieces: list[Primitive]
    kept: Array  # (V,) rows of the pieces' vertices, laid end to end
    vertices: Array  # (V, 3)
    faces: Array  # (F, 3)
    weights: sparse.csr_array  # (V, B)
    islands: Array  # (V,) numbers of the connected patches of skin
    bones: Array  # (B,) the nodes that carry skin
    bind: Array  # (B, 4, 4) each bone's place
    from_file: Array  # (4, 4) from the file's world to these units
    helper_triangles: int  # how many were left out

    @property
    def name(self) -> str:
        return self.document.path.name

    @property
    def plain(self) -> bool:
        """Whether the file has no rig."""
        return not self.pieces[0].skinned

    @cached_property
    def bone_names(self) -> list[str]:
        return [self.nodes.names[bone] for bone in self.bones]

    def hinted(self, *words: str) -> Array:
        """(B,) true where a bone's name holds one of the words."""
        return np.array([any(word in name.lower() for word in words) for name in self.bone_names])

    @cached_property
    def sampler(self) -> sparse.csr_array:
        return even_sampler(self.vertices, self.faces)

    @cached_property
    def samples(self) -> Array:
        return self.sampler @ self.vertices

    @cached_property
    def sample_weights(self) -> Array:
        return (self.sampler @ self.weights).toarray()

    def only(self, chosen: Array) -> "SkinnedMesh":
        """The faces where (F,) `chosen` is true."""
        rows, faces = np.unique(self.faces[chosen], return_inverse=True)
        cut = {name: getattr(self, name)[rows] for name in ("kept", "vertices", "weights", "islands")}
        left_out = self.helper_triangles + int((~chosen).sum())
        return replace(self, faces=faces.reshape(-1, 3), helper_triangles=left_out, **cut)


def read_skinned_mesh(document: Document) -> SkinnedMesh:
    nodes = read_nodes(document)
    pieces = read_primitives(document, nodes)
    world = bind_pose(pieces, nodes) if pieces[0].skinned else nodes.world
    shapes = [piece.placed(world) for piece in pieces]
    starts = np.cumsum([0, *(len(piece.rows) for piece in pieces)])
    vertices = np.vstack([points for points, _ in shapes])
    faces = np.vstack([faces + start for (_, faces), start in zip(shapes, starts, strict=False)])
    if not face_areas(vertices, faces).sum() > 0:
        raise ValueError("its mesh has no area")
    weights = sparse.vstack([piece.weights @ _selector(piece.bones, len(world)) for piece in pieces], "csr")
    islands = _components(welded_edges(vertices, faces), len(vertices))
    faces_kept = faces[_is_body(vertices, faces, weights, islands, pieces[0].skinned)[faces[:, 0]]]
    kept, renumbered = np.unique(faces_kept, return_inverse=True)
    bones = np.flatnonzero(weights[kept].max(axis=0).toarray().ravel() > 0)
    middle = vertices[kept].mean(axis=0)
    size = 2 * np.linalg.norm(vertices[kept] - middle, axis=1).max()
    from_file = np.diag([1, 1, 1, size]) / size
    from_file[:3, 3] = -middle / size
    return SkinnedMesh(
        document, nodes, pieces, kept, (vertices[kept] - middle) / size, renumbered.reshape(-1, 3),
        weights[kept][:, bones], islands[kept], bones, from_file @ world[bones], from_file,
        helper_triangles=len(faces) - len(faces_kept),
    )  # fmt: skip


def _selector(columns: Array, width: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(columns)), (np.arange(len(columns)), columns)), (len(columns), width))


def even_sampler(vertices: Array, faces: Array, count: int = SAMPLES) -> sparse.csr_array:
    """(count, V): turns values at the vertices into values at points spread evenly over the faces."""
    shares = np.random.default_rng(0).dirichlet(np.ones(3), count)
    return sparse.csr_array(
        (shares.ravel(), (np.arange(count).repeat(3), sampled_faces(vertices, faces, count).ravel())),
        (count, len(vertices)),
    )


def sampled_faces(vertices: Array, faces: Array, count: int) -> Array:
    """(count, 3): the face on which each of `even_sampler`'s points lies."""
    running = np.cumsum(face_areas(vertices, faces))
    return faces[np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])]


def _components(pairs: Array, count: int) -> Array:
    return connected_components(sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count)), False)[1]


def welded_edges(vertices: Array, faces: Array) -> Array:
    """(E, 2): the faces' edges, and links between the vertices that exporters split along seams."""
    cells = np.round((vertices - vertices.min(axis=0)) / np.ptp(vertices, axis=0).max() * 2**19).astype(np.int64)
    _, first, spot = np.unique(cells @ (1, 2**20, 2**40), return_index=True, return_inverse=True)
    return np.vstack([faces[:, :2], faces[:, 1:], faces[:, ::2], np.column_stack([np.arange(len(spot)), first[spot]])])


def skin_graph(model: SkinnedMesh) -> sparse.csr_array:
    """(V, V) lengths of the edges, for measuring along the skin."""
    edges = np.unique(welded_edges(model.vertices, model.faces), axis=0)
    return sparse.csr_array((distances(*model.vertices[edges.T]) + 1e-9, tuple(edges.T)), (len(model.vertices),) * 2)


def _is_body(vertices: Array, faces: Array, weights: sparse.csr_array, islands: Array, rigged: bool) -> Array:
    """(V,) false on floors, plinths and control shapes: patches that touch nothing, or are rigid and vast."""
    count = islands.max() + 1
    members = _selector(islands, count).T
    sizes = np.bincount(islands)
    rigid = (members @ weights).max(axis=1).toarray().ravel() > 0.999 * sizes
    centres = members @ vertices / sizes[:, None]
    radii = np.zeros(count)
    np.maximum.at(radii, islands, np.linalg.norm(vertices - centres[islands], axis=1))
    body = np.percentile(np.linalg.norm(vertices - np.median(vertices, axis=0), axis=1), 85)
    candidate = np.ones(count, bool)
    for island in np.flatnonzero(rigid & (radii > 0.7 * body) & (sizes < 0.25 * len(vertices))):
        thickness, width, length = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(vertices[islands == island].T))))
        # With no rig every patch is rigid, even a leg or a tail, so only its flatness tells a floor.
        bulky = thickness > 0.12 * length and radii[island] < 1.6 * body
        candidate[island] = bulky if rigged else thickness > 0.12 * width

    faces = faces[candidate[islands[faces[:, 0]]]]
    sampler = even_sampler(vertices, faces)
    # One vertex of every patch joins in, since an eye may be too small to be sampled.
    first = np.unique(islands, return_index=True)[1][candidate]
    points = np.vstack([sampler @ vertices, vertices[first]])
    owners = np.concatenate([islands[sampler.indices[sampler.indptr[:-1]]], islands[first]])
    reach = 6 * np.sqrt(face_areas(vertices, faces).sum() / SAMPLES)
    gaps, nearest = KDTree(points[:SAMPLES]).query(points, 24, distance_upper_bound=reach)
    close = np.isfinite(gaps)
    clusters = _components(np.stack([owners[np.nonzero(close)[0]], owners[nearest[close]]], axis=1), count)
    return (candidate & (clusters == np.argmax(np.bincount(clusters, sizes * np.where(rigid, 0.01, 1)))))[islands]


def sample_animation(model: SkinnedMesh, animation: dict[str, Any], frames: int) -> Array:
    """(frames, B, 4, 4): the model's bones at even steps through the clip, in the model's units."""
    document = model.document
    tracks = {
        (channel["target"]["node"], channel["target"]["path"]): animation["samplers"][channel["sampler"]]
        for channel in animation["channels"]
        if channel["target"]["path"] in STILL and "node" in channel["target"]
    }
    keys = {target: document.array(sampler["input"])[:, 0].astype(float) for target, sampler in tracks.items()}
    bounds = [time for times in keys.values() for time in (times[0], times[-1])] or [0]
    times = np.linspace(min(bounds), max(bounds), frames, endpoint=False)
    local = model.nodes.local[:, None].repeat(frames, axis=1)
    for node in {node for node, _ in tracks}:
        parts = {
            part: np.tile(document.json["nodes"][node].get(part, still), (frames, 1)) for part, still in STILL.items()
        }
        for part in parts:
            if sampler := tracks.get((node, part)):
                values = document.array(sampler["output"]).astype(float)
                parts[part] = _interpolate(keys[node, part], values, sampler.get("interpolation"), times)
        local[node] = local_transform(**parts)
    return model.from_file @ model.nodes.chained(local)[model.bones].swapaxes(0, 1)


def _interpolate(keys: Array, values: Array, method: str | None, times: Array) -> Array:
    keys, rows = np.unique(keys, return_index=True)
    times = times.clip(keys[0], keys[-1])
    if method == "CUBICSPLINE":
        arriving, values, leaving = values.reshape(-1, 3, values.shape[1])[rows].swapaxes(0, 1)
    else:
        values = values[rows]
    before = np.searchsorted(keys, times, "right") - 1
    if method == "STEP" or len(keys) == 1:
        return values[before]
    if method == "CUBICSPLINE":
        before = before.clip(max=len(keys) - 2)
        step = np.diff(keys)[before, None]
        t = (times - keys[before])[:, None] / step
        eased = values[before] + t * t * (3 - 2 * t) * (values[before + 1] - values[before])
        return eased + step * t * (1 - t) * ((1 - t) * leaving[before] - t * arriving[before + 1])
    if values.shape[1] == 4:
        return Slerp(keys, Rotation.from_quat(values))(times).as_quat()
    return np.column_stack([np.interp(times, keys, column) for column in values.T])
