"""The inside of a mesh as small cubes, through which distances are measured. It need not be closed, or in one piece."""

from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from spac.animals.gltf.skinned_mesh import even_sampler, sampled_faces
from spac.animals.surface import CELLS_ACROSS
from spac.core.arrays import Array
from spac.core.meshes import distances, face_areas, face_normals

_MOST_SAMPLES = 2_000_000
_MARGIN = 3  # empty cubes all round
_LEAD = 10  # keeps every cost above zero


class Flesh:
    def __init__(self, vertices: Array, faces: Array) -> None:
        self.cell = float(np.linalg.norm(np.ptp(vertices, axis=0))) / CELLS_ACROSS
        area = face_areas(vertices, faces).sum() / self.cell**2
        count, corner = min(int(10 * area) + 1, _MOST_SAMPLES), vertices.min(axis=0) - _MARGIN * self.cell
        skin = ((even_sampler(vertices, faces, count) @ vertices - corner) / self.cell).astype(int)
        shell = np.zeros(skin.max(axis=0) + _MARGIN + 1, bool)
        shell[tuple(skin.T)] = True
        patches = face_normals(vertices, sampled_faces(vertices, faces, count)) * area / count
        # The winding number bears with holes in the skin, and the slices with faces that are turned inside out.
        enclosed = np.sum([_enclosed(shell, axis) for axis in range(3)], axis=0) >= 2
        self._solid = _joined(enclosed | (np.abs(_winding(skin, patches, shell.shape)) > 0.6))
        self.points = corner + (np.argwhere(self._solid) + 0.5) * self.cell
        self.radii = ndimage.distance_transform_edt(self._solid)[self._solid] * self.cell
        self._search = KDTree(self.points, balanced_tree=False)

    def nearest(self, points: Array) -> Array:
        """The numbers of the cubes."""
        return self._search.query(points)[1]

    def gaps(self, points: Array) -> Array:
        return self._search.query(points)[0]

    def at_skin(self, points: Array) -> bool:
        gaps, cubes = self._search.query(points)
        return bool((gaps + self.radii[cubes]).max() < 3.5 * self.cell)

    def inside(self, points: Array) -> Array:
        """The points, with those that lie outside brought in."""
        gaps, cubes = self._search.query(points)
        return np.where(gaps[:, None] > self.cell, self.points[cubes], points)

    def deepest(self, point: Array, reach: float | Array) -> int:
        """The cube near a point that lies farthest under the skin."""
        gaps = distances(self.points, point)
        return int(np.argmax(self.radii - 0.3 * gaps - (gaps > max(reach, gaps.min()))))

    def distances(self, cubes: ArrayLike) -> Array:
        """(N,) through the flesh, from the nearest of some cubes."""
        return dijkstra(self._links, indices=cubes, min_only=True)

    def remoteness(self, line: Array) -> Array:
        """(N,) about 0 on the skin round the points of a line, and rising by 1 with each local radius farther off.

        A narrow place is costly to cross, so a tail that touches a thigh stays remote from it.
        """
        gaps, cubes = self._search.query(line)
        cubes = np.unique(cubes[gaps <= max(self.cell, gaps.min())])
        # One more node, joined to the line, gives the deeper points the start that they need to reach their skin.
        links, count, leads = self._costs(self.radii), len(self.points), np.log(self.radii[cubes] / self.cell)
        rows = (np.append(links.data, _LEAD - leads), np.append(links.indices, cubes))
        graph = sparse.csr_array((*rows, np.append(links.indptr, len(rows[0]))), (count + 1, count + 1))
        return dijkstra(graph, indices=count)[:count] - _LEAD

    def routes(self, start: int, ends: Array, widest: float = np.inf) -> list[Array]:
        """Lines from each of (n, 3) `ends` to a cube, along the middle of the flesh. Beyond `widest`, all is alike."""
        onward = dijkstra(self._costs(self.radii.clip(max=widest) ** 2), indices=start, return_predecessors=True)[1]
        routes = [[cube] for cube in self.nearest(ends)]
        for route in routes:
            while route[-1] != start:
                route.append(onward[route[-1]])
        return [ndimage.gaussian_filter1d(self.points[route], 1.5, axis=0, mode="nearest") for route in routes]

    def _costs(self, ease: Array) -> sparse.csr_array:
        links = self._links
        return sparse.csr_array((links.data / ease[links.indices], links.indices, links.indptr))

    @cached_property
    def _links(self) -> sparse.csr_array:
        """The distance from each cube to the 26 round it."""
        numbers = np.full(self._solid.shape, -1, np.int32)
        numbers[self._solid] = np.arange(len(self.points))
        steps = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
        around = numbers.ravel()[np.flatnonzero(self._solid)[:, None] + steps @ numbers.strides // numbers.itemsize]
        lengths = np.broadcast_to(np.linalg.norm(steps, axis=1) * self.cell, around.shape)
        real = around >= 0
        return sparse.csr_array((lengths[real], around[real], np.append(0, real.sum(axis=1).cumsum())))


def _winding(cubes: Array, patches: Array, shape: tuple[int, ...]) -> Array:
    """1 inside and 0 outside: the field whose slope best matches the skin's normals, by Poisson's equation."""
    places = np.ravel_multi_index(tuple(cubes.T), shape)
    flows = (np.bincount(places, part, np.prod(shape)).reshape(shape).astype(np.float32) for part in patches.T)
    sources = sum(np.gradient(flow, axis=axis) for axis, flow in enumerate(flows))
    stiffness = sum(np.ix_(*(2 - 2 * np.cos(np.pi * np.arange(1, side + 1) / (side + 1)) for side in shape)))
    return np.pad(fft.idstn(fft.dstn(sources, 1) / stiffness, 1)[1:-1, 1:-1, 1:-1], 1)


def _enclosed(shell: Array, axis: int) -> Array:
    """The shell, and what it surrounds within each slice across an axis."""
    within_slice = ndimage.generate_binary_structure(3, 1)
    within_slice.swapaxes(0, axis)[::2] = False
    spaces = ndimage.label(~shell, within_slice)[0].swapaxes(0, axis)
    return (spaces != spaces[:, :1, :1]).swapaxes(0, axis)


def _joined(solid: Array) -> Array:
    """Each loose piece gets a thread to what is joined already, nearest first."""
    cubes, pieces = np.argwhere(solid), ndimage.label(solid, np.ones((3, 3, 3)))[0][solid]
    gaps, partners = np.full(len(cubes), np.inf), cubes.copy()
    newest = np.bincount(pieces).argmax()
    while (loose := pieces != newest).any():
        added, cubes, pieces, gaps, partners = cubes[~loose], cubes[loose], pieces[loose], gaps[loose], partners[loose]
        reach, nearest = KDTree(added).query(cubes)
        partners[reach < gaps] = added[nearest[reach < gaps]]
        gaps = np.minimum(gaps, reach)
        at = gaps.argmin()
        solid[tuple(np.linspace(cubes[at], partners[at], int(gaps[at]) + 2).round().astype(int).T)] = True
        newest = pieces[at]
    return solid
