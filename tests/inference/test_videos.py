import json
import tracemalloc

import numpy as np
import pytest

import spac
from spac.core.keypoints import HIDDEN, VISIBLE
from spac.formats import read_dataset
from spac.inference.prediction import FORMAT_SUFFIXES
from spac.inference.video import read_timed_frames
from tests.blobs import BlobModel, SeeingModel, find_blobs, picture, write_video

RED, YELLOW = (255, 0, 0), (255, 255, 0)


def passing(frames=21):
    """Two animals that pass each other, and swap their order from the top."""
    return (picture((6 * n, 4 + n, 24, 16), (130 - 6 * n, 70 - n, 24, 16)) for n in range(frames))


def coloured(*animals):
    """(colour, left) pairs, the nearest last. Those that overlap look like one to the detector."""
    image = picture()
    for colour, left in animals:
        image[32:56, max(left, 0) : max(left + 30, 0)] = colour
    return image


def predict(video, model=None, detector=find_blobs, **options):
    out = video.with_suffix(".json")
    result = spac.predict(video, out=out, model=model or SeeingModel(), detector=detector, **options)
    return result, read_dataset(result.out).records


def noses(records, track=1):
    """Each frame's x, where the track has one."""
    return {
        one.frame: one.keypoints.xy[one.track_ids.index(track), 0, 0]
        for one in records
        if track in (one.track_ids or ())
    }


@pytest.mark.parametrize(
    ("model", "options"),
    [(BlobModel, {}), (SeeingModel, {}), (SeeingModel, {"detect_every": 3}), (SeeingModel, {"raw": True})],
)
def test_each_animal_keeps_its_number_and_its_path(tmp_path, model, options):
    _, records = predict(write_video(tmp_path / "clip.mp4", passing()), model(), **options)
    assert [(one.name, one.video, one.frame, one.time) for one in records] == [
        (f"clip.mp4/{n:06d}", "clip.mp4", n, n / 10) for n in range(21)
    ]
    assert {one.track_ids for one in records} == {(1, 2)}
    assert list(noses(records).values()) == pytest.approx(range(12, 138, 6), abs=1.1)


@pytest.mark.parametrize("fast", [False, True])
def test_the_detector_looks_twice_a_second_and_misses_no_short_visit(tmp_path, fast):
    looks, model = [], SeeingModel()
    frames = [coloured((RED, 4 * n - 40)) if 18 <= n < 39 else picture() for n in range(61)]
    video = write_video(tmp_path / "a.mp4", frames, rate=30)
    _, records = predict(video, model, lambda images: looks.append(1) or find_blobs(images), fast=fast)
    last = 36 if fast else 38
    assert noses(records) == pytest.approx({n: 4 * n - 25 for n in range(18, last + 1)}, abs=1.1)
    assert len(looks) == 4 and len(model.calls) < (15 if fast else 28)
    assert not any(flip_test for _, flip_test in model.calls)


@pytest.mark.parametrize(("options", "expected"), [({}, 1), ({"detect_every": 5}, 9)])
def test_an_empty_scene_is_not_searched_again_until_it_changes(tmp_path, options, expected):
    looks, noise = [], np.random.default_rng(0).integers(4, size=(41, 96, 160, 3), dtype=np.uint8)
    predict(write_video(tmp_path / "a.mp4", noise), detector=lambda all: looks.append(1) or find_blobs(all), **options)
    assert len(looks) == expected


def test_an_animal_that_the_detector_loses_is_still_followed(tmp_path):
    answers = iter([find_blobs])
    video = write_video(tmp_path / "a.mp4", (coloured((RED, 5 * n)) for n in range(20)))
    _, records = predict(video, detector=lambda images: next(answers, lambda _: [np.empty((0, 4))])(images))
    assert noses(records) == pytest.approx({n: 5 * n + 15 for n in range(20)}, abs=1.1)


def test_a_short_gap_is_bridged_and_flagged_and_a_long_one_is_not(tmp_path):
    frames = (picture() if n in (12, 13) or 25 <= n < 40 else coloured((RED, 2 * n)) for n in range(61))
    video = write_video(tmp_path / "a.mp4", frames, rate=30)
    _, records = predict(video)
    assert noses(records) == pytest.approx({n: 2 * n + 15 for n in range(61) if not 25 <= n < 40}, abs=1.1)
    assert [one.keypoints.scores.max() for one in records[11:15]] == [0.9, 0, 0, 0.9]
    spac.predict(video, out=tmp_path / "a.csv", model=SeeingModel(), detector=find_blobs)
    flags = [one.keypoints.visibility.max() for one in read_dataset(tmp_path / "a.csv").records[11:15]]
    assert flags == [VISIBLE, HIDDEN, HIDDEN, VISIBLE]
    assert 12 not in noses(predict(video, raw=True)[1])


@pytest.mark.parametrize("turn_back", [False, True])
def test_animals_that_meet_are_told_apart_by_their_looks(tmp_path, turn_back):
    steps = [min(n, 40 - n) if turn_back else n for n in range(41)]
    video = write_video(tmp_path / "a.mp4", (coloured((RED, 4 + 3 * n), (YELLOW, 124 - 3 * n)) for n in steps))
    _, records = predict(video, animals=2)
    assert [noses(records, track)[40] for track in (1, 2)] == pytest.approx(
        [19, 139] if turn_back else [139, 19], abs=2
    )


