import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import spac
from spac.core.errors import SpacError
from spac.core.images import read_image, save_image
from spac.core.outputs import locked
from spac.formats import read_dataset, write_dataset, write_predictions
from spac.inference.detector import whole_frames
from spac.inference.video import read_frames, seek_frame
from spac.labelling.imports import holds_labels
from spac.labelling.picker import most_typical
from tests import blobs
from tests.blobs import picture, write_video
from tests.tiny_models import dots


def pick(media, out, model, **options):
    return spac.pick(media, out=out, model=model, **{"detector": whole_frames} | options)


def content(project):
    return json.loads((project / "labels.json").read_text())


def accept_by_hand(project):
    labels = content(project)
    for annotation in labels["annotations"]:
        del annotation["keypoint_scores"], annotation["score"]
    (project / "labels.json").write_text(json.dumps(labels))
    return labels


def test_picks_are_proposals_and_a_second_run_adds_others(tmp_path, model):
    dots(tmp_path / "photos", 8)
    first = pick(tmp_path / "photos", tmp_path / "project", model, count=3, species="dot")
    dataset = read_dataset(tmp_path / "project")
    assert (len(first.added), first.waiting, dataset.predicted_animals) == (3, 3, 3)
    for record in dataset.records:
        [expected] = model.predict([read_image(record.image)], [record.keypoints.boxes])
        assert record.keypoints.xy == pytest.approx(expected.xy.clip(0, 96), abs=0.2)

    labels = accept_by_hand(tmp_path / "project")
    second = pick(tmp_path / "photos", tmp_path / "project", model, count=3)
    after = content(tmp_path / "project")
    assert (second.accepted, second.waiting) == (3, 3)
    assert after["annotations"][:3] == labels["annotations"]
    assert len({image["source"] for image in after["images"]}) == 6
    assert [category["name"] for category in after["categories"]] == ["dot"]


def test_copies_empty_pictures_and_damaged_files_are_not_picked(tmp_path, model, caplog):
    photos = tmp_path / "photos"
    for record in dots(photos, 2).records:
        shutil.copy(record.image, photos / f"copy-{record.name}")
        Image.open(record.image).resize((192, 192)).save(photos / f"large-{record.name}.jpg", quality=70)
    save_image(picture(), photos / "empty.png")
    (photos / "damaged.jpg").write_bytes(b"no picture")

    def detector(images):
        return [boxes[: int(image.any())] for image, boxes in zip(images, whole_frames(images), strict=True)]

    assert len(pick(photos, photos / "project", model, detector=detector).added) == 2
    assert "damaged.jpg" in caplog.text and "Only 2 of 10" in caplog.text
    accept_by_hand(photos / "project")
    assert pick(photos, photos / "project", model, detector=detector).added == ()
    assert pick(photos, tmp_path / "other", model, detector=detector).waiting == 2  # not a copy of those labels


def test_the_detector_sees_few_of_many_frames(tmp_path, model):
    rng, seen = np.random.default_rng(0), []
    frames = [rng.integers(256, size=(4, 4, 3), dtype=np.uint8).repeat(16, 0).repeat(16, 1) for _ in range(300)]
    video = write_video(tmp_path / "clip.mp4", frames)
    pick(video, tmp_path / "project", model, count=2, detector=lambda images: seen.append(1) or whole_frames(images))
    assert len(seen) == 8
    decoded = list(read_frames(video))
    for record in read_dataset(tmp_path / "project").records:
        assert (record.video, record.time) == ("clip.mp4", pytest.approx(record.frame / 10))
        gaps = [abs(read_image(record.image).astype(int) - frame).mean() for frame in decoded]
        assert np.argmin(gaps) == record.frame


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.mts", "a.h264"])
def test_seeking_gives_the_frame_that_reading_does(tmp_path, name):
    video = write_video(tmp_path / name, [picture((n, 10, 20, 20)) for n in range(30)])
    decoded = list(read_frames(video))
    for number in (0, 7, 29):
        frame = seek_frame(video, number)
        assert frame.number == number and (frame.image == decoded[number]).all()
    assert seek_frame(video, 60) is None
    frame = seek_frame(video, 25, early=9)
    assert 16 <= frame.number <= 25 and (frame.image == decoded[frame.number]).all()


def test_each_kind_of_picture_is_chosen_before_any_kind_twice():
    kinds = np.array([0] * 12 + [1] * 5 + [2] * 3)
    features = np.eye(3)[kinds] + np.random.default_rng(0).normal(0, 0.02, (20, 3))
    assert sorted(kinds[most_typical(features, 0, 3)]) == [0, 1, 2]
    assert sorted(kinds[1:][most_typical(features, 1, 2)]) == [1, 2]


@pytest.mark.parametrize("format", ["coco", "deeplabcut", "yolo"])
def test_labels_are_copied_in_once_and_their_source_is_left_alone(tmp_path, model, format):
    truth = dots(tmp_path / "photos", 3)
    write_dataset(truth, format, source := tmp_path / "theirs")
    before = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    assert pick(source, tmp_path / "project", model).accepted == 3
    assert pick(source, tmp_path / "project", model).added == ()
    for ours, theirs in zip(read_dataset(tmp_path / "project").records, truth.records, strict=True):
        assert ours.keypoints.scores is None and ours.keypoints.xy == pytest.approx(theirs.keypoints.xy, abs=0.01)
    assert before == {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}


def test_predictions_stay_proposals_where_they_are(tmp_path, model):
    [record] = dots(tmp_path, 1).records
    record = replace(record, keypoints=replace(record.keypoints, scores=np.ones((1, 3))))
    write_predictions([record], record.keypoints.skeleton, "coco", tmp_path / "found.json")
    assert pick(tmp_path / "found.json", tmp_path / "project", model).waiting == 1
    assert (read_dataset(tmp_path / "project").records[0].keypoints.xy == record.keypoints.xy).all()


def test_refusals(tmp_path, model):
    photos = dots(tmp_path / "photos", 2)
    write_predictions(photos.records, photos.skeleton, "coco", tmp_path / "theirs" / "labels.json")
    pick(tmp_path / "photos", tmp_path / "project", model, count=1)
    for out, options, message in [
        ("photos", {}, "holds something else"),
        ("theirs", {}, "not a SPAC project"),
        ("project", {"skeleton": "ap10k"}, "other keypoints"),
        ("new", {"count": 0}, "--count"),
        ("new", {"detector": lambda images: [np.empty((0, 4))]}, "--whole-frame"),
    ]:
        with pytest.raises(SpacError, match=message):
            pick(tmp_path / "photos", tmp_path / out, model, **options)
    with locked(tmp_path / "project"), pytest.raises(SpacError, match="Another run"):
        pick(tmp_path / "photos", tmp_path / "project", model)
    assert [path.name for path in (tmp_path / "theirs").iterdir()] == ["labels.json"]


def test_a_video_with_labels_beside_it_is_footage(tmp_path):
    (tmp_path / "clips").mkdir()
    video = blobs.write_video(tmp_path / "clips/a.mp4", [blobs.picture((9, 9, 30, 30))] * 12)
    spac.predict(video, out=tmp_path / "k.json", model=blobs.BlobModel(), detector=blobs.find_blobs)
    labels = json.loads((tmp_path / "k.json").read_text())
    for animal in labels["annotations"]:
        del animal["keypoint_scores"], animal["score"]
    (tmp_path / "clips/a.json").write_text(json.dumps(labels))
    assert spac.read_dataset(video.parent).without_predictions().records
    assert not holds_labels(video.parent)
