"""The one module that imports pyrender. Use it only in a process that never imports torch, on one thread."""

import os
import sys
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import cv2
import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.rendering.camera import Camera

_GL_ADVICE = (
    "On Debian or Ubuntu, run: sudo apt-get install libegl1 libgl1 libgl1-mesa-dri"
    if sys.platform == "linux"
    else "Rendering needs a desktop session, not a remote shell, and a graphics driver with OpenGL 4.1."
)


@dataclass(frozen=True, eq=False)
class LitMesh:
    vertices: Array  # (V, 3) in the world
    faces: Array
    colors: Array  # (V, 3), already lit
    uv: Array
    texture: Array
    closed: bool


@dataclass(frozen=True, eq=False)
class Raster:
    color: Array  # (H, W, 4) uint8, multiplied by its alpha
    ids: Array  # (H, W) uint8: n + 1 where mesh n is nearest
    depth: Array  # (H, W) float32, 0 where there is no mesh


@cache
def start_opengl() -> tuple[ModuleType, Any]:
    """pyrender, repaired, and this process's one renderer."""
    if sys.platform == "linux":
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
        # pyrender's viewer needs a display's libraries merely to be imported, and we never open it.
        viewer = sys.modules["pyrender.viewer"] = ModuleType("pyrender.viewer")
        vars(viewer)["Viewer"] = None
    try:
        import pyrender
        from OpenGL.raw.GL.VERSION.GL_1_1 import glGenTextures

        renderer = pyrender.OffscreenRenderer(4, 4)
    except Exception as error:  # the GL loaders raise many unrelated types
        raise SpacError(f"OpenGL did not start ({type(error).__name__}: {error}). {_GL_ADVICE}") from error

    def new_texture(count: int) -> int:
        """The wrapper in the PyOpenGL that pyrender pins fails on Python 3.12."""
        names = np.zeros(count, np.uint32)
        glGenTextures(count, names)
        return int(names[0])

    pyrender.texture.glGenTextures = new_texture
    # On macOS it would draw at twice the size and shrink the result, which blends the ids of neighbouring animals.
    renderer._renderer.dpscale = 1
    return pyrender, renderer


def rasterize(meshes: list[LitMesh], camera: Camera) -> Raster:
    pyrender, renderer = start_opengl()
    start, stop = _window(meshes, camera)
    renderer.viewport_width, renderer.viewport_height = (stop - start).tolist()
    scene = pyrender.Scene(bg_color=(0.0, 0.0, 0.0, 0.0))
    (fx, fy, _), (cx, cy) = camera.intrinsics.diagonal(), camera.intrinsics[:2, 2] - start
    lens = pyrender.IntrinsicsCamera(fx, fy, cx, cy, znear=camera.distance / 20, zfar=camera.distance * 20)
    scene.add(lens, pose=np.linalg.inv(camera.world_to_camera) @ np.diag([1, -1, -1, 1]))
    nodes = {scene.add(_mesh(pyrender, mesh)): number for number, mesh in enumerate(meshes, start=1)}
    flags = pyrender.RenderFlags
    color, _ = renderer.render(scene, flags.FLAT | flags.RGBA)
    # Only this pass samples at pixel centres.
    ids, depth = renderer.render(scene, flags.SEG, seg_node_map=nodes)
    (left, top), (right, bottom) = start, camera.size - stop
    layers = (color, ids[..., 0], depth)
    return Raster(*(cv2.copyMakeBorder(layer, top, bottom, left, right, cv2.BORDER_CONSTANT) for layer in layers))


def _window(meshes: list[LitMesh], camera: Camera) -> tuple[Array, Array]:
    """The corners of the part of the frame that the meshes can touch. Software OpenGL pays for every pixel."""
    pixels = np.concatenate([camera.project(mesh.vertices)[0] for mesh in meshes]).T.copy()
    start = np.clip(pixels.min(axis=1) - 1, 0, np.array(camera.size) - 1).astype(int)
    return start, np.clip(pixels.max(axis=1) + 2, start + 1, camera.size).astype(int)


def _mesh(pyrender: ModuleType, mesh: LitMesh) -> Any:
    sampler = pyrender.Sampler(magFilter=pyrender.GLTF.LINEAR, minFilter=pyrender.GLTF.LINEAR)
    # RGBA, because pyrender garbles RGB rows whose length is not a multiple of 4.
    opaque = np.dstack([mesh.texture, np.full(mesh.texture.shape[:2], 255, np.uint8)])
    texture = pyrender.Texture(source=opaque, source_channels="RGBA", sampler=sampler)
    primitive = pyrender.Primitive(
        positions=mesh.vertices,
        # The segmentation pass drops back faces whatever the material says, so open meshes get both sides.
        indices=mesh.faces if mesh.closed else np.vstack([mesh.faces, mesh.faces[:, ::-1]]),
        color_0=np.column_stack([mesh.colors, np.ones(len(mesh.colors), np.float32)]),
        texcoord_0=mesh.uv * (1, -1) + (0, 1),  # OpenGL counts rows from the bottom
        material=pyrender.MetallicRoughnessMaterial(baseColorTexture=texture, alphaMode="OPAQUE"),
    )
    return pyrender.Mesh([primitive])
