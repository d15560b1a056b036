import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from spac.benchmarks.mock_renders import mock_render
from spac.core.errors import SpacError
from spac.core.images import encode_image
from spac.styling import networks, readiness
from spac.synthesis.painter import Painter
from spac.ui.cache import Cache
from spac.ui.generate_tab import EXAMPLE
from spac.ui.stages import Stages
from spac.ui.styles import Styles
from tests.blobs import BlobModel
from tests.styling.tiny_models import tiny_options, tiny_settings

RENDER = mock_render(0, (64, 64))


def stages_of(styles, folder):
    pool = SimpleNamespace(run=lambda *_: RENDER)
    return Stages(
        pool, styles, SimpleNamespace(names=["blobs"], model_for_renders=lambda _: BlobModel()), Cache(folder)
    )


def test_the_page_shows_what_the_library_paints(tmp_path):
    stages = stages_of(Styles(**tiny_options()), tmp_path)
    painter = Painter(tiny_settings())
    [painted], edges = painter.paint([RENDER]), painter.edge_maps(RENDER)

    *pictures, caption = stages.finish(EXAMPLE, "bi-controlnet")
    shown = [Path(path).read_bytes() for path in pictures]
    assert shown[:4] == list(map(encode_image, (edges.animal, edges.background, edges.merged, painted.image)))
    assert painted.origin["prompt"] in caption

    plain, single, merged, double = (Path(path).read_bytes() for path in stages.compare(EXAMPLE)[:4])
    assert (plain, merged, double) == (encode_image(edges.plain), *shown[2:4])
    assert single != double


def test_a_rejected_painting_is_not_replaced_by_the_render(tmp_path, monkeypatch):
    stages = stages_of(Styles(**tiny_options()), tmp_path)
    monkeypatch.setattr(Painter, "paint", lambda *_: iter([None]))
    *pictures, caption = stages.finish(EXAMPLE, "controlnet")
    assert pictures[3] is None and "Every painting failed" in caption


def test_without_a_gpu_edges_work_and_diffusion_says_why_not(monkeypatch):
    monkeypatch.setattr("spac.models.devices.why_no_gpu", lambda _: "This machine has no GPU.")
    monkeypatch.setattr("spac.ui.styles._PREVIEW_RESOLUTION", 64)
    styles = Styles(**tiny_options(style=None))
    assert "no GPU" in styles.why_no_diffusion and styles.names == ["plain", "harmonize"]
    painting = styles.paint(RENDER, "harmonize")
    assert painting.edges.merged.shape == (64, 64) and not np.array_equal(painting.image, RENDER.image)


def test_missing_weights_are_explained_unless_diffusion_is_demanded(tmp_path):
    options = tiny_options(hed=tmp_path)
    styles = Styles(**options | {"style": None})
    assert "HED" in styles.why_no_edges and styles.paint(RENDER, "plain").edges is None
    with pytest.raises(SpacError, match="not on this machine"):
        Styles(**options)


def test_on_zero_gpu_weights_load_at_the_start_and_only_diffusion_asks_for_the_gpu(monkeypatch):
    leases = []

    def gpu(function, duration):
        return lambda *arguments: leases.append(duration) or function(*arguments)

    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    monkeypatch.setitem(sys.modules, "spaces", SimpleNamespace(GPU=gpu))
    monkeypatch.setattr(readiness, "why_no_diffusion", lambda *_, **__: None)
    monkeypatch.setattr("spac.ui.styles._PREVIEW_RESOLUTION", 64)
    styles = Styles(**tiny_options(style=None))
    monkeypatch.delattr(networks, "load_networks")
    styles.paint(RENDER, "harmonize")
    assert not leases
    assert styles.paint(RENDER, "bi-controlnet").image.shape == RENDER.image.shape
    assert len(leases) == 1 and leases[0] < 60
