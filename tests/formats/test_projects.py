import pytest

from spac.core.errors import SpacError
from spac.formats import read_dataset
from tests.formats.labelled import coco, mentions, save_json, save_photo


def test_roboflows_folders_are_splits(tmp_path):
    for seed, split in enumerate(("test", "valid", "train")):
        save_json(tmp_path / split / "_annotations.coco.json", coco())
        save_photo(tmp_path / split / "a.jpg", seed=seed)
    dataset = read_dataset(tmp_path)
    assert dataset.splits == ("train", "validation", "test")
    assert [record.image.parent.name for record in dataset.records] == ["train", "valid", "test"]


def test_only_the_first_of_ap10ks_three_divisions_is_read(tmp_path):
    for fold in (1, 2, 3):
        for split in ("train", "val"):
            save_json(tmp_path / f"annotations/ap10k-{split}-split{fold}.json", coco([f"{split}{fold}.jpg"]))
    dataset = read_dataset(tmp_path)
    assert [record.name for record in dataset.records] == ["train1.jpg", "val1.jpg"]
    assert mentions(dataset.notes, "another way", ": 4 ")


def test_predictions_and_other_files_beside_the_labels_are_not_labels(tmp_path):
    save_json(tmp_path / "train.json", coco())
    save_json(tmp_path / "guesses.json", coco(["b.jpg"], keypoint_scores=[0.5] * 3))
    save_json(tmp_path / "settings.json", {"colour": "blue"})
    dataset = read_dataset(tmp_path)
    assert [record.name for record in dataset.records] == ["a.jpg"]
    assert mentions(dataset.notes, "predictions", "guesses.json")


def test_files_with_different_keypoints_meet_by_name(tmp_path):
    save_json(tmp_path / "train.json", coco())
    save_json(tmp_path / "test.json", coco(names=["R_Eye", "horn"], points=[1, 2, 2, 3, 4, 1]))
    assert read_dataset(tmp_path).split("test").records[0].keypoints.visibility.tolist() == [[0, 0, 2, 1]]


@pytest.mark.parametrize(
    ("source", "message"),
    [("data", "holds no labels"), ("data/typo", "no file or folder"), ("a/b.json", "no file"), ("a.xlsx", "as CSV")],
)
def test_a_wrong_source_gets_one_clear_line(tmp_path, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "a.xlsx").touch()
    with pytest.raises(SpacError, match=message):
        read_dataset(source)
