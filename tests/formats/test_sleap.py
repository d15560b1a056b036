import pickle
import sys

import cv2
import numpy as np
import pytest

from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.formats import read_dataset, write_dataset
from tests.formats.labelled import NAMES, coco, mentions, save_json, save_photo

sleap_io = pytest.importorskip("sleap_io")
XY = np.array([[20.5, 30.25], [30, 10], [np.nan, np.nan]])


def save_project(path, video, *, labelled=True, **options):
    skeleton = sleap_io.Skeleton(list(NAMES), edges=[("nose", "left_eye")])
    instances = [sleap_io.PredictedInstance.from_numpy(XY + 1, skeleton, point_scores=np.full(3, 0.5), score=0.5)]
    if labelled:
        instances.append(sleap_io.Instance.from_numpy(XY, skeleton, track=sleap_io.Track("ann")))
    sleap_io.save_slp(sleap_io.Labels([sleap_io.LabeledFrame(video, 1, instances)]), path, verbose=False, **options)
    return path


def photos(tmp_path):
    return sleap_io.load_video([str(save_photo(tmp_path / f"{seed}.png", seed=seed)) for seed in range(2)])


@pytest.mark.parametrize("embed", [False, "user"])
def test_labels_and_their_frames_are_read(tmp_path, embed):
    dataset = read_dataset(save_project(tmp_path / "labels.slp", photos(tmp_path), embed=embed))
    (record,) = pickle.loads(pickle.dumps(dataset.records))
    np.testing.assert_array_equal(record.keypoints.xy, [XY])
    np.testing.assert_array_equal(record.load().image, read_image(tmp_path / "1.png"))
    assert (record.track_ids, dataset.skeleton.edges) == (("ann",), ((0, 1),))
    assert mentions(dataset.notes, "Predicted animals left out", ": 1 ")


def test_a_moved_video_is_found_and_its_frames_convert(tmp_path):
    (tmp_path / "old").mkdir()
    video = cv2.VideoWriter(str(tmp_path / "old/clip.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 5, (64, 48))
    for level in (0, 120, 240):
        video.write(np.full((48, 64, 3), level, np.uint8))
    video.release()
    save_project(tmp_path / "old/labels.slp", sleap_io.load_video(str(tmp_path / "old/clip.avi")))
    write_dataset(read_dataset((tmp_path / "old").rename(tmp_path / "new")), "yolo", tmp_path / "out")
    assert abs(read_image(tmp_path / "out/train/images/clip.avi_000001.png").mean() - 120) < 5


def test_predictions_alone_keep_their_scores(tmp_path):
    dataset = read_dataset(save_project(tmp_path / "labels.slp", photos(tmp_path), labelled=False))
    assert dataset.records[0].keypoints.scores[0, 0] == 0.5


def test_a_damaged_file_and_a_missing_extra_are_explained(tmp_path, monkeypatch):
    (tmp_path / "bad.slp").write_text("hello")
    with pytest.raises(SpacError, match="not a SLEAP file"):
        read_dataset(tmp_path / "bad.slp")
    monkeypatch.setitem(sys.modules, "sleap_io", None)
    with pytest.raises(SpacError, match="pip install sleap-io"):
        read_dataset(tmp_path / "bad.slp")


def test_our_package_opens_with_its_pictures_wherever_it_is_moved(tmp_path):
    content = coco(["a.jpg", "b.png", "wide.jpg"])
    content["images"][2]["width"] = 80
    content["annotations"][1]["keypoint_scores"] = [0.9, 0.8, 0]
    photos = [save_photo(tmp_path / one["file_name"], (one["width"], 48), one["id"]) for one in content["images"]]
    write_dataset(read_dataset(save_json(tmp_path / "labels.json", content)), "sleap", tmp_path / "out")
    package = (tmp_path / "out/labels.pkg.slp").rename(tmp_path / "moved.pkg.slp")
    assert str(tmp_path).encode() not in package.read_bytes()
    labels = sleap_io.load_slp(package)
    assert [(len(frame.user_instances), len(frame.predicted_instances)) for frame in labels] == [(1, 0), (0, 1), (1, 0)]
    np.testing.assert_array_equal(labels[0][0].numpy(), XY)
    assert len({str(record.image) for record in read_dataset(package).records}) == 2
    for frame, photo in zip(labels, photos, strict=True):
        np.testing.assert_allclose(frame.image.astype(int), read_image(photo), atol=2)
