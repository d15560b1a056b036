import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spac.models import ModelConfig
from spac.models.heatmaps import cross_entropy, decode, probabilities


def bell(x, y, sigma=1.5):
    """Logits of one 48 x 64 heatmap."""
    return -((torch.arange(48) - x) ** 2 + (torch.arange(64)[:, None] - y) ** 2)[None, None] / (2 * sigma**2)


@given(st.floats(4, 43), st.floats(4, 59), st.floats(0.7, 2))
def test_decoding_finds_a_peak_between_cells(x, y, sigma):
    points, scores = decode(probabilities(bell(x, y, sigma)), ModelConfig())
    assert points[0, 0].tolist() == pytest.approx([x, y], abs=0.08)
    assert scores.item() > 0.95


def test_two_candidates_give_the_heavier_one_and_its_share_as_the_score():
    heatmap = 0.6 * probabilities(bell(10, 10)) + 0.4 * probabilities(bell(30, 40, 1.3))
    points, scores = decode(heatmap, ModelConfig())
    assert points[0, 0].tolist() == pytest.approx([10, 10], abs=0.01)
    assert scores.item() == pytest.approx(0.6, abs=0.03)
    assert decode(probabilities(torch.zeros(1, 1, 64, 48)), ModelConfig())[1].item() < 0.05


@given(st.floats(-0.5, 47.5), st.floats(-0.5, 63.5))
def test_the_loss_is_zero_for_the_target_and_grows_away_from_it(x, y):
    point = torch.tensor([[[x, y]]])
    assert cross_entropy(bell(x, y), point, 1.5).item() == pytest.approx(0, abs=1e-3)
    assert cross_entropy(bell(x + 1, y), point, 1.5) > 0.02
