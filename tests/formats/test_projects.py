import pytest

from spac import SpacError, convert
from spac.core.images import find_images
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


def test_every_file_that_is_not_read_is_named_and_predictions_hide_no_labels(tmp_path):
    save_json(tmp_path / "guesses.json", coco(["b.jpg"], keypoint_scores=[0.5] * 3))
    save_json(tmp_path / "labels/train.json", coco())
    others = ["labels/labelme.json", "labels/old.xml", "a/b/c/d/e/deep.json", "more/CollectedData.csv"]
    for name in others:
        save_json(tmp_path / name, {"shapes": []})
    dataset = read_dataset(tmp_path)
    assert [record.name for record in dataset.records] == ["a.jpg"]
    assert all(mentions(dataset.notes, "passed over", name) for name in ["guesses.json", *others])


@pytest.mark.parametrize("format", ["coco", "yolo", "deeplabcut", "hub"])
def test_a_copy_inside_a_project_neither_doubles_nor_hides_it(tmp_path, format):
    project = tmp_path / "project"
    picture = save_photo(project / "images/a.jpg")
    copy = convert(save_json(project / "annotations/train.json", coco()), to=format, out=project / "copy")
    dataset = read_dataset(project)
    assert [record.image for record in dataset.records] == find_images(project) == [picture]
    assert mentions(dataset.notes, "copy", "converted") and len(read_dataset(copy)) == 1


def test_copies_of_several_sources_are_read_together(tmp_path):
    for name in ("a", "b"):
        convert(save_json(tmp_path / f"{name}.json", coco([f"{name}.jpg"])), to="coco", out=tmp_path / "both" / name)
    assert len(read_dataset(tmp_path / "both")) == 2


def test_coco_annotators_paths_tell_pictures_of_one_name_apart(tmp_path):
    content, files = coco(["a.jpg"] * 2), [save_photo(tmp_path / day / "a.jpg") for day in ("day1", "day2")]
    for image, file in zip(content["images"], files, strict=True):
        image["path"] = f"/datasets/zebras/{file.parent.name}/a.jpg"
    assert [
        record.image for record in read_dataset(save_json(tmp_path / ".exports/coco.json", content)).records
    ] == files
