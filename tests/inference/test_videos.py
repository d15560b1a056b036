import tracemalloc

import numpy as np
import pytest

import spac
from spac.formats import read_dataset
from spac.inference.tracker import MEMORY, Tracker, follow
from spac.inference.video import read_frames, read_video_header
from tests.blobs import BlobModel, find_blobs, picture, write_video


def passing(frames=21):
    """Two animals that pass each other, and swap their order from the top."""
    return (picture((6 * n, 4 + n, 24, 16), (130 - 6 * n, 70 - n, 24, 16)) for n in range(frames))


def predict(video, **options):
    result = spac.predict(video, out=video.with_suffix(".json"), model=BlobModel(), detector=find_blobs, **options)
    return result, read_dataset(result.out).records


@pytest.mark.parametrize("detect_every", [1, 3])
def test_each_animal_keeps_its_number_and_its_path(tmp_path, detect_every):
    _, records = predict(write_video(tmp_path / "clip.mp4", passing()), detect_every=detect_every)
    assert [one.name for one in records] == [f"clip.mp4/{n:06d}" for n in range(21)]
    assert {one.track_ids for one in records} == {(1, 2)}
    assert [one.keypoints.boxes[0, 0] for one in records] == pytest.approx(range(0, 126, 6), abs=0.1)


def test_skipped_frames_keep_their_numbers_and_the_overlay_its_pace(tmp_path):
    _, records = predict(write_video(tmp_path / "a.mov", passing()), every=2, max_frames=4, overlays=tmp_path / "drawn")
    assert [one.name[-1] for one in records] == list("0246")
    header = read_video_header(tmp_path / "drawn/a.mp4")
    assert (header.frames, header.rate) == (4, 5)
    assert np.ptp(next(read_frames(tmp_path / "drawn/a.mp4")), axis=-1).max() > 100


@pytest.mark.parametrize("name", ["cut.avi", "cut.mkv"])
def test_a_cut_video_is_named_and_keeps_its_first_frames(tmp_path, name):
    video = write_video(tmp_path / name, passing(), codec="mjpeg")
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    result, records = predict(video)
    assert result.statuses[0].status == "unreadable"
    assert 5 < len(records) == result.statuses[0].pictures < 21


def test_memory_is_flat_in_the_length(tmp_path):
    peaks = []
    for length in (40, 40, 240):
        video = write_video(tmp_path / f"{length}.mp4", [picture((9, 9, 30, 30))] * length)
        tracemalloc.start()
        spac.predict(video, out=tmp_path / "a.json", model=BlobModel(), detector=find_blobs)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_animals_that_cross_and_hide_each_other_keep_their_numbers():
    tracker = Tracker()
    for frame in range(21):
        boxes = np.array([[10.0 * frame, 0, 40, 30], [200 - 10 * frame, 2, 40, 30]])
        found = tracker.update(boxes[:1] if 8 < frame < 12 else boxes[:: -1 if frame % 2 else 1], frame)
    assert {number: box[0] for number, box in found.items()} == {1: 200, 2: 0}


def test_a_newcomer_or_a_long_absence_gets_a_new_number():
    tracker, here, nobody = Tracker(), np.array([[0.0, 0, 9, 9]]), np.empty((0, 4))
    visits = [(here, 0), (here + np.array([99, 0, 0, 0]), 1), (here, 9), (nobody, 9 + MEMORY), (here, 10 + MEMORY)]
    assert [list(tracker.update(*visit)) for visit in visits] == [[1], [2], [1], [], [3]]


def test_the_detector_sees_only_key_frames():
    seen = []
    frames = list(follow(passing(12), lambda images: seen.append(len(images)) or find_blobs(images), 5))
    assert (len(frames), seen) == (12, [1] * 4)
