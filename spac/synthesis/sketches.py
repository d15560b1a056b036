"""Plain pictures of a mesh that need no OpenGL, and so can be made beside torch."""

import numpy as np
from scipy.spatial.transform import Rotation

from spac.animals.gltf.coats import texels
from spac.animals.gltf.skinned_mesh import even_sampler, sampled_faces
from spac.core.animal import Coat
from spac.core.arrays import Array
from spac.core.meshes import face_normals

TILE = 480
_BACKGROUND = (120, 135, 150)


def view_from(azimuth: float, elevation: float) -> Array:
    """Rows: the picture's right, its top, and toward the viewer. At azimuth 0 we see an animal's right side."""
    return Rotation.from_euler("yx", (azimuth, elevation), degrees=True).as_matrix()


def project(camera: Array, points: Array) -> Array:
    return points @ camera[:, :3].T + camera[:, 3]


class Sketcher:
    """Draws dots of skin, of which the nearest in each pixel shows. Faces may be wound either way."""

    def __init__(self, vertices: Array, faces: Array, coat: Coat) -> None:
        sampler = even_sampler(vertices, faces, 2 * TILE**2)
        self.vertices, self.points = vertices, sampler @ vertices
        self.colors = texels(coat.texture, sampler @ coat.uv) * (sampler @ coat.colors)
        self.faces = sampled_faces(vertices, faces, len(self.points))

    def sketch(self, view: Array) -> tuple[Array, Array]:
        """The picture, and its camera: (2, 4), from (x, y, z, 1) to pixels, with no perspective."""
        outline = self.vertices @ view[:2].T * (1, -1)
        zoom = 0.88 * TILE / np.ptp(outline, axis=0).max()
        middle = (outline.min(axis=0) + outline.max(axis=0)) / 2
        camera = np.column_stack([zoom * view[:2] * [[1], [-1]], TILE / 2 - zoom * middle])
        pixels, depths = project(camera, self.points).astype(int) @ (1, TILE), self.points @ view[2]
        # The depth and the dot's number share one integer, so that one maximum finds the nearest dot.
        keys = ((depths - depths.min()) * zoom * 64).astype(np.int64) * len(depths) + np.arange(len(depths))
        nearest = np.full(TILE**2, -1)
        for step in (0, 1, TILE, TILE + 1):
            np.maximum.at(nearest, pixels + step, keys)
        shown = nearest[nearest >= 0] % len(depths)
        normals = face_normals(self.vertices, self.faces[shown]) @ view.T
        light = 0.7 + 0.3 * (normals @ (0.3, 0.75, 0.59)) * np.sign(normals[:, 2]) - 0.25 * (1 - np.abs(normals[:, 2]))
        image = np.full((TILE**2, 3), _BACKGROUND, np.uint8)
        image[nearest >= 0] = self.colors[shown] * light[:, None]
        return image.reshape(TILE, TILE, 3), camera
