import numpy as np
import pytest

from spac.animals.rigs import load_clips
from spac.animals.rigs.clips import FRAMES
from spac.core.errors import SpacError
from spac.core.pose import FLEXION, JOINT_INDEX, ROLL
from tests.animals.gltf.toys import Toy, disguised, horse

TIMES = np.arange(FRAMES) / FRAMES


@pytest.mark.parametrize(
    ("interpolation", "progress"),
    [("LINEAR", TIMES), ("STEP", 0 * TIMES), ("CUBICSPLINE", 3 * TIMES**2 - 2 * TIMES**3)],
)
def test_angles_follow_the_clip_and_leave_out_its_heading(tmp_path, interpolation, progress):
    turns = {"pelvis": (0, 170, 0), "left_carpus": (0, 0, -60), "right_hip": (20, 0, 0)}
    plan, clips = load_clips(Toy(horse()).clip("Armature|Walk", turns, interpolation).save(tmp_path / "toy.glb"))
    expected = np.zeros_like(clips["Walk"])
    expected[:, JOINT_INDEX["left_carpus"], FLEXION] = 60 * progress
    expected[:, JOINT_INDEX["right_hip"], ROLL] = 20 * progress
    assert plan == "hoofed"
    np.testing.assert_allclose(clips["Walk"], expected, atol=2)


def test_deaths_and_rolls_are_left_out_with_a_note(tmp_path, caplog):
    toy = Toy(horse()).clip("Death", {"neck": (0, 0, -40)}).clip("Wälzen", {"pelvis": (140, 0, 0)})
    toy.clip("Jump", {"pelvis": (0, 0, 50)}).clip("Jump", {"neck": (0, 0, 10)})
    with caplog.at_level("INFO", "spac"):
        _, clips = load_clips(toy.save(tmp_path / "toy.glb"))
    assert list(clips) == ["Wälzen", "Jump", "Jump 4"]
    assert len(clips["Wälzen"]) == pytest.approx(FRAMES / 4, abs=1)
    assert len(clips["Jump"]) == FRAMES
    assert "Death" in caplog.text and "on its side" in caplog.text


def test_a_file_without_clips_is_refused(tmp_path):
    with pytest.raises(SpacError, match="0 animations"):
        load_clips(Toy(horse()).save(tmp_path / "toy.glb"))


def test_a_real_gallop_folds_the_legs_the_right_way_under_any_names(shared, tmp_path):
    file = shared / "rigs/quaternius_farm/Zebra.glb"
    run = load_clips(file)[1]["Run"]
    carpus = run[:, JOINT_INDEX["left_carpus"], FLEXION]
    assert carpus.max() > 40 and carpus.max() > -2 * carpus.min()
    np.testing.assert_allclose(load_clips(disguised(file, tmp_path, 0))[1]["clip 4"][:, 1:], run[:, 1:], atol=1)
