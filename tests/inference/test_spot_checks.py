"""A distilled model answers only where its teacher would say the same."""

from dataclasses import replace

import numpy as np
import pytest

import spac
from spac.core.images import save_image
from spac.formats import read_dataset
from spac.inference import Predictor
from spac.inference.predictor import UNFAMILIAR
from spac.ui.models import Models
from tests.blobs import SeeingModel, find_blobs, picture, write_video
from tests.inference.test_reruns import stopping
from tests.inference.test_videos import RED, YELLOW, coloured, noses, predict


class Student(SeeingModel):
    """Knows only red animals. In any other box, it sees one a little to the right, with this score."""

    def __init__(self, score):
        super().__init__()
        self.teacher, self.score = SeeingModel(), score

    def _inspect(self, image, boxes):
        found, rivals, looks = super()._inspect(image, boxes)
        strange = (looks.argmax(axis=1) != 1)[:, None]
        xy, scores = found.xy + strange[..., None] * (4, 0), np.where(strange, self.score, found.scores)
        return replace(found, xy=xy, scores=scores), rivals, np.ones((len(boxes), 7))


def walk(path, *visits):
    """Each visit is a colour, or None for an empty scene, and its number of frames."""
    colours = [colour for colour, frames in visits for _ in range(frames)]
    return write_video(path, (coloured((one, n)) if one else picture() for n, one in enumerate(colours)))


@pytest.mark.parametrize("options", [{}, {"detect_every": 1}])
def test_familiar_footage_costs_the_teacher_one_look_in_two_seconds(tmp_path, options):
    student = Student(0.9)
    result, records = predict(walk(tmp_path / "a.mp4", (RED, 84)), student, **options)
    assert noses(records) == pytest.approx({n: n + 15 for n in range(84)}, abs=1.1)
    assert len(student.teacher.calls) == 1 + 4 and result.statuses[0].problem == ""


@pytest.mark.parametrize("score", [0.9, 0.1], ids=["sure and wrong", "blind"])
def test_the_teacher_answers_for_a_stranger_and_then_hands_back(tmp_path, score, caplog):
    student, video = Student(score), walk(tmp_path / "a.mp4", (RED, 25), (None, 5), (YELLOW, 25), (None, 5), (RED, 65))
    result, records = predict(video, student)
    seen = {one.frame: one.keypoints.xy[0, 0, 0] for one in records if one.species}
    assert seen == pytest.approx({n: n + 15 for n in range(125) if not (25 <= n < 30 or 55 <= n < 60)}, abs=1.1)
    assert UNFAMILIAR in result.statuses[0].problem and "distill again" in caplog.text
    assert len(student.teacher.calls) < 85


def test_an_animal_that_is_strange_only_between_two_checks_is_not_lost(tmp_path):
    _, records = predict(walk(tmp_path / "a.mp4", (RED, 28), (YELLOW, 6), (RED, 28)), Student(0.1))
    assert len([one for one in records if one.species]) == 62


def test_a_sure_student_cannot_follow_an_animal_that_has_left(tmp_path):
    _, records = predict(walk(tmp_path / "a.mp4", (RED, 30), (None, 30)), Student(0.9))
    assert [one.frame for one in records if one.species] == list(range(30))


def test_a_stopped_run_ends_the_same(tmp_path):
    def stop():
        raise KeyboardInterrupt

    whole, stopped = (walk(tmp_path / f"{name}.mp4", (RED, 30), (YELLOW, 50)) for name in "ab")
    with pytest.raises(KeyboardInterrupt):
        predict(stopped, stopping(Student(0.9), 50, stop))
    (_, first), (_, second) = (predict(video, Student(0.9)) for video in (whole, stopped))
    assert [one.keypoints.xy.tolist() for one in first] == [one.keypoints.xy.tolist() for one in second]


def test_the_teacher_sees_only_the_photos_that_the_student_is_unsure_of(tmp_path, caplog):
    student, images = Student(0.2), [coloured((RED, 20)), coloured((YELLOW, 20))]
    for name, image in zip("ab", images, strict=True):
        save_image(image, tmp_path / f"{name}.png")
    result = spac.predict(tmp_path, out=tmp_path / "k.json", model=student, detector=find_blobs)
    assert [one.keypoints.xy[0, 0, 0] for one in read_dataset(result.out).records] == [35, 35]
    assert [one.problem for one in result.statuses] == ["", UNFAMILIAR] and len(student.teacher.calls) == 1
    assert Predictor(student, find_blobs).predict(images)[1].xy[0, 0, 0] == 35 and UNFAMILIAR in caplog.text


@pytest.mark.parametrize(("options", "suggested"), [({}, True), ({"every": 2}, False), ({"max_frames": 5}, False)])
def test_distilling_is_suggested_for_long_videos(tmp_path, monkeypatch, caplog, options, suggested):
    monkeypatch.setattr("spac.inference.pictures._WORTH_DISTILLING", 10)
    caplog.set_level("INFO")
    model = SeeingModel()
    model.device, model.teacher = "cpu", None
    predict(walk(tmp_path / "a.mp4", (RED, 12)), model, **options)
    assert ("spac distill" in caplog.text) == suggested


def test_the_app_shows_the_teacher_on_its_renders(monkeypatch):
    for model in (student := Student(0.9), student.teacher):
        monkeypatch.setattr("spac.models.load_model", lambda *_, model=model: model)
        assert Models([], "unused").model_for_renders("starter") is student.teacher
