"""What each release saved must open, whole, in every later one. Never remake the files in released/."""

import json
from pathlib import Path

import numpy as np
import pytest

import spac
from spac.priors import load_prior

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda p: p.name
)


@pytest.fixture
def answers(release):
    return json.loads((release / "answers.json").read_bytes())


def test_a_dataset_keeps_its_labels_pictures_and_splits(release, answers):
    dataset = spac.read_dataset(release / "dataset")
    assert dataset.synthetic and dataset.splits == ("train",) and len(dataset.skeleton) == 24
    assert [record.species[0] for record in dataset.records] == ["zebra", "zebra", "macaque", "macaque"]
    np.testing.assert_allclose(np.nan_to_num(dataset.records[0].keypoints.xy, nan=-1), answers["labels"], atol=0.001)
    assert [record.load().image.mean() for record in dataset.records] == pytest.approx(answers["mean_pixels"], abs=0.1)


def test_a_model_gives_the_same_keypoints(release, answers, monkeypatch):
    import torch

    monkeypatch.setattr("spac.models.pose_model.fastest_dtype", lambda device: torch.float32)
    record = spac.read_dataset(release / "dataset").records[0]
    [found] = spac.load_model(release / "model").predict([record.load().image], [record.keypoints.boxes])
    np.testing.assert_allclose(found.xy, answers["xy"], atol=0.05)
    np.testing.assert_allclose(found.scores, answers["scores"], atol=0.005)
    assert found.in_view == (pytest.approx(np.array(answers["in_view"]), abs=0.005) if "in_view" in answers else None)


def test_a_prior_draws_the_same_pose(release, answers):
    pose = load_prior(release / "prior").sample(np.random.default_rng(0), "moving")
    np.testing.assert_allclose(pose.angles, answers["pose"], atol=0.01)
