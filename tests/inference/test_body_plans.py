import csv

import numpy as np
import pytest

import spac
from spac.core.images import save_image
from spac.core.keypoints import predicted_keypoints
from spac.core.skeleton import AP10K, OPENMONKEY, SKELETONS
from spac.inference.overlays import drawn_keypoints
from tests.blobs import find_blobs, picture, write_video

FULL, WIDE, TALL = SKELETONS["full"], (10, 10, 50, 30), (90, 20, 30, 60)


class Starter:
    """Tall animals are primates, and no nose is in view."""

    skeleton = FULL

    def predict(self, images, boxes, *, flip_test=True):
        return [self._predict(found) for found in boxes]

    def _predict(self, boxes):
        xy = boxes[:, None, :2] + np.random.default_rng(0).random((len(FULL), 2)) * boxes[:, None, 2:]
        chances = np.ones((len(boxes), len(FULL) + 1))
        chances[:, 2], chances[:, -1] = 0.25, np.where(boxes[:, 3] > boxes[:, 2], 0.9, 0.3)
        return predicted_keypoints(FULL, np.dstack([xy, np.full(xy.shape[:2], 0.8)]), boxes, chances)


def predict(source, out, **options):
    return spac.predict(source, out=out, model=Starter(), detector=find_blobs, **options).out


def names(found, animal):
    return set(np.array(found.skeleton.keys)[found.labelled[animal]])


@pytest.fixture
def photo(tmp_path):
    save_image(picture(WIDE, TALL), tmp_path / "pair.png")
    return tmp_path / "pair.png"


@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_each_animal_is_written_and_drawn_with_its_own_body_plan(photo, name):
    [record] = spac.read_dataset(predict(photo, photo.with_name(name))).records
    found, drawn = record.keypoints, drawn_keypoints(record.keypoints)
    assert "left_wrist" not in names(found, 0) and "left_front_paw" not in names(found, 1)
    assert [names(drawn, 0), names(drawn, 1)] == [set(AP10K.keys), set(OPENMONKEY.keys)]
    assert found.in_view[:, 2].tolist() == [0.25, 0.25] and found.scores[:, 2].tolist() == [0.8, 0.8]


def test_keypoints_that_are_asked_for_are_all_written(photo):
    [record] = spac.read_dataset(predict(photo, photo.with_name("a.json"), keypoints="full")).records
    assert record.keypoints.labelled.all()


def test_deeplabcut_s_likelihood_is_low_for_a_point_out_of_view(photo):
    rows = list(csv.reader(predict(photo, photo.with_name("a.csv"), format="deeplabcut").read_text().splitlines()))
    likelihoods = {
        part: float(value) for _, _, part, kind, value in zip(*rows, strict=True) if kind == "likelihood" and value
    }
    assert (likelihoods["nose"], likelihoods["neck"]) == (0.2, 0.8)


def test_a_track_keeps_one_body_plan_and_its_report_follows_it(tmp_path):
    frames = [picture((40, 20, 40, 38 if number == 5 else 44)) for number in range(12)]
    out = predict(
        write_video(tmp_path / "a.mp4", frames), tmp_path / "a.csv", detect_every=1, report=tmp_path / "report"
    )
    found = [record.keypoints for record in spac.read_dataset(out).records]
    assert len(found) == 12 and all("left_wrist" in names(one, 0) and one.in_view[0, 2] == 0.25 for one in found)
    assert "left_ankle" in (tmp_path / "report/gait.csv").read_text()
    assert "angle_left_shoulder-left_elbow-left_wrist" in next(tmp_path.rglob("track-1.csv")).read_text()
