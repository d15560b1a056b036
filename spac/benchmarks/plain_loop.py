"""The baseline for generation: pyrender as its manual uses it, in one process. It never imports torch."""

import io
import time

import numpy as np
from PIL import Image

from spac.rendering.rasterizer import start_opengl
from spac.synthesis.scenes import SceneSettings, posed_mesh


def pictures_a_second(settings: SceneSettings) -> float:
    """Each frame gets a new mesh, a lit pass with shadows, a mask pass and a JPEG, but no scenery or labels."""
    vars(np)["infty"] = np.inf  # pyrender's shadows still ask for it
    pyrender, renderer = start_opengl()
    renderer.viewport_width, renderer.viewport_height = settings.size
    start = time.perf_counter()
    for index in range(settings.count):
        body, scene = posed_mesh(settings, index), pyrender.Scene(ambient_light=(0.3, 0.3, 0.3))
        node = scene.add(pyrender.Mesh.from_trimesh(body))
        eye = np.eye(4)
        eye[:3, 3] = body.bounds.mean(axis=0) + np.array([0, 0, 1.6 * body.extents.max()])
        scene.add(pyrender.PerspectiveCamera(yfov=0.8), pose=eye)
        scene.add(pyrender.DirectionalLight(intensity=3), pose=eye)
        color, _ = renderer.render(scene, pyrender.RenderFlags.SHADOWS_DIRECTIONAL)
        renderer.render(scene, pyrender.RenderFlags.SEG, seg_node_map={node: 255})
        Image.fromarray(color).save(io.BytesIO(), "JPEG")
    return settings.count / (time.perf_counter() - start)
