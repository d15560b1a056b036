from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.benchmarks.mock_renders import mock_render
from spac.core.errors import SpacError
from spac.styling import controls
from spac.styling.harmonizing import harmonize


def gradients(pictures):
    return [cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(axis=2) for picture in pictures]


def centre(weights):
    rows, columns = np.indices(weights.shape) + 0.5
    return np.array([np.average(columns, weights=weights), np.average(rows, weights=weights)])


@given(st.integers(100, 500), st.integers(100, 500), st.sampled_from([256, 384]), st.floats(0.2, 0.8))
def test_a_point_keeps_its_place_on_the_canvas_and_back(width, height, resolution, share):
    rows, columns = np.indices((height, width)) + 0.5
    spot = np.exp(-((columns - share * width) ** 2 + (rows - share * height) ** 2) / 40).astype(np.float32)
    size = controls.canvas_size(spot, resolution)
    canvas = controls.stretch(spot, size)
    assert size[0] % 64 == size[1] % 64 == 0
    assert centre(canvas) == pytest.approx(np.multiply(share, size), abs=0.15)
    assert centre(controls.stretch(canvas, (width, height))) == pytest.approx(centre(spot), abs=0.1)


def test_the_merger_keeps_the_animals_edges_whole_and_the_backgrounds_only_outside():
    render = mock_render(0, (256, 256))
    busy = np.random.default_rng(0).integers(0, 256, render.image.shape, np.uint8)
    maps = controls.edge_maps(replace(render, background=busy), 256, gradients)
    inside = render.mask > 0
    far = cv2.dilate(render.mask, np.ones((9, 9))) == 0
    assert (maps.merged[inside] == maps.animal[inside]).all()
    assert (maps.background[inside] > maps.merged[inside]).any()
    assert (maps.merged >= maps.animal).all()
    assert (maps.merged[far] == gradients([busy])[0][far]).all()


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_camouflaged_animal_is_lost_to_plain_edges_but_not_to_merged_ones(grey):
    render = mock_render(0, (256, 256))
    flat = np.full_like(render.image, grey)
    maps = controls.edge_maps(replace(render, image=flat, background=flat), 256, gradients)
    outline = cv2.morphologyEx(render.mask, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    assert not maps.plain.any()
    assert ((maps.merged > 100) == outline).all()


def test_depth_is_bright_where_near_and_black_off_the_animal():
    render = mock_render(0, (128, 128))
    grey, inside = controls.depth_control(render, (128, 128)), render.mask > 0
    assert np.corrcoef(grey[inside], render.depth[inside])[0, 1] < -0.99
    assert grey.max() == 255
    assert ((grey > 0) == inside).all()


def test_harmonizing_tints_the_animal_toward_its_scene_and_moves_nothing():
    render = mock_render(0, (203, 117))
    inside = render.mask > 0
    red = replace(render, background=np.full_like(render.image, (200, 40, 40)))
    picture = harmonize(red, np.random.default_rng(0))
    assert (picture[~inside] == render.image[~inside]).all()
    assert picture[inside, 0].mean() > picture[inside, 1].mean() + 20
    assert np.corrcoef(picture[inside, 1], render.image[inside, 1])[0, 1] > 0.99


def test_a_photo_cannot_be_harmonized():
    with pytest.raises(SpacError, match="needs each picture's mask"):
        harmonize(replace(mock_render(0, (64, 64)), mask=None), np.random.default_rng(0))
