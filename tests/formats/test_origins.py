"""Splits, renders and predictions stay what they are, through every format."""

from dataclasses import replace

import numpy as np
import pytest

from spac import SpacError
from spac.checking import find_problems
from spac.formats import read_dataset, write_dataset
from spac.formats.writers import DATASET_FORMATS
from tests.formats.labelled import coco, mentions, save_json, save_photo


def two_pictures(folder, content=None):
    save_photo(folder / "a.jpg"), save_photo(folder / "b.png", seed=1)
    return read_dataset(save_json(folder / "labels.json", content or coco(["a.jpg", "b.png"])))


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("val.json", "validation"),
        ("test_annotation.json", "test"),
        ("person_keypoints_train2017.json", "train"),
        ("ap10k-test-split1.json", "test"),
        ("valid/_annotations.coco.json", "validation"),
        ("field-test-okapi.json", None),
        ("latest.json", None),
        ("test/labels.json", None),
    ],
)
def test_a_single_file_takes_its_split_from_its_name(tmp_path, name, split):
    assert read_dataset(save_json(tmp_path / name, coco())).records[0].split == split


def test_a_neighbour_shows_a_split_and_a_stated_split_wins(tmp_path):
    save_json(tmp_path / "horse_train_v2.json", coco())
    assert read_dataset(save_json(tmp_path / "horse_test_v2.json", coco())).splits == ("test",)
    content = coco()
    content["images"][0]["split"] = "train"
    assert read_dataset(save_json(tmp_path / "test.json", content)).splits == ("train",)


@pytest.mark.parametrize("format", DATASET_FORMATS)
def test_renders_stay_renders_alone_or_among_photos(tmp_path, format):
    photos = two_pictures(tmp_path)
    first, second = photos.records
    renders = replace(photos, synthetic=True, records=(replace(first, split="train"), replace(second, split="test")))
    write_dataset(renders, format, tmp_path / "renders")
    assert read_dataset(tmp_path / "renders").synthetic

    write_dataset(replace(photos, records=(first, replace(second, synthetic=True))), format, tmp_path / "mixed")
    write_dataset(read_dataset(tmp_path / "mixed"), "coco", tmp_path / "again")
    mixed = read_dataset(tmp_path / "again")
    assert not mixed.synthetic
    assert [(part.synthetic, part.records[0].image.stem) for part in mixed.by_origin()] == [
        (False, "a"),
        (True, "b"),
    ]


@pytest.mark.parametrize("format", DATASET_FORMATS)
def test_predictions_never_become_labels(tmp_path, format):
    predicted = two_pictures(tmp_path, coco(["a.jpg", "b.png"], keypoint_scores=[0.9, 0.8, 0]))
    write_dataset(predicted, format, tmp_path / "out")
    back = read_dataset(tmp_path / "out")
    assert (back.predicted_animals, len(back.without_predictions())) == (2, 0)
    assert back.records[0].keypoints.on(predicted.skeleton).scores[0, :2].tolist() == [0.9, 0.8]
    assert mentions(find_problems(back).warnings, "predictions", ": 2")


@pytest.mark.parametrize("format", DATASET_FORMATS)
def test_a_proposal_beside_a_label_stays_apart_from_it(tmp_path, format):
    content = coco(["a.jpg", "b.png"])
    proposal = {"id": 7, "keypoints": [9, 9, 2] * 3, "keypoint_scores": [0.7] * 3}
    content["annotations"].insert(0, content["annotations"][0] | proposal)
    mixed = two_pictures(tmp_path, content)
    assert mixed.records[0].keypoints.predicted.tolist() == [True, False]
    write_dataset(mixed, format, tmp_path / "out")
    back = read_dataset(tmp_path / "out")
    assert back.predicted_animals == 1 or mentions(
        back.notes, "machinelabels" if format == "deeplabcut" else "Predicted"
    )
    for record in back.without_predictions().records:
        assert record.keypoints.scores is None
        np.testing.assert_allclose(record.keypoints.on(mixed.skeleton).xy[:, 0], [[20.5, 30.25]], atol=0.5)


@pytest.mark.parametrize("format", DATASET_FORMATS)
def test_a_resized_photo_is_left_out_by_name(tmp_path, format):
    dataset = two_pictures(tmp_path)
    save_photo(tmp_path / "b.png", (32, 24))
    assert mentions(write_dataset(dataset, format, tmp_path / "out"), "b.png is 32x24", "64x48")
    assert len(read_dataset(tmp_path / "out")) == 1
    save_photo(tmp_path / "a.jpg", (32, 24))
    with pytest.raises(SpacError, match=r"a\.jpg is 32x24"):
        write_dataset(dataset, format, tmp_path / "none")
