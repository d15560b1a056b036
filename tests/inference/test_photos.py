import csv
import json

import numpy as np
import pytest

import spac
from spac.core.images import read_image, save_image
from spac.formats import read_dataset
from spac.inference import Predictor
from spac.inference.sightings import Sighting, believable
from tests.blobs import BlobModel, find_blobs, picture, points_in, write_labels

HERD = {"north/1.png": [(10, 10, 40, 30), (90, 20, 50, 60)], "south/1.png": [(30, 30, 60, 50)], "south/2.png": []}


@pytest.fixture
def labels(tmp_path):
    return write_labels(tmp_path / "photos", HERD)


def predict(inputs, out, model=None, **options):
    return spac.predict(inputs, out=out, model=model or BlobModel(), detector=find_blobs, **options)


def boxes_in(out):
    return {one.name: [tuple(box) for box in one.keypoints.boxes] for one in read_dataset(out).records}


@pytest.mark.parametrize(("name", "format"), [("a.json", None), ("a.csv", None), ("a.csv", "deeplabcut")])
def test_detected_animals_score_against_their_labels(labels, tmp_path, name, format):
    predict(labels.parent, tmp_path / name, format=format)
    assert spac.evaluate(labels, predictions=tmp_path / name).pck == 100


def test_files_are_batched_named_apart_and_read_once(labels, tmp_path):
    model, folder = BlobModel(), labels.parent
    predict([folder / "north", folder / "south", folder / "south/1.png"], tmp_path / "a.json", model, fast=True)
    assert boxes_in(tmp_path / "a.json") == HERD
    assert model.calls == [(3, False)]


def test_each_input_has_a_status_and_bad_ones_stop_nothing(labels, tmp_path, caplog):
    for name in ("=broken.jpg", "clip.mp4"):
        (labels.parent / name).write_text("not what it seems")
    result = predict([labels.parent, labels.parent / "gone.jpg"], tmp_path / "a.json")
    rows = csv.DictReader(result.status_file.read_text().splitlines())
    assert [(row["input"], row["status"], row["animals"]) for row in rows] == [
        ("'=broken.jpg", "unreadable", "0"),
        ("clip.mp4", "unreadable", "0"),
        ("north/1.png", "animals found", "2"),
        ("south/1.png", "animals found", "1"),
        ("south/2.png", "none found", "0"),
        ("gone.jpg", "unreadable", "0"),
    ]
    assert "=broken.jpg" in caplog.text
    assert boxes_in(result.out) == HERD


def test_nothing_is_written_when_nothing_can_be_read(tmp_path):
    with pytest.raises(spac.SpacError, match="No input could be read"):
        predict(tmp_path / "gone.jpg", tmp_path / "a.json")
    assert not list(tmp_path.iterdir())


def test_a_label_file_gives_ids_and_boxes_but_never_keypoints(labels, tmp_path):
    content = json.loads(labels.read_text())
    for animal in content["annotations"]:
        animal["keypoints"], animal["bbox"] = [1, 1, 2] * 4, [0, 0, 100, 80]
    labels.write_text(json.dumps(content))
    written = json.loads(predict(labels, tmp_path / "a.json").out.read_text())
    assert [(one["image_id"], one["id"]) for one in written["annotations"]] == [(11, 1100), (11, 1101), (12, 1200)]
    assert all(one["keypoints"][:2] == [50, 40] for one in written["annotations"])
    assert boxes_in(predict(labels, tmp_path / "a.json", detect=True).out) == HERD


def test_whole_frames_need_no_detector(labels, tmp_path):
    out = spac.predict(labels.parent / "south/2.png", out=tmp_path / "a.json", model=BlobModel(), whole_frame=True).out
    assert boxes_in(out) == {"2.png": [(0, 0, 160, 96)]}


def test_overlays_clash_with_nothing_and_are_not_read_back(labels, tmp_path):
    save_image(picture(), labels.parent / "north/1.jpg")
    for _ in range(2):
        result = predict(labels.parent, tmp_path / "a.json", overlays=labels.parent / "drawn")
    assert len(result.statuses) == 4
    assert not read_image(labels.parent / "drawn/north/1.jpg").any()
    assert np.ptp(read_image(labels.parent / "drawn/north/1-2.jpg"), axis=-1).max() > 100
    with pytest.raises(spac.SpacError, match="already holds something else"):
        predict(labels.parent, tmp_path / "a.json", overlays=labels.parent)


