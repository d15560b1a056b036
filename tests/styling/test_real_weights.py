"""Opt-in, as it downloads about 7 GB: SPAC_REAL_WEIGHTS=out pytest tests/styling/test_real_weights.py -s"""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from spac.core.images import save_image
from spac.drawing import contact_sheet, draw_keypoints
from spac.styling.settings import StyleSettings
from spac.synthesis.painter import Painter, load_guard
from spac.synthesis.scenes import SceneSettings, render_sample
from spac.synthesis.workers import RenderPool

OUT = os.environ.get("SPAC_REAL_WEIGHTS")
COUNT = 8


def paint_zebras(settings, sheet, count=COUNT):
    """Write a row for each zebra: its render, control, painting and labels. Gives the pass rate."""
    with RenderPool(1) as pool:
        renders = list(pool.map(partial(render_sample, SceneSettings(species=("zebra",), count=count)), range(count)))
    # The guard is asked apart from the painter, so that rejected paintings can be shown too.
    painter, guard = Painter(settings, count=count), load_guard(settings)
    tiles, captions, passed = [], [], 0
    for render, sample in zip(renders, painter.paint(renders), strict=True):
        fault = guard.faults([render], [sample.image])[0] if sample else "blank"
        picture = sample.image if sample else np.zeros_like(render.image)
        control = np.dstack([painter.edge_maps(render).merged] * 3)
        tiles += [render.image, control, picture, draw_keypoints(picture, render.keypoints)]
        captions += ["render", "control", f"rejected: {fault}" if fault else "passed", "labels"]
        passed += fault is None
    sheet.parent.mkdir(parents=True, exist_ok=True)
    save_image(contact_sheet(tiles, captions, columns=4, tile=384), sheet)
    return passed / count


@pytest.mark.skipif(not OUT, reason="set SPAC_REAL_WEIGHTS to a folder for contact sheets, to download the real models")
@pytest.mark.parametrize("preset", ["default", "fast"])
def test_most_zebras_pass_the_guard_at_their_first_painting(preset):
    sheet = Path(OUT, f"{preset}.jpg")
    rate = paint_zebras(StyleSettings("bi-controlnet", preset, guard=False, attempts=1), sheet)
    print(f"{preset}: {rate:.0%} passed the label guard; see {sheet}")
    assert rate >= 0.5
