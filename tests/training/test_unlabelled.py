import json
import shutil
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from PIL import Image

import spac
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.evaluation.groups import Inspections
from spac.formats import write_predictions
from spac.models import load_model
from spac.training import teacher
from spac.training.learner import Learner
from spac.training.unlabelled import Unlabelled
from spac.training.validation import Validation
from tests.tiny_models import TINY, answer_with, dots, random_model
from tests.training.test_data import maker
from tests.training.test_train import QUICK, no_plots, weights  # noqa: F401

TWO_ROUNDS = replace(QUICK, model=None, rounds=2)

pytestmark = pytest.mark.usefixtures("no_plots")


def detector(images):
    return [np.array([[4.0, 4, 88, 88]]) for _ in images]


def sighted(sources, known=(), most=100, find=detector):
    media = Unlabelled(sources, known, Inspections(), most, seed=0)
    return media.cut_out(media.pictures(), find, TINY)


def write_video(path, records, rate=5):
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", Fraction(rate), width=96, height=96)
        for record in records:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(read_image(record.image), format="rgb24")))
        file.mux(stream.encode())
    return path


@pytest.fixture
def trusting(monkeypatch):
    """A random network is sure of nothing."""
    monkeypatch.setattr(teacher, "_LOWEST_SCORE", 0.0)
    monkeypatch.setattr("spac.training.plan._SHORTEST_ROUND", 1)


def test_the_teacher_s_views_meet_on_the_true_points(tmp_path, monkeypatch):
    """The stand-in tells the eyes apart by their side, as a trained network does, so a mirror must swap them."""
    picture, truth = np.zeros((200, 300, 3), np.uint8), np.array([[110.0, 80], [190, 120]])
    for x, y in truth.astype(int):
        picture[y - 6 : y + 6, x - 6 : x + 6] = 255
    model = random_model(Skeleton.from_names(["left_eye", "right_eye"]), replace(TINY, size=112))

    def find(crops):
        bright = torch.nn.functional.adaptive_avg_pool2d(crops[:, :1] - crops[:, :1].clamp(max=130), 32) / 8
        left = torch.arange(32) < 16
        return torch.cat([bright * left, bright * ~left], dim=1)

    answer_with(monkeypatch, model, find)
    found = teacher.guess(model, picture, np.array([70.0, 40, 160, 120]))
    assert abs(found.xy[0] - truth).max() < 2 and found.scores.min() > 0.9


def test_each_keypoint_has_its_own_threshold():
    scores = np.array([[0.99, 0.7, 0.2], [0.98, 0.6, 0.1], [0.95, 0.5, 0.1], [0.8, 0.4, 0.1]])
    guesses = Keypoints(Skeleton.from_names("abc"), np.ones((4, 3, 2)), np.full((4, 3), 2), np.ones((4, 4)), scores)
    assert teacher.surest(guesses, 0.5).labelled.sum(axis=0).tolist() == [3, 2, 0]


def test_guesses_labels_and_renders_each_get_their_share(tmp_path):
    guessed = dots(tmp_path, 9, seed=2)
    records = (replace(one, keypoints=replace(one.keypoints, scores=np.ones((1, 3)))) for one in guessed.records)
    parts = [dots(tmp_path, 2), dots(tmp_path, 5, seed=1, synthetic=True), replace(guessed, records=tuple(records))]
    crops = maker(parts, synthetic_share=0.25, unlabelled_share=0.6)
    assert np.bincount([crops.place(n)[0] for n in range(200)]) == pytest.approx([60, 20, 120], abs=2)


def test_held_out_pictures_and_their_copies_never_enter(tmp_path):
    folder = tmp_path / "photos"
    own = dots(folder, 5).records
    given, beside = dots(tmp_path / "held", 2, seed=1, split="test"), dots(tmp_path / "held", 1, seed=2)
    write_predictions(
        [replace(one, name=f"held/{one.name}") for one in beside.records],
        beside.skeleton,
        "coco",
        tmp_path / "dev.json",
    )
    shutil.copy(given.records[0].image, folder / "twin.png")
    shutil.copy(beside.records[0].image, folder / "beside.png")
    Image.open(given.records[1].image).resize((120, 120)).save(folder / "larger.jpg", quality=90)
    dots(folder / "val2017", 1, seed=3)
    write_video(folder / "clip.mp4", own)
    (folder / "broken.jpg").write_bytes(b"no picture")
    found = sighted([folder], [*given.records, replace(given.records[0], name="clip.mp4/3")])
    assert ({one.name for one in found.animals}, found.skipped) == ({one.name for one in own}, 6)


