import json
from dataclasses import replace

import numpy as np
import pytest

from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.skeleton import OPENMONKEY
from spac.formats import read_dataset, write_dataset, write_predictions
from tests.formats.labelled import coco, mentions, save_json

ITEM = {"file": "a.jpg", "species": "Gorilla", "bbox": [1, 2, 50, 60]}


@pytest.mark.parametrize("key", ["visibility", "visibiliy"])
def test_flag_zero_is_hidden_and_right_comes_first(tmp_path, key):
    item = ITEM | {"landmarks": list(range(1, 35)), key: [0] + [1] * 16}
    keypoints = read_dataset(save_json(tmp_path / "val.json", {"data": [item]})).records[0].keypoints
    right_eye = keypoints.skeleton.names.index("right_eye")
    assert (keypoints.xy[0, right_eye].tolist(), keypoints.visibility[0, :2].tolist()) == ([1, 2], [1, 2])


def test_a_submission_is_its_template_filled_in(tmp_path):
    items = [ITEM | {"file": name, "landmarks": []} for name in ("b.jpg", "a.jpg", "a.jpg", "b.jpg")]
    template = read_dataset(save_json(tmp_path / "test.json", {"data": items}))
    assert not any(record.keypoints.labelled.any() for record in template.records)

    def predicted(record):
        ones = np.ones((len(record.keypoints), 17))
        xy = np.dstack([ones * 3.4, ones * 7.6])
        return replace(record, keypoints=Keypoints(OPENMONKEY, xy, ones * 2, record.keypoints.boxes, ones / 2))

    write_predictions(map(predicted, template.records), OPENMONKEY, "openmonkey", tmp_path / "out.json")
    submitted = json.loads((tmp_path / "out.json").read_text())["data"]
    assert [{key: item[key] for key in items[0]} for item in submitted] == [
        item | {"landmarks": [3, 8] * 17} for item in items
    ]
    assert read_dataset(tmp_path / "out.json").records[0].keypoints.scores.tolist() == [[0.5] * 17]


def test_other_skeletons_go_in_by_name(tmp_path):
    labels = save_json(tmp_path / "labels.json", coco(names=["horn", "left_eye", "nose"]))
    notes = write_dataset(read_dataset(labels), "openmonkey", tmp_path / "out")
    (item,) = json.loads((tmp_path / "out/annotations.json").read_text())["data"]
    assert item["landmarks"][:6] == [0, 0, 30, 10, 0, 0]
    assert mentions(notes, "cannot hold", "horn")


def test_another_number_of_landmarks_is_refused(tmp_path):
    with pytest.raises(SpacError, match=r"Record 1 .* 51 landmark numbers"):
        read_dataset(save_json(tmp_path / "val.json", {"data": [ITEM | {"landmarks": [1] * 51}]}))


def test_the_real_file_survives_a_trip_through_coco(shared, tmp_path):
    source = shared / "label-files/openmonkey/val_new_monkey.json"
    write_dataset(read_dataset(source), "coco", tmp_path / "coco")
    write_dataset(read_dataset(tmp_path / "coco"), "openmonkey", tmp_path / "back")
    original = json.loads(source.read_text().replace("visibiliy", "visibility"))
    assert json.loads((tmp_path / "back/validation.json").read_text()) == original
