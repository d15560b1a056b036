import json

import numpy as np
import pytest
from PIL import Image

from spac.core.errors import SpacError
from spac.formats import read_dataset, text_files, write_dataset
from tests.formats.labelled import NAMES, coco, mentions, save_json, save_photo


def read(tmp_path, content):
    return read_dataset(save_json(tmp_path / "labels.json", content))


def test_labels_are_usable_without_pictures(tmp_path):
    (record,) = read(tmp_path, coco()).records
    assert (record.id, record.animal_ids, record.species, record.size) == (10, (100,), ("zebra",), (64, 48))
    np.testing.assert_array_equal(record.keypoints.xy[0], [[20.5, 30.25], [30, 10], [np.nan, np.nan]])
    assert record.keypoints.visibility.tolist() == [[2, 1, 0]]
    with pytest.raises(SpacError, match="missing"):
        record.load()


def test_categories_with_different_keypoints_meet_by_name(tmp_path):
    content = coco()
    content["categories"].append({"id": 8, "name": "bird", "keypoints": ["beak", "L_Eye"]})
    content["annotations"].append({"id": 1, "image_id": 10, "category_id": 8, "keypoints": [1, 2, 2, 3, 4, 2]})
    dataset = read(tmp_path, content)
    assert dataset.skeleton.names == (*NAMES, "beak")
    np.testing.assert_array_equal(dataset.records[0].keypoints.xy[1], [[np.nan] * 2, [3, 4], [np.nan] * 2, [1, 2]])


@pytest.mark.parametrize("blank", [float("nan"), None, ""])
def test_a_blank_point_costs_only_itself(tmp_path, blank):
    dataset = read(tmp_path, coco(points=[blank, blank, 2, 30, 10, 2, 20, 10, 2]))
    assert dataset.records[0].keypoints.visibility.tolist() == [[0, 2, 2]]
    assert mentions(dataset.notes, "NaN", ": 1 ")


def test_zero_area_and_an_empty_box_are_repaired(tmp_path):
    dataset = read(tmp_path, coco(area=0, bbox=[0, 0, 0, 0]))
    assert mentions(dataset.notes, "zero area") and mentions(dataset.notes, "no usable box")
    write_dataset(dataset, "coco", tmp_path / "out")
    (animal,) = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert animal["bbox"] == [16.5, 6, 17.5, 28.25]
    assert animal["area"] == 17.5 * 28.25


def test_whatever_is_left_out_is_counted(tmp_path):
    content = coco()
    content["annotations"] += [
        {"id": 1, "image_id": 99, "category_id": 7},
        {"id": 2, "image_id": 10, "category_id": 7, "iscrowd": 1, "bbox": [1, 1, 5, 5]},
        {"id": 3, "image_id": 10, "category_id": 7},
        {"id": 4, "image_id": 10, "category_id": 7, "bbox": [1, 1, 5, 5], "keypoints": [1, 2]},
    ]
    dataset = read(tmp_path, content)
    assert dataset.records[0].animal_ids == (100, 4)
    assert all(mentions(dataset.notes, why, ": 1 ") for why in ("image_id", "Crowd", "neither", "box only"))


def test_wrong_flip_pairs_yield_to_the_names(tmp_path):
    content = coco()
    content["categories"][0]["flip_pairs"] = [[0, 1]]
    dataset = read(tmp_path, content)
    assert dataset.skeleton.mirror_pairs == ((1, 2),)
    assert mentions(dataset.notes, "Wrong mirror pairs", "nose and left_eye")


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("labelled", ["before", "after"])
@pytest.mark.parametrize("format", ["coco", "yolo", "deeplabcut", "hub"])
def test_labels_stay_on_their_pixel_in_rotated_photos(tmp_path, orientation, labelled, format):
    stored = Image.new("RGB", (64, 48))
    stored.paste("white", (50, 8, 58, 16))
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored.save(tmp_path / "a.jpg", exif=exif)
    upright = {5: (12, 54), 6: (36, 54), 7: (36, 10), 8: (12, 10)}[orientation]
    (x, y), size = ((54, 12), (64, 48)) if labelled == "before" else (upright, (48, 64))
    dataset = read(tmp_path, coco(names=["nose"], points=[x, y, 2], size=size, bbox=[x - 4, y - 4, 8, 8]))
    assert dataset.records[0].keypoints.boxes.tolist() == [[upright[0] - 4, upright[1] - 4, 8, 8]]
    write_dataset(dataset, format, tmp_path / "out")
    sample = read_dataset(tmp_path / "out").records[0].load()
    np.testing.assert_allclose(sample.keypoints.xy[0, 0], upright)
    assert sample.image[upright[1], upright[0]].min() > 200


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("a.jpg", "images/a.jpg"),
        ("a.jpg", "../data/a.jpg"),
        ("a.jpg", "../val2017/a.jpg"),
        ("herd\\A.JPG", "Herd/a.jpg"),
        ("C:\\Users\\kim\\herd\\a.jpg", "herd/a.jpg"),
        ("/Users/kim/herd/a.jpg", "a.jpg"),
        ("斑马/зебра.jpg", "斑马/зебра.jpg"),
        ("ze\u0300bre.jpg", "z\u00e8bre.jpg"),
    ],
)
def test_pictures_are_found_where_tools_leave_them(tmp_path, name, place):
    labels = save_json(tmp_path / "annotations/val.json", coco([name]))
    save_photo(labels.parent / place)
    assert read_dataset(labels).records[0].load().image.shape == (48, 64, 3)


def test_a_namesake_from_another_video_is_not_taken(tmp_path):
    save_photo(tmp_path / "img1.jpg")
    assert not any(one.image.exists() for one in read(tmp_path, coco(["a/img1.jpg", "b/img1.jpg"])).records)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"hello": 1}', "is not COCO"),
        ('{"images": [{"id": 1}], "annotations": []}', "lacks the field 'file_name'"),
        (json.dumps(coco(bbox=["left", 1, 2, 3])), "Annotation number 1"),
        (json.dumps(coco(names=[f"p{n}" for n in range(1001)])), "limit is 1,000"),
    ],
    ids=range(6),
)
def test_bad_files_get_one_clear_line(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(SpacError, match=message):
        read_dataset(tmp_path / "bad.json")


def test_an_oversized_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_FILE_BYTES", 10)
    with pytest.raises(SpacError, match="over the limit"):
        read(tmp_path, coco())


@pytest.mark.parametrize(
    ("name", "animals", "pairs"),
    [("ap10k", 2, 7), ("horse10", 3, 0), ("macaque", 2, 8), ("animalpose", 2, 8), ("atrw", 2, 6), ("ak", 2, 8)],
)
def test_real_mmpose_files_load(shared, name, animals, pairs):
    dataset = read_dataset(shared / "label-files/coco" / name)
    assert sum(record.load().keypoints.labelled.any(axis=1).sum() for record in dataset.records) == animals
    assert len(dataset.skeleton.mirror_pairs) == pairs
    assert not mentions(dataset.notes, "Edges")