def test_a_fixed_camera_s_picture_enters_if_its_animal_is_elsewhere(tmp_path):
    [known] = dots(tmp_path / "held", 1, split="test").records
    Image.open(known.image).save(later := tmp_path / "later.jpg", quality=95)
    assert sighted([later], [known], find=lambda _: [np.array([[0.0, 0, 30, 60]])]).pictures == 1


def test_a_video_s_frames_are_spread_over_its_length(tmp_path):
    video = write_video(tmp_path / "clip.mp4", dots(tmp_path, 12).records)
    assert [one.name for one in sighted([video], most=3).animals] == ["clip.mp4/0", "clip.mp4/4", "clip.mp4/8"]


def test_with_no_labels_the_model_keeps_its_keypoints_and_knows_the_pictures(tmp_path, trusting):
    data = dots(tmp_path / "photos", 4)
    random_model(data.skeleton).save(tmp_path / "start")
    options = {"unlabelled": tmp_path / "photos", "init": tmp_path / "start", "recipe": TWO_ROUNDS}
    report = spac.train(out=tmp_path / "a", steps=4, detector=detector, **options)
    model = load_model(tmp_path / "a")
    assert (report.steps, report.unlabelled.rounds, report.unlabelled.pictures, report.after) == (4, 2, 4, None)
    assert model.skeleton == data.skeleton and len(model.learned_pictures) == 4
    assert not torch.equal(*(weights(tmp_path / name)["decoder.readout.0.weight"] for name in ("a", "start")))
    assert (tmp_path / "a/report/unlabelled.jpg").exists() and not (tmp_path / "a/checkpoint-rounds").exists()
    assert json.loads((tmp_path / "a/config.json").read_text())["training"]["unlabelled_pictures"] == 4
    assert spac.train(out=tmp_path / "a", steps=4, detector=detector, **options) == report
    with pytest.raises(SpacError, match="No animal was found"):
        spac.train(out=tmp_path / "b", detector=lambda _: [np.empty((0, 4))], **options)
    with pytest.raises(SpacError, match="needs an animal pose model"):
        spac.train(out=tmp_path / "c", **options | {"init": "none"})


def with_labels(tmp_path, out, steps=6, **options):
    dots(tmp_path / "photos", 4, seed=1)
    random_model(dots(tmp_path, 1).skeleton).save(tmp_path / "start")
    options = {"unlabelled": tmp_path / "photos", "detector": detector, "recipe": TWO_ROUNDS} | options
    return spac.train(dots(tmp_path, 3), out=tmp_path / out, init=tmp_path / "start", steps=steps, **options)


def test_a_run_stopped_in_a_round_resumes_to_the_same_result(tmp_path, monkeypatch, trusting):
    monkeypatch.setattr(Validation, "is_worse_than", lambda *_: False)
    whole, step, taken = with_labels(tmp_path, "whole", steps=12), Learner.step, []

    def step_or_stop(*arguments):
        taken.append(arguments[2])
        if len(taken) == 12:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(Learner, "step", step_or_stop)
    with pytest.raises(KeyboardInterrupt):
        with_labels(tmp_path, "cut", steps=12)
    monkeypatch.setattr(teacher, "guess", lambda *_: pytest.fail("The animals were labelled again."))
    resumed = with_labels(tmp_path, "cut", steps=12, detector=lambda _: pytest.fail("They were looked for again."))
    assert taken == [*range(8), 0, 1, 0, 1, 1] and resumed.losses == whole.losses
    torch.testing.assert_close(weights(tmp_path / "cut"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_a_round_that_is_worse_on_the_labels_is_undone(tmp_path, monkeypatch, trusting):
    monkeypatch.setattr(Validation, "is_worse_than", lambda *_: True)
    report = with_labels(tmp_path, "both")
    with_labels(tmp_path, "labels", steps=4, unlabelled=())
    assert (report.steps, report.unlabelled.rounds) == (4, 0) and "was undone" in report.to_text()
    torch.testing.assert_close(weights(tmp_path / "both"), weights(tmp_path / "labels"), rtol=0, atol=0)


def test_minutes_end_a_run_with_unlabelled_pictures(tmp_path, trusting):
    report = with_labels(tmp_path, "timed", steps=None, minutes=1e-6)
    assert report.unlabelled.pictures == 1 and report.steps <= 3


@pytest.mark.parametrize(
    ("before", "after", "worse"),
    [
        ([90, 80, 70], [80, 85, 70], False),
        ([90, 80, 70], [80, 72, 58], True),
        ([100], [50], True),
        ([100], [94], False),
    ],
)
def test_worse_means_beyond_chance(before, after, worse):
    first, second = (Validation(0, dict.fromkeys(range(16), np.mean(scores)), scores) for scores in (before, after))
    assert second.is_worse_than(first) == worse
