from types import SimpleNamespace

import numpy as np

from spac.rendering.rasterizer import start_opengl
from spac.synthesis.scenes import SceneOverrides, SceneSettings, render_sample
from spac.synthesis.workers import RenderPool


def herds_here_and_on_macos():
    settings = SceneSettings(species=("zebra",), size=(128, 128), overrides=SceneOverrides(herd=4))
    here, (pyrender, first_renderer) = render_sample(settings, 0), start_opengl()
    pyrender.renderer.sys = SimpleNamespace(platform="darwin")
    pyrender.kept = first_renderer  # deleting one renderer kills the others
    start_opengl.cache_clear()
    return here, render_sample(settings, 0)


def test_macos_gets_the_same_masks():
    with RenderPool(1) as pool:
        here, there = pool.run(herds_here_and_on_macos)
    assert here.mask.max() > 1
    np.testing.assert_array_equal(here.mask, there.mask)
    np.testing.assert_array_equal(here.keypoints.boxes, there.keypoints.boxes)
