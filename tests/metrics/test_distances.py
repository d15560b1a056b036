from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.core.errors import SpacError
from spac.core.keypoints import HIDDEN, Keypoints
from spac.core.skeleton import OPENMONKEY, Skeleton
from spac.metrics import challenge_ap, challenge_mpjpe, challenge_pck, pck

PAIR = Skeleton.from_names(["nose", "left_eye"])


def animals(xs, skeleton=PAIR, box=(0, 0, 100, 200)):
    xy = np.stack([xs, np.multiply(xs, 0)], axis=-1).astype(float)
    return Keypoints(skeleton, xy, HIDDEN * np.isfinite(xs), np.tile(np.array(box, float), (len(xs), 1)))


def test_the_limit_is_strict_and_comes_from_the_true_box_longer_side():
    assert pck(animals([[9.99, 10]], box=(0, 0, 999, 999)), animals([[0, 0]])).values.tolist() == [[1, 0]]


def test_the_mean_is_over_keypoints_and_skips_unlabelled_points():
    scores = pck(animals([[0, 50], [0, 0], [0, 0]]), animals([[0, 0], [0, np.nan], [0, np.nan]]))
    assert scores.per_keypoint.tolist() == [1, 0]
    assert scores.per_animal.tolist() == [0.5, 1, 1]
    assert scores.mean == 0.5


def test_a_missing_prediction_is_a_miss():
    assert pck(animals([[np.nan, 0]]), animals([[0, 0]])).mean == 0.5


def test_points_meet_by_name():
    assert pck(animals([[70, 0]], Skeleton.from_names(["L_Eye", "Nose"])), animals([[0, 70]])).mean == 1


def test_different_numbers_of_animals_are_refused():
    with pytest.raises(SpacError, match="1 predicted animals against 2"):
        pck(animals([[0, 0]]), animals([[0, 0], [0, 0]]))


@given(st.integers(0, 999), st.integers(-4, 4), st.integers(-500, 500))
def test_scale_and_shift_change_nothing(seed, power, shift):
    def moved(points):
        return replace(points, xy=points.xy * 2.0**power + shift, boxes=points.boxes * 2.0**power)

    predicted, truth = map(animals, np.random.default_rng(seed).uniform(0, 30, (2, 6, 2)))
    assert np.array_equal(pck(moved(predicted), moved(truth)).values, pck(predicted, truth).values)


def test_the_challenge_divides_by_width():
    predicted, truth = animals([[19, 21]]), animals([[0, 0]])
    assert challenge_pck(predicted, truth).values.tolist() == [[1, 0]]
    assert challenge_mpjpe(predicted, truth).mean == pytest.approx(0.2)


def test_the_challenge_ap_uses_its_own_sigmas():
    sigmas = np.array([25, 25, 26, 35, 35, 79, 72, 62, 79, 72, 62, 107, 87, 89, 87, 89, 62]) / 1000
    reaching_0_72 = 100 * 2 * sigmas * np.sqrt(-2 * np.log(0.72))
    scores = challenge_ap(animals([reaching_0_72], OPENMONKEY), animals([np.zeros(17)], OPENMONKEY))
    assert scores.per_keypoint == pytest.approx([0.5] * 17)
