"""Cameras and scenes drawn from ranges."""

import shlex
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import spac
from spac.cli import main
from spac.core.errors import SpacError
from spac.formats.parquet.dataset import open_folder
from spac.rendering.camera import Camera
from spac.synthesis.scene_ranges import CAMERAS, SceneOverrides
from spac.synthesis.scenes import SceneSettings, render_sample
from spac.synthesis.workers import RenderPool

COMMAND = "generate --species zebra --count 1 --size 64 --workers 1"


@pytest.fixture(scope="module")
def render():
    def samples(count, ranges):
        return list(
            pool.map(partial(render_sample, SceneSettings(("zebra",), size=(160, 120), overrides=ranges)), range(count))
        )

    with RenderPool(1) as pool:
        yield samples


def camera_of(sample):
    return Camera(sample.image.shape[1::-1], sample.geometry.intrinsics, sample.geometry.world_to_camera)


def test_a_drone_keeps_to_its_ranges_and_sees_no_horizon(render):
    drone = CAMERAS["drone"].but(herd=(1, 2), behaviour=["standing", "lying"])
    samples = render(6, drone)
    for sample in samples:
        camera = camera_of(sample)
        assert camera.sees_only_ground and not sample.origin["night"] and sample.origin["habitat"] in drone.habitat
        assert 50 <= np.degrees(np.arcsin(-camera.world_to_camera[2, 1])) <= 90
        assert 20 <= np.degrees(2 * np.arctan(80 / camera.focal)) <= 55
        assert 0.08 < (sample.keypoints.boxes[0, 2:] / camera.size).max() < 0.3
    assert {sample.origin["behaviour"] for sample in samples} == {"standing", "lying"}
    assert {len(sample.keypoints) for sample in samples} == {1, 2}


@pytest.mark.parametrize("elevation", [5, 80])
def test_cover_hides_its_share_and_changes_nothing_else(render, elevation):
    clear = SceneOverrides(elevation=elevation, fill=0.7, herd=1, cover=0)
    for whole, part in zip(render(3, clear), render(3, replace(clear, cover=0.4)), strict=True):
        assert np.array_equal(whole.keypoints.xy, part.keypoints.xy, equal_nan=True)
        assert 1 - part.mask.sum() / whole.mask.sum() == pytest.approx(0.4, abs=0.15)


def test_a_new_framing_displaces_the_presets():
    trap = CAMERAS["camera-trap"]
    assert trap.but(distance=[3, 9], night=None) == replace(trap, distance=(3, 9), fill=None)
    assert trap.but(distance=5, fill=0.5) == replace(trap, distance=5, fill=0.5, lens=None)


def test_the_card_and_the_resume_check_hold_the_ranges(tmp_path, monkeypatch):
    out = spac.generate(
        "zebra", count=1, size=64, workers=1, out=tmp_path / "a", camera="drone", azimuth=(-30, 30.5), herd=1
    )
    card, first = (out / "README.md").read_text(), open_folder(out)
    assert "| elevation | 50 to 90 " in card and "--camera drone --azimuth -30 30.5 --herd 1" in card
    monkeypatch.chdir(tmp_path)
    assert main([*shlex.split(first.manifest.commands[0])[1:], "--workers", "1"]) == 0
    assert open_folder(tmp_path / "DIR").contents == first.contents
    with pytest.raises(SpacError, match=r"other settings \(azimuth\)"):
        spac.generate("zebra", count=1, size=64, out=out, camera=CAMERAS["drone"], herd=1)


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ("--elevation 80 20", "lower first"),
        ("--elevation nan", "--elevation"),
        ("--lens 10 20 30", "--lens"),
        ("--herd 1.5", "whole number"),
        ("--night 45", "0 to 1"),
        ("--distance 5 --fill 0.5 --lens 40", "at most two"),
        ("--habitat forest moon", "moon"),
        ("--behaviour walking flying", "flying"),
        ("--species macaque --behaviour climbing", "A zebra has no"),
        ("--behaviour walking --poses uniform", "uniform"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(tmp_path, capsys, mistake, named):
    assert main([*COMMAND.split(), *mistake.split(), "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line and not (tmp_path / "out").exists()
