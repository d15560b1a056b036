"""The report, against walks whose truth is known: each foot stands still on the ground for its share of the cycle."""

import csv
import shutil

import numpy as np
import pytest

import spac
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.skeleton import AP10K
from spac.inference.gait import Motion, choose_angles
from spac.inference.report import _trust
from tests.blobs import find_blobs, picture, write_video

# Touchdowns of the left fore, right fore, left hind and right hind foot; duty factor; strides a second.
WALK, TROT = ((0.22, 0.72, 0, 0.5), 0.64, 0.9), ((0.52, 0.02, 0, 0.5), 0.45, 1.6)
GALLOP = ((0.3, 0.46, 0, 0.15), 0.27, 2.2)
TRUNK, STRIDE = 200, 240


def walk(times, touchdowns, duty, frequency, pan=0.0, ease=0.5):
    """(T, 17, 2) pixels, from the side. At 1, `pan` keeps up with the animal, and `ease` lifts feet with no jerk."""
    body = STRIDE * frequency * times
    xy = np.zeros((len(times), len(AP10K), 2))
    xy[..., 0] = body[:, None] + [150, 150, 170, 110, -120, *[TRUNK / 2] * 6, *[-TRUNK / 2] * 6]
    for paw, touchdown in zip((7, 10, 13, 16), touchdowns, strict=True):
        cycles, phase = np.divmod(frequency * times - touchdown, 1)
        swing = ((phase - duty) / (1 - duty)).clip(0)
        travelled = (1 - ease) * swing + ease * (1 - np.cos(np.pi * swing)) / 2
        xy[:, paw, 0] += STRIDE * (cycles + travelled + touchdown + duty / 2) - body
        xy[:, paw, 1] = 150 - 25 * np.sin(np.pi * swing)
        xy[:, paw - 1] = (xy[:, paw - 2] + xy[:, paw]) / 2
    return xy - pan * body[:, None, None] * (1, 0)


def motion(times, xy, scores=None):
    boxes = np.hstack([xy.min(axis=1), np.ptp(xy, axis=1)])
    return Motion(AP10K, np.arange(len(times)), times, xy, np.ones(xy.shape[:2]) if scores is None else scores, boxes)


@pytest.mark.parametrize("view", [(0, [[1, 0], [0, 1]]), (1, [[-0.6, 0.2], [0, 1]])], ids=["fixed", "panning, oblique"])
@pytest.mark.parametrize("gait", [WALK, TROT, GALLOP], ids=["walk", "trot", "gallop"])
def test_strides_have_their_true_frequency_duty_factor_and_order(gait, view):
    (touchdowns, duty, frequency), times = gait, np.arange(180) / 30
    xy = walk(times, *gait, pan=view[0]) @ view[1] + np.random.default_rng(0).normal(0, 1, (180, 17, 2))
    found = motion(times, xy)
    for foot, touchdown in zip(found.feet, touchdowns, strict=True):
        strides = [stride for stride in found.strides if stride.foot == foot]
        assert len(strides) >= 6 * frequency - 3
        assert np.median([stride.frequency for stride in strides]) == pytest.approx(frequency, rel=0.02)
        assert np.median([stride.duty_factor for stride in strides]) == pytest.approx(duty, abs=0.05)
        lateness = [(stride.touchdown * frequency - touchdown + 0.5) % 1 - 0.5 for stride in strides]
        assert np.median(lateness) == pytest.approx(0, abs=0.04)
    assert np.median(found.speed) == pytest.approx(STRIDE * frequency * (1 - view[0]), abs=4)


def test_no_stride_is_made_up():
    times = np.arange(150) / 30
    xy, noise = walk(times, *WALK), np.random.default_rng(0).normal(0, 2, (150, 17, 2))
    assert not motion(times, xy[:1] + noise).strides  # standing
    assert not motion(times, xy * (0.05, 1)).strides  # head on
    assert not motion(times, xy, np.full((150, 17), 0.2)).strides
    xy[60:90] = np.nan
    assert all(one.end < 2 or one.touchdown > 3 for one in motion(times, xy).strides)


def test_angles_are_the_limbs_or_those_chosen():
    xy = np.zeros((1, 17, 2))
    assert [AP10K.names[joint] for _, joint, _ in motion(np.zeros(1), xy).limb_angles] == [
        "left_elbow", "right_elbow", "left_knee", "right_knee",
    ]  # fmt: skip
    xy[0, 2:5] = (5, -5), (0, 0), (-9, 0)
    assert motion(np.zeros(1), xy).angle(choose_angles(AP10K, ["nose, Neck,tail_base"])[0]) == pytest.approx(135)
    with pytest.raises(spac.SpacError, match="three keypoints"):
        choose_angles(AP10K, ["nose,neck,beak"])


def test_points_within_the_box_of_a_nearer_animal_are_not_trusted():
    boxes, xy = np.array([[0.0, 0, 100, 80], [60, 10, 100, 90]]), np.full((2, 17, 2), 70.0)
    xy[0, 0] = 20
    found = Keypoints(AP10K, xy, np.full((2, 17), VISIBLE), boxes, np.full((2, 17), 0.9), in_view=np.full((2, 17), 0.8))
    assert _trust(found)[:, :2].tolist() == [[0.8, 0], [0.8, 0.8]]


class Walker:
    """Reads the time off the blob's place."""

    skeleton, fingerprint = AP10K, "walker"

    def predict(self, images, boxes, *, flip_test=True):
        [found] = boxes
        xy = walk(found[:, 0] / 30, *WALK)
        return [Keypoints(AP10K, xy, np.full((1, 17), VISIBLE), found, np.full((1, 17), 0.9))]


def test_the_report_holds_the_walk_and_keeps_an_edit(tmp_path):
    write_video(tmp_path / "=$a$.mp4", (picture((n, 0, 400, 90), size=(512, 96)) for n in range(100)), rate=30)
    options = {"out": tmp_path / "k.csv", "model": Walker(), "detector": find_blobs, "report": tmp_path / "report"}
    spac.predict(tmp_path, **options)
    with (tmp_path / "report/gait.csv").open() as gait, (tmp_path / "report/=$a$/track-1.csv").open() as series:
        *_, whole = csv.DictReader(gait)
        rows = list(csv.DictReader(series))
    assert (whole["video"], whole["foot"]) == ("'=$a$.mp4", "all")
    assert (float(whole["stride_frequency"]), float(whole["duty_factor"])) == pytest.approx((0.9, 0.64), abs=0.04)
    assert [rows[frame]["left_back_paw_on_ground"] for frame in (0, 40, 60)] == ["", "1", "0"]
    assert float(rows[50]["speed"]) == pytest.approx(STRIDE * 0.9, abs=1)
    shutil.copy(tmp_path / "report/strides.csv", tmp_path / "report/=$a$/track-2.csv")
    assert len(spac.predict(tmp_path, **options).statuses) == 1
    assert sorted(path.name for path in (tmp_path / "report/=$a$").iterdir()) == ["track-1.csv", "track-1.png"]
    (tmp_path / "report/gait.csv").write_text("my notes")
    with pytest.raises(spac.SpacError, match=r"gait\.csv already holds"):
        spac.predict(tmp_path, **options)
