import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.core.cropping import BORDER_COLOR, box_to_crop, cut_crop, move_points

SIZE = (48, 64)


def crop_of(image, box):
    to_crop = box_to_crop(np.array(box, float), SIZE, 1.25)
    return cut_crop(image, to_crop, SIZE), to_crop


@given(st.tuples(st.floats(-500, 500), st.floats(-500, 500), st.floats(1, 900), st.floats(1, 900)))
def test_a_box_is_centred_and_fills_one_side(box):
    corners = move_points(box_to_crop(np.array(box), SIZE, 1.25), np.array([box[:2], np.add(box[:2], box[2:])]))
    assert corners.mean(axis=0) == pytest.approx([24, 32])
    assert ((corners[1] - corners[0]) / SIZE).max() == pytest.approx(0.8)


@given(st.floats(20, 280), st.floats(-0.2, 0.2))
def test_pixels_move_as_points_do_at_any_scale(side, offset):
    x, y = np.meshgrid(np.arange(900) + 0.5, np.arange(800) + 0.5)
    ramps = np.dstack([x, y, x]).astype(np.float32)
    crop, to_crop = crop_of(ramps, [450 - side / 2 + offset * side, 400 - side / 2, side, side])
    assert crop[20, 10, :2] == pytest.approx(move_points(np.linalg.inv(to_crop), np.array([10.5, 20.5])), abs=0.15)


def test_fine_stripes_do_not_alias():
    stripes = np.zeros((900, 900, 3), np.uint8)
    stripes[:, ::2] = 255
    assert np.ptp(crop_of(stripes, [250, 250, 370, 370])[0]) < 45


@pytest.mark.parametrize("box", [[900, 900, 10, 10], [-900, -900, 0, 0], [-1e7, -1e7, 1e6, 1e6]])
def test_a_box_off_the_picture_gives_a_blank_crop(box):
    assert (crop_of(np.zeros((30, 40, 3), np.uint8), box)[0] == BORDER_COLOR).all()
