import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from spac.core.dataset import Record
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.formats import read_dataset, write_predictions
from tests.formats.labelled import NAMES, coco, save_json

SKELETON = Skeleton.from_names(NAMES)
FILES = {"coco": "out.json", "csv": "out.csv", "deeplabcut": "out.csv"}


def guesses(xs, skeleton=SKELETON):
    ones = np.ones((len(xs), 3), np.float32)
    xy = np.dstack([ones * np.reshape(xs, (-1, 1)), ones * 20.1]).astype(np.float32)
    return Keypoints(
        skeleton, xy, (ones * 2).astype(np.int8), np.tile([1.0, 2, 30, 40], (len(xs), 1)), ones * 0.7, ones[:, 0] / 2
    )


def frame(tmp_path, index, tracks):
    name, keypoints = f"clip.mp4/{index:06d}", guesses([10 * track for track in tracks])
    record = Record(index + 1, name, tmp_path / "clip.mp4", keypoints, ("zebra",) * len(tracks), tracks, (64, 48))
    return replace(record, track_ids=tracks, video="clip.mp4", frame=index, time=index / 4)


@pytest.mark.parametrize("format", FILES)
def test_tracks_and_scores_survive(tmp_path, format):
    tracks = [(1,), (), (1, 2), (2,), (2, 3)]
    out = tmp_path / FILES[format]
    write_predictions((frame(tmp_path, n, ids) for n, ids in enumerate(tracks)), SKELETON, format, out)
    records = read_dataset(out).records
    assert [record.track_ids or () for record in records] == tracks
    assert records[3].name == ("3" if format == "deeplabcut" else "clip.mp4/000003")
    assert records[3].keypoints.xy.tolist() == [[[20, 20.1]] * 3]
    assert records[3].keypoints.scores.tolist() == [[0.7] * 3]
    assert format != "coco" or len(COCO(out).anns) == 6


@pytest.mark.parametrize("format", ["coco", "csv"])
def test_video_frame_time_and_box_score_survive(tmp_path, format):
    write_predictions([frame(tmp_path, 0, ()), frame(tmp_path, 6, (1,))], SKELETON, format, tmp_path / FILES[format])
    records = read_dataset(tmp_path / FILES[format]).records
    assert [(one.video, one.frame, one.time) for one in records] == [("clip.mp4", 0, 0), ("clip.mp4", 6, 1.5)]
    assert records[1].keypoints.box_scores.tolist() == [0.5]


@pytest.mark.parametrize(("format", "name"), [("deeplabcut", "out.csv"), ("sleap", "out.slp")])
@pytest.mark.parametrize("tracks", [(1,), (1, 2)])
def test_movement_and_sleap_io_open_a_video_s_file(tmp_path, format, name, tracks):
    sleap_io, load_poses = pytest.importorskip("sleap_io"), pytest.importorskip("movement.io.load_poses")
    write_predictions([frame(tmp_path, n, tracks) for n in (0, 1, 3)], SKELETON, format, out := tmp_path / name)
    poses = (load_poses.from_sleap_file if format == "sleap" else load_poses.from_dlc_file)(out, fps=4)
    assert poses.position.shape == (4, 2, 3, len(tracks)) and poses.position.sel(time=0.5).isnull().all()
    assert poses.position.sel(time=0.75, space="x").values.tolist() == [[10 * track for track in tracks]] * 3
    assert poses.confidence.sel(time=0).values == pytest.approx(0.7)
    if format == "sleap":
        labels = sleap_io.load_file(out)
        assert (labels.video.filename, labels[-1].frame_idx) == (str(tmp_path / "clip.mp4"), 3)
        assert [one.track.name for one in labels[-1].predicted_instances] == list(map(str, tracks))
        assert labels.skeleton.node_names == list(NAMES)


def test_photos_survive_in_sleap(tmp_path):
    pytest.importorskip("sleap_io")
    sizes = {"a.jpg": (64, 48), "b.jpg": (32, 32), "c.jpg": (64, 48)}
    records = [Record(name, name, tmp_path / name, guesses([9]), ("cow",), (1,), size) for name, size in sizes.items()]
    write_predictions(records, SKELETON, "sleap", tmp_path / "out.slp")
    assert sorted(one.image.name for one in read_dataset(tmp_path / "out.slp").records) == list(sizes)


