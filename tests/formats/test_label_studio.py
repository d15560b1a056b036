import numpy as np
import pytest

from spac.formats import read_dataset
from tests.formats.labelled import coco, mentions, save_json, save_photo

SIZE = {"original_width": 200, "original_height": 100}


def box(id, x, rotation=0):
    value = {"x": x, "y": 10, "width": 30, "height": 50, "rotation": rotation, "rectanglelabels": ["horse"]}
    return SIZE | {"id": id, "type": "rectanglelabels", "value": value}


def point(id, name, x, **more):
    return SIZE | {"id": id, "value": {"x": x, "y": 20, "width": 0.5, "keypointlabels": [name]}} | more


def task(*results, image="a.jpg"):
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": list(results)}]}


def read(tmp_path, *tasks):
    return read_dataset(save_json(tmp_path / "tasks.json", tasks))


def test_points_join_their_parent_their_relation_or_the_box_around_them(tmp_path):
    boxes = box("a", 0), box("b", 20)
    points = point("p", "nose", 25, parentID="b"), point("q", "nose", 5), point("r", "tail", 26), point("s", "ear", 27)
    dataset = read(tmp_path, task(*boxes, *points, {"type": "relation", "from_id": "a", "to_id": "r"}))
    keypoints = dataset.records[0].keypoints
    np.testing.assert_array_equal(keypoints.xy[..., 0], [[10, 52, np.nan], [50, np.nan, np.nan]])
    assert (keypoints.boxes.tolist(), dataset.records[0].species) == (
        [[0, 10, 60, 50], [40, 10, 60, 50]],
        ("horse",) * 2,
    )
    assert mentions(dataset.notes, "which animal", ": 1 ")


def test_points_with_no_box_are_one_animal_unless_a_name_repeats(tmp_path):
    nose, tail = point("p", "nose", 5), point("q", "tail", 9)
    dataset = read(tmp_path, task(nose, tail), task(nose, tail, point("r", "nose", 70), image="b.jpg"))
    assert [len(record.keypoints) for record in dataset.records] == [1, 0]
    assert mentions(dataset.notes, "which animal", ": 3 ")


def test_a_turned_box_is_bounded(tmp_path):
    np.testing.assert_allclose(read(tmp_path, task(box("a", 50, 90))).records[0].keypoints.boxes, [[50, 10, 50, 60]])


def test_the_newest_annotation_counts_and_predictions_stay_predictions(tmp_path):
    twice, guessed = task(point("p", "nose", 1)), task(image="b.jpg") | {"annotations": []}
    twice["annotations"] += [{"result": [point("p", "nose", 2, score=0.4)]}, {"result": [], "was_cancelled": True}]
    guessed["predictions"] = [{"result": [point("p", "nose", 3)], "score": 0.7}]
    dataset = read(tmp_path, twice, guessed, task(image="c.jpg") | {"annotations": []})
    first, second = (record.keypoints for record in dataset.records)
    assert (first.xy[0, 0, 0], first.scores, second.scores.tolist()) == (4, None, [[0.7]])
    assert mentions(dataset.notes, "Further annotations") and mentions(dataset.notes, "unlabelled", "c.jpg")


@pytest.mark.parametrize(
    "address",
    ["/data/upload/3/0a1b2c3d-my%20a.jpg", "/data/local-files/?d=site/my%20a.jpg", "s3://bucket/site/my a.jpg"],
)
def test_pictures_are_found_by_the_end_of_their_address(tmp_path, address):
    picture = save_photo(tmp_path / "images/my a.jpg")
    assert read(tmp_path, task(image=address)).records[0].image == picture


def test_json_min_is_read(tmp_path):
    shapes = {"boxes": [SIZE | box("a", 0)["value"]], "points": [SIZE | point("p", "nose", 5)["value"]]}
    (record,) = read(tmp_path, {"img": "a.jpg", "id": 1, "annotation_id": 1} | shapes).records
    assert (record.species, record.keypoints.xy.tolist()) == (("horse",), [[[10, 20]]])


@pytest.mark.parametrize(("boxes", "posed"), [([0], [True]), ([40, 0], [False, True]), ([0, 1], [False, False])])
def test_the_coco_exports_keypoints_join_their_box(tmp_path, boxes, posed):
    content = coco() | {"info": {"contributor": "Label Studio"}}
    content["categories"] = [content["categories"][0] | {"name": "default"}, {"id": 0, "name": "horse"}]
    content["annotations"] += [{"id": x, "image_id": 10, "category_id": 0, "bbox": [x, 0, 35, 40]} for x in boxes]
    dataset = read_dataset(save_json(tmp_path / "result.json", content))
    (record,) = dataset.records
    assert (set(record.species), record.keypoints.labelled.any(axis=1).tolist()) == ({"horse"}, posed)
    assert mentions(dataset.notes, "export as JSON") == (len(boxes) > 1)
