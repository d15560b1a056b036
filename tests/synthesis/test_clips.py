import csv

import numpy as np
import pytest

import spac
from spac.cli import main
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.evaluation.video_frames import with_video_frames
from spac.formats import read_dataset
from spac.inference.video import read_frames

OPTIONS = {"count": 1, "clip": 1.2, "frame_rate": 10, "size": "128x96", "herd": 2, "camera": "drone", "workers": 1}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return spac.generate("sheep", out=tmp_path_factory.mktemp("clips"), **OPTIONS)


def test_labelled_paws_stand_still_during_their_footfalls(clips):
    labels = read_dataset(clips)
    assert [(record.time, record.track_ids) for record in labels.records] == [(n / 10, (1, 2)) for n in range(12)]
    times, xy = np.arange(12) / 10, np.array([record.keypoints.xy for record in labels.records])
    strides = list(csv.DictReader((clips / "sheep-0000.csv").read_text().splitlines()))
    assert len({(stride["track_id"], stride["foot"]) for stride in strides}) == 8
    for stride in strides:
        path = xy[:, int(stride["track_id"]) - 1, labels.skeleton.names.index(stride["foot"])]
        planted = path[(times >= float(stride["touchdown"])) & (times <= float(stride["liftoff"]))]
        assert (abs(planted - planted[:1]) < 0.05).all() and np.ptp(path, axis=0).max() > 2


def test_evaluation_finds_each_frame_in_the_video(clips):
    frames, records = list(read_frames(clips / "sheep-0000.mp4")), with_video_frames(read_dataset(clips)).records
    for number in (0, 5, 11):
        errors = [abs(read_image(records[number].image) - frame.astype(int)).mean() for frame in frames]
        assert np.argmin(errors) == number
    assert spac.evaluate(clips, predictions=clips / "sheep-0000.json").pck == 100


def test_a_rerun_keeps_whole_clips_and_refuses_other_settings(clips):
    written = (clips / "sheep-0000.mp4").stat().st_mtime_ns
    spac.generate("sheep", out=clips, **OPTIONS)
    assert (clips / "sheep-0000.mp4").stat().st_mtime_ns == written
    with pytest.raises(SpacError, match=r"other settings \(clip\)"):
        spac.generate("sheep", out=clips, **OPTIONS | {"clip": 2})
    with pytest.raises(SpacError, match="something else"):
        spac.generate("sheep", out=clips, count=1)


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ("--clip 0", "--clip"),
        ("--clip nan", "--clip"),
        ("--clip 1 --frame-rate 0", "--frame-rate"),
        ("--frame-rate 25", "--clip"),
        ("--clip 1 --size 65", "even"),
        ("--clip 1 --behaviour lying", "trotting"),
        ("--clip 1 --style harmonize", "--style"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(tmp_path, capsys, mistake, named):
    assert main([*f"generate --species sheep --count 1 {mistake}".split(), "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line and not (tmp_path / "out").exists()
