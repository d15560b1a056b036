import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from spac.core.skeleton import AP10K
from spac.metrics import PointScores
from spac.metrics.boxes import best_pairs, box_overlaps
from spac.metrics.statistics import auroc, body_parts, break_down
from tests.blobs import SKELETON


def test_ap10k_has_the_papers_ten_parts():
    parts = body_parts(AP10K)
    assert " ".join(parts) == "eye nose neck shoulder elbow front_paw hip knee back_paw root_of_tail"
    assert [AP10K.names[index] for index in parts["knee"]] == ["left_knee", "right_knee"]


def test_slices():
    values = np.array([[1, 1, 0, np.nan], [1, 0, 0, 1]])
    whole = break_down(PointScores(SKELETON, values), np.arange(2), ["zebra", "rhino"])
    assert (whole.mean.value, whole.mean.count, whole.ap10k_mean.value) == (62.5, 7, 50)
    assert whole.parts["eye"].value == 25
    assert {name: each.value for name, each in whole.species.items()} == pytest.approx({"zebra": 200 / 3, "rhino": 50})


@pytest.mark.parametrize("animals_a_picture", [1, 4])
def test_the_interval_is_that_of_the_pictures(animals_a_picture):
    pictures = np.repeat(np.arange(100), animals_a_picture)
    values = np.repeat(pictures[:, None] % 2, 4, axis=1).astype(float)
    mean = break_down(PointScores(SKELETON, values), pictures, ["zebra"] * len(values)).mean
    assert (mean.low, mean.high) == pytest.approx((50 - 9.8, 50 + 9.8), abs=1.5)


@given(st.integers(0, 999))
def test_auroc_equals_scikit_learns_with_ties(seed):
    scores, right = np.random.default_rng(seed).integers(0, 5, 30), np.arange(30) % 3 == 0
    assert auroc(scores, right) == pytest.approx(roc_auc_score(right, scores))


def test_auroc_needs_right_and_wrong_points():
    assert auroc(np.arange(3), np.ones(3, bool)) is None


def test_overlap():
    others = np.array([[5, 0, 10, 10], [20, 20, 5, 5], [0, 0, 0, 0], [np.nan] * 4])
    assert box_overlaps(np.array([[0, 0, 10, 10]]), others)[0] == pytest.approx([1 / 3, 0, 0, 0])


def test_pairs_are_best_in_total_and_never_empty_handed():
    assert best_pairs(np.array([[0.9, 0.8, 0], [0.7, 0, 0], [0, 0, 0]])) == [(0, 1), (1, 0)]
