import json

import numpy as np
import pytest
from PIL import Image

import spac
from spac.animals.gaits import BEHAVIOURS, written_poses
from spac.core.errors import SpacError
from spac.core.pose import FLEXION, JOINT_INDEX, JOINTS
from spac.priors import bundled_prior, load_prior, save_prior
from spac.priors.fitting import PAPER_JOINTS, fit_prior


def draws(prior, behaviour, count=200):
    rng = np.random.default_rng(0)
    return np.array([prior.sample(rng, behaviour).angles for _ in range(count)])


@pytest.mark.parametrize("plan", BEHAVIOURS)
def test_bundled_priors_match_the_written_gaits(plan):
    prior, written = bundled_prior(plan), written_poses(plan, 100, np.random.default_rng(1))
    assert prior.behaviours == BEHAVIOURS[plan]
    assert 0.1 < prior.rejection_rate(1000) < 0.9
    for row, (behaviour, poses) in enumerate(written.items()):
        flexion = draws(prior, behaviour, 100)[..., FLEXION]
        low, high = prior.flexion_ranges[row].T
        assert ((flexion >= low) & (flexion <= high)).all()
        assert np.abs(flexion.mean(axis=0) - poses[..., FLEXION].mean(axis=0)).mean() < 4


def test_the_vae_keeps_legs_in_step_where_uniform_poses_do_not():
    prior, rng = bundled_prior("hoofed"), np.random.default_rng(0)
    uniform = np.array([prior.sample_uniform(rng).angles for _ in range(200)])

    def diagonal_agreement(angles):
        return np.corrcoef(angles[:, [JOINT_INDEX["left_hip"], JOINT_INDEX["right_scapula"]], FLEXION].T)[0, 1]

    assert diagonal_agreement(draws(prior, "trotting")) > 0.6
    assert abs(diagonal_agreement(uniform)) < 0.25


def test_the_legs_prior_moves_only_the_papers_joints():
    moving = draws(bundled_prior("legs"), None, 10).any(axis=(0, 2))
    assert {name for name, moves in zip(JOINTS, moving, strict=True) if moves} == set(PAPER_JOINTS)
    assert len(PAPER_JOINTS) == 12


def test_a_prior_learns_its_behaviours_and_survives_saving(tmp_path):
    rng = np.random.default_rng(0)
    poses = {name: rng.normal(mean, 3, (128, len(JOINTS), 3)) for name, mean in (("low", -30), ("high", 30))}
    prior = fit_prior("pawed", poses, {"low": 1, "high": 3}, epochs=40)
    save_prior(prior, tmp_path)
    loaded = load_prior(tmp_path)
    assert np.allclose(draws(loaded, "low", 5), draws(prior, "low", 5), atol=1e-3)
    assert draws(loaded, "low").mean() < -20 < 20 < draws(loaded, "high").mean()
    with pytest.raises(SpacError, match="low, high"):
        loaded.sample(rng, "flying")


def test_a_newer_or_damaged_prior_is_refused(tmp_path):
    save_prior(bundled_prior("legs"), tmp_path)
    (tmp_path / "prior.safetensors").write_bytes(b"cut short")
    with pytest.raises(SpacError, match="does not hold a prior"):
        load_prior(tmp_path)
    (tmp_path / "prior.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(SpacError, match="newer"):
        load_prior(tmp_path)


def test_the_verb_learns_from_clips_and_never_overwrites(shared, tmp_path):
    fox = shared / "rigs" / "khronos_fox" / "Fox.glb"
    rates = spac.prior(fox, out=tmp_path, epochs=10, legs_only=True)
    assert rates == {str(tmp_path): load_prior(tmp_path).rejection_rate()}
    assert draws(load_prior(tmp_path), None)[:, JOINT_INDEX["left_hip"], FLEXION].std() > 2
    assert np.array(Image.open(tmp_path / "histograms.png")).std() > 10
    with pytest.raises(SpacError, match="already holds"):
        spac.prior(fox, out=tmp_path)


def test_a_plot_replaces_only_itself_and_a_folder_in_use_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("spac.synthesis.prior_building.plot_histograms", lambda prior, file_type: file_type.encode())
    for _ in range(2):
        spac.prior(plot="legs", out=tmp_path / "angles.svg")
    assert (tmp_path / "angles.svg").read_text().startswith("svg")
    (tmp_path / "histograms.png").write_text("mine")
    for options in ({"plot": "legs", "out": tmp_path / "histograms.png"}, {"files": "fox.glb", "out": tmp_path}):
        with pytest.raises(SpacError, match="already holds"):
            spac.prior(**options)
    assert (tmp_path / "histograms.png").read_text() == "mine"
