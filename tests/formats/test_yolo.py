import numpy as np
import pytest
import yaml

from spac.core.errors import SpacError
from spac.formats import read_dataset, read_skeleton, write_dataset
from tests.formats.labelled import coco, mentions, save_json, save_photo

LINE = "0 0.5 0.5 0.5 0.5 0.25 0.5 2 0.75 0.5 1\n"


def project(tmp_path, line=LINE, **config):
    save_photo(tmp_path / "images/train/a.jpg")
    (tmp_path / "labels/train").mkdir(parents=True)
    (tmp_path / "labels/train/a.txt").write_text(line)
    config = {"path": "/gone/zebras", "train": "images/train", "kpt_shape": [2, 3], "names": {0: "zebra"}} | config
    (tmp_path / "zebras.yaml").write_text(yaml.safe_dump(config))
    return tmp_path


def test_fractions_follow_each_pictures_size(tmp_path):
    folder = project(tmp_path, flip_idx=[1, 0])
    save_photo(folder / "images/train/b.png", (100, 200))
    (folder / "labels/train/b.txt").write_text(LINE)
    save_photo(folder / "images/train/empty.jpg")
    dataset = read_dataset(folder)
    first, second, empty = (record.keypoints for record in dataset.records)
    assert (first.xy.tolist(), second.xy.tolist()) == ([[[16, 24], [48, 24]]], [[[25, 100], [75, 100]]])
    assert (first.boxes.tolist(), first.visibility.tolist(), len(empty)) == ([[16, 12, 32, 24]], [[2, 1]], 0)
    assert dataset.skeleton.mirror_pairs == ((0, 1),)


def test_points_without_flags_and_lists_of_files(tmp_path):
    folder = project(tmp_path, "0 0.5 0.5 0.5 0.5 0.25 0.5 0 0", kpt_shape=[2, 2], train="train.txt")
    (folder / "train.txt").write_text("./images/train/a.jpg\n")
    assert read_dataset(folder).records[0].keypoints.visibility.tolist() == [[2, 0]]


def test_an_identity_flip_idx_yields_to_the_names(tmp_path):
    dataset = read_dataset(project(tmp_path, flip_idx=[0, 1], kpt_names={0: ["left_eye", "right_eye"]}))
    assert dataset.skeleton.mirror_order == [1, 0]
    assert mentions(dataset.notes, "flip_idx", "identity")


def test_faults_cost_only_their_own_line(tmp_path):
    folder = project(tmp_path, LINE.replace("0.75", "1.25") + "0 0.5 0.5\nzebra\n")
    (folder / "labels/train/lost.txt").write_text(LINE)
    dataset = read_dataset(folder)
    assert dataset.records[0].keypoints.xy.tolist() == [[[16, 24], [80, 24]]]
    assert mentions(dataset.notes, "Lines left out", ": 2 ") and mentions(dataset.notes, "Missing", "lost")


def test_a_project_with_no_pictures_is_refused(tmp_path):
    with pytest.raises(SpacError, match="missing"):
        read_dataset(project(tmp_path, train="elsewhere/images"))


def test_an_outside_point_does_not_cost_the_photo(tmp_path):
    save_photo(tmp_path / "a.jpg")
    content = coco(points=[20, 30, 2, 70, 10, 2, 10, 10, 1], bbox=[-5, 5, 80, 30])
    notes = write_dataset(read_dataset(save_json(tmp_path / "labels.json", content)), "yolo", tmp_path / "out")
    values = np.loadtxt(tmp_path / "out/train/labels/a.txt")
    np.testing.assert_allclose(values[[1, 3]], [0.5, 1])
    np.testing.assert_allclose(values[5:], [20 / 64, 30 / 48, 2, 0, 0, 0, 10 / 64, 10 / 48, 1])
    assert mentions(notes, "outside the frame", ": 1 ")
    config = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert (config["flip_idx"], config["kpt_oks_sigmas"]) == ([0, 2, 1], [0.026, 0.025, 0.025])


def test_sleap_io_reads_our_project(tmp_path):
    sleap_io = pytest.importorskip("sleap_io")
    save_photo(tmp_path / "a.jpg")
    write_dataset(read_dataset(save_json(tmp_path / "labels.json", coco())), "yolo", tmp_path / "out")
    np.testing.assert_allclose(sleap_io.load_ultralytics(str(tmp_path / "out"))[0][0].numpy()[0], [20.5, 30.25])


def test_the_real_roboflow_export_takes_names_from_another_label_file(shared):
    horses = shared / "photos/horse/train.json"
    dataset = read_dataset(shared / "label-files/yolo", skeleton=horses)
    assert (len(dataset), dataset.splits) == (12, ("train", "validation", "test"))
    assert dataset.skeleton == read_skeleton(horses)
    assert mentions(dataset.notes, "identity")


@pytest.mark.parametrize(
    ("ending", "flags", "scores", "tracks"),
    [
        ("0.9 0.75 0.5 0.02", [2, 0], [[0.9, 0.02]], None),
        ("0.9 0.75 0.5 0.6 0.8", [2, 2], [[0.9, 0.6]], None),
        ("1 0.75 0.5 1 1", [2, 2], [[1, 1]], None),
        ("0.9 0.75 0.5 0.6 0.8 3", [2, 2], [[0.9, 0.6]], (3,)),
        ("2 0.75 0.5 1 1", [2, 1], None, (1,)),
    ],
)
def test_saved_predictions_are_told_from_labels(tmp_path, ending, flags, scores, tracks):
    (record,) = read_dataset(project(tmp_path, f"0 0.5 0.5 0.5 0.5 0.25 0.5 {ending}")).records
    found = record.keypoints
    assert (found.visibility.tolist(), record.track_ids) == ([flags], tracks)
    assert scores == (None if found.scores is None else found.scores.tolist())


@pytest.mark.parametrize(("subset", "split"), [("Validation", "validation"), ("default", None)])
def test_cvats_subsets_are_read(tmp_path, subset, split):
    project(tmp_path, train=None, **{subset: f"{subset}.txt"})
    (tmp_path / f"{subset}.txt").write_text("data/images/train/a.jpg\n")
    assert [(record.split, len(record.keypoints)) for record in read_dataset(tmp_path).records] == [(split, 1)]


def test_linked_folders_are_read_and_what_no_split_holds_is_named(tmp_path):
    folder = project(tmp_path / "project")
    (folder / "images/train/card").symlink_to(save_photo(tmp_path / "card/b.jpg").parent)
    save_photo(folder / "new.jpg")
    (folder / "labels/test").mkdir()
    (folder / "labels/test/c.txt").write_text(LINE)
    dataset = read_dataset(folder)
    assert [record.name for record in dataset.records] == ["images/train/a.jpg", "images/train/card/b.jpg"]
    assert mentions(dataset.notes, "Pictures in none", "new.jpg") and mentions(dataset.notes, "labels/test/c.txt")