def test_deeplabcut_s_header_holds_the_stated_animals(tmp_path):
    pandas = pytest.importorskip("pandas")
    for tracks, header in ((1, [0, 1, 2]), (2, [0, 1, 2, 3])):
        write_predictions([frame(tmp_path, 1, (1,))], SKELETON, "deeplabcut", tmp_path / "out.csv", tracks=tracks)
        table = pandas.read_csv(tmp_path / "out.csv", header=header, index_col=0)
        assert (table.index.tolist(), table.shape[1]) == ([0, 1], 9 * tracks)


def test_cocos_scorer_takes_the_file_with_the_labels_ids(tmp_path):
    labels = save_json(
        tmp_path / "labels.json",
        coco(["a.jpg", "b.jpg"], points=[9, 20.1, 2] * 3, area=900, iscrowd=0, num_keypoints=3) | {"info": {}},
    )
    records = (replace(record, keypoints=guesses([9])) for record in read_dataset(labels).records)
    write_predictions(records, SKELETON, "coco", tmp_path / "out.json")
    predicted, truth = COCO(tmp_path / "out.json"), COCO(labels)
    assert (list(predicted.imgs), list(predicted.anns), list(predicted.cats)) == ([10, 11], [100, 101], [7])
    for results in (predicted, truth.loadRes(COCO(tmp_path / "out.json").dataset["annotations"])):
        scorer = COCOeval(truth, results, "keypoints")
        scorer.params.kpt_oks_sigmas = np.array(SKELETON.sigmas)
        scorer.evaluate(), scorer.accumulate(), scorer.summarize()
        assert scorer.stats[0] == pytest.approx(1)


def test_a_bare_list_of_coco_results_is_read(tmp_path):
    results = save_json(tmp_path / "results.json", [{"image_id": 10, "keypoints": [1, 2, 0.5] * 3, "score": 0.5}])
    (record,) = read_dataset(results).records
    assert (record.id, record.keypoints.scores.tolist()) == (10, [[0.5] * 3])


@pytest.mark.parametrize("format", ["csv", "deeplabcut"])
def test_text_is_never_a_formula(tmp_path, format):
    skeleton = Skeleton.from_names(["=1+1", "@nose", "'-tail"])
    record = Record(
        "+1", "=SUM(A1).jpg", tmp_path, guesses([-3, 4], skeleton), ("-x", "@y"), (1, 2), track_ids=("=a", "b")
    )
    write_predictions([record], skeleton, format, tmp_path / "out.csv")
    cells = {cell for row in csv.reader((tmp_path / "out.csv").read_text().splitlines()) for cell in row}
    assert {cell for cell in cells if cell.startswith(("=", "+", "-", "@"))} == {"-3.0"}
    back = read_dataset(tmp_path / "out.csv")
    assert (back.skeleton.names, back.records[0].name, back.records[0].track_ids) == (
        skeleton.names,
        record.name,
        ("=a", "b"),
    )


def test_a_failed_run_keeps_the_earlier_file(tmp_path):
    def failing():
        yield frame(tmp_path, 0, (1,))
        raise KeyboardInterrupt

    write_predictions([], SKELETON, "coco", tmp_path / "out.json")
    with pytest.raises(KeyboardInterrupt):
        write_predictions(failing(), SKELETON, "coco", tmp_path / "out.json")
    assert [json.loads(path.read_text())["images"] for path in tmp_path.iterdir()] == [[]]


@pytest.mark.parametrize("format", ["csv", "deeplabcut"])
def test_no_separator_makes_a_formula_of_a_name(tmp_path, format):
    name = "a;=1+1;\t@b;'-c.jpg"
    write_predictions([Record(1, name, tmp_path, guesses([3]), (name,), (1,))], SKELETON, format, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    for separator in ",;\t":
        rows = list(csv.reader(lines, delimiter=separator))
        assert ".jpg" in rows[-1][0] and not any(cell.startswith(("=", "@", "-")) for row in rows for cell in row)
    assert read_dataset(tmp_path / "out.csv").records[0].name == name


def test_results_that_score_only_the_animal_are_predictions(tmp_path):
    results = save_json(tmp_path / "results.json", [{"image_id": 10, "keypoints": [1, 2, 1] * 3, "score": 0.5}])
    assert read_dataset(results).records[0].keypoints.scores.tolist() == [[0.5] * 3]