@pytest.mark.parametrize("model", [BlobModel, SeeingModel])
def test_a_flicker_is_no_track(tmp_path, model):
    frames = (picture((10, 40, 30, 30), *[(100, 4, 20, 20)] * (n in (0, 15, 16))) for n in range(30))
    _, records = predict(write_video(tmp_path / "a.mp4", frames, rate=30), model())
    assert {one.track_ids for one in records} == {(1,)} and set(noses(records).values()) == {25}


def test_the_stated_animals_share_their_numbers_by_looks(tmp_path):
    visits = [RED, None, YELLOW, None, RED]
    frames = (coloured((colour, 20)) if colour else picture() for colour in visits for _ in range(5))
    video = write_video(tmp_path / "a.mp4", frames, rate=2)
    tracks = [[one.track_ids[0] for one in predict(video, animals=animals)[1][::10]] for animals in (None, 2, 1)]
    assert tracks == [[1, 2, 3], [1, 2, 1], [1, 1, 1]]


def test_skipped_frames_keep_their_numbers_and_the_overlay_their_times(tmp_path):
    video = write_video(tmp_path / "a.mov", passing(8), ticks=[0, 1, 2, 3, 6, 9, 12, 15])
    _, records = predict(video, every=2, max_frames=4, overlays=tmp_path / "drawn")
    drawn = list(read_timed_frames(tmp_path / "drawn/a.mp4"))
    assert [one.frame for one in records] == [0, 2, 4, 6]
    assert [one.time for one in records] == pytest.approx([one.time for one in drawn]) == [0, 0.2, 0.6, 1.2]
    assert np.ptp(drawn[0].image, axis=-1).max() > 100
    assert [one.time for one in predict(video, frame_rate=500)[1][:2]] == [0, 0.002]


def test_deeplabcut_gets_a_file_for_each_video(tmp_path):
    for name in ("a.mp4", "a.mov", "b/a.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_video(tmp_path / name, passing(3))
    result = spac.predict(tmp_path, out=tmp_path / "k.csv", format="deeplabcut", model=BlobModel(), detector=find_blobs)
    assert [path.name for path in result.files] == ["k-a.csv", "k-a-2.csv", "k-b-a.csv"]
    assert [[one.name for one in read_dataset(path).records] for path in result.files] == [["0", "1", "2"]] * 3


@pytest.mark.parametrize("format", ["coco", "csv", "deeplabcut", "sleap"])
@pytest.mark.parametrize("name", ["clip.mp4/{:06d}", "clip.mp4/{:06d}.png", "labeled-data/clip/img{:03d}.png"])
def test_labels_made_on_the_video_meet_its_frames(tmp_path, format, name):
    if format == "sleap":
        pytest.importorskip("sleap_io")
    video = write_video(tmp_path / "clip.mp4", passing(6))
    labels = json.loads(predict(video)[0].out.read_text())
    labels["images"] = [{"id": 90 - n, "file_name": name.format(n)} for n in (2, 5)]
    labels["annotations"] = [
        {
            "image_id": 91 - one["image_id"],
            "category_id": 1,
            "bbox": one["bbox"],
            "keypoints": np.ceil(one["keypoints"]).tolist(),
        }
        for one in labels["annotations"]
        if one["image_id"] in (3, 6)
    ]
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    out = tmp_path / f"k{FORMAT_SUFFIXES[format]}"
    spac.predict(video, out=out, format=format, model=SeeingModel(), detector=find_blobs)
    assert spac.evaluate(tmp_path / "labels.json", predictions=out).pck == 100


@pytest.mark.parametrize("name", ["cut.avi", "cut.mkv"])
def test_a_cut_video_is_named_and_keeps_its_first_frames(tmp_path, name):
    video = write_video(tmp_path / name, passing(), codec="mjpeg")
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    for _ in range(2):
        result, records = predict(video)
        assert result.statuses[0].status == "unreadable"
        assert 5 < len(records) == result.statuses[0].pictures < 21


def test_memory_is_flat_in_the_length(tmp_path, monkeypatch):
    monkeypatch.setattr("spac.inference.pictures._FRAMES_AHEAD", 5)
    monkeypatch.setattr("spac.inference.tracks._WINDOW", 20)
    monkeypatch.setattr("spac.inference.tracks._CONTEXT", 5)
    peaks = []
    for length in (2, 50, 250):
        video = write_video(tmp_path / f"{length}.mp4", [picture((9, 9, 30, 30))] * length)
        tracemalloc.start()
        spac.predict(video, out=tmp_path / f"{length}.json", model=BlobModel(), detector=find_blobs)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
    assert [one.frame for one in read_dataset(tmp_path / "250.json").records if one.species] == list(range(250))


def test_frames_pass_the_model_together_and_a_sudden_turn_is_still_followed(tmp_path):
    lefts, model, sizes = [5 * min(n, 38 - n) for n in range(38)], SeeingModel(), []
    inspect = model.inspect
    model.inspect = lambda images, *rest, **options: sizes.append(len(images)) or inspect(images, *rest, **options)
    _, records = predict(write_video(tmp_path / "a.mp4", [coloured((RED, x)) for x in lefts], rate=30), model)
    assert noses(records) == pytest.approx({n: left + 15 for n, left in enumerate(lefts)}, abs=1.1)
    assert max(sizes) == 4