def test_overlays_stay_in_their_folder(tmp_path):
    labels = write_labels(tmp_path / "labels", {"../up.jpg": [(9, 9, 30, 30)]})
    before = (tmp_path / "up.jpg").read_bytes()
    predict(labels, tmp_path / "a.json", overlays=tmp_path / "drawn")
    assert (tmp_path / "up.jpg").read_bytes() == before
    assert (tmp_path / "drawn/up.jpg").is_file()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"animals": 0}, "from 1 to"),
        ({"out": "a.xlsx"}, "End --out in"),
        ({"every": 0}, "1 or more"),
        ({"split": "test"}, "apply to a label file"),
    ],
)
def test_mistakes_get_one_line(labels, tmp_path, options, message):
    with pytest.raises(spac.SpacError, match=message):
        predict(labels.parent, **{"out": tmp_path / "a.json", **options})


def test_the_predictor_works_in_memory():
    one, none = Predictor(BlobModel(), find_blobs).predict([picture((10, 20, 40, 40)), picture()])
    assert (one.xy[0, 0].tolist(), len(none)) == ([30, 40], 0)


def test_keypoints_can_be_narrowed_and_reordered(labels, tmp_path):
    whole = read_dataset(predict(labels, tmp_path / "all.json").out)
    names = whole.skeleton.names[:1:-1]
    (tmp_path / "two.json").write_text(json.dumps({"keypoints": names}))
    narrowed = read_dataset(predict(labels, tmp_path / "a.json", keypoints=tmp_path / "two.json").out)
    assert narrowed.skeleton.names == names
    assert np.array_equal(narrowed.records[0].keypoints.xy, whole.records[0].keypoints.xy[:, :1:-1])
    with pytest.raises(spac.SpacError, match="no keypoint named"):
        predict(labels, tmp_path / "b.json", keypoints="ap10k")


def sighting(box, pose_score, box_score=0.95, points_of=None):
    peaks = np.dstack([points_in(points_of or box).xy[0, :, None], np.full((4, 1), pose_score)])
    return Sighting(np.array(box, float), peaks, np.full(4, 2), np.empty(0), box_score)


@pytest.mark.parametrize(
    ("other", "kept"),
    [
        pytest.param(sighting((300, 0, 50, 50), 0.3), False, id="a bush"),
        pytest.param(sighting((300, 0, 50, 50), 0.4, 0.99), True, id="an animal that is curled up"),
        pytest.param(sighting((0, 60, 30, 30), 0.6), False, id="a tail"),
        pytest.param(sighting((0, 0, 120, 100), 0.8, points_of=(0, 0, 200, 100)), False, id="the front half"),
        pytest.param(sighting((20, 40, 70, 60), 0.85), True, id="a foal"),
    ],
)
def test_which_boxes_are_believed_beside_an_animal(other, kept):
    animal = sighting((0, 0, 200, 100), 0.95)
    assert believable([other, animal], 0.3) == [other, animal][not kept :]
    assert believable([other, animal], 0) == [other, animal]


def test_the_stated_number_of_animals_is_kept(labels, tmp_path):
    found = boxes_in(predict(labels.parent, tmp_path / "a.json", animals=1).out)
    assert list(map(len, found.values())) == [1, 1, 0]


def test_a_picture_of_another_size_than_its_labels_state_is_named(labels, tmp_path):
    save_image(picture(size=(80, 48)), labels.parent / "south/1.png")
    status = predict(labels, tmp_path / "a.json").statuses[1]
    assert status.status == "unreadable" and "160x96" in status.problem


def test_linked_folders_are_searched(labels, tmp_path):
    (tmp_path / "all").mkdir()
    (tmp_path / "all/linked").symlink_to(labels.parent / "north")
    assert list(boxes_in(predict(tmp_path / "all", tmp_path / "a.json").out)) == ["linked/1.png"]


def test_photos_that_a_yolo_project_does_not_list_are_named(labels, tmp_path, caplog):
    spac.convert(labels, to="yolo", out=tmp_path / "yolo")
    save_image(picture(), tmp_path / "yolo/new/fresh.png")
    predict(tmp_path / "yolo", tmp_path / "a.json")
    assert "not predicted: 1" in caplog.text and "fresh.png" in caplog.text
