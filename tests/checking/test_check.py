import json

import numpy as np
import pytest

from spac import SpacError, check
from spac.checking import find_problems
from spac.cli import main
from spac.core.images import read_image
from spac.formats import read_dataset
from tests.formats.labelled import coco, mentions, save_json, save_photo

FACE = [20, 30, 2, 28, 12, 2, 12, 12, 2]


def faults(source):
    report = find_problems(read_dataset(source))
    return {one.kind: [report.dataset.records[index].name for index, _ in one.pictures] for one in report.problems}


def test_sound_labels_pass_and_get_a_sheet_that_overwrites_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    labels = save_json(tmp_path / "labels.json", coco(points=FACE))
    photo = read_image(save_photo(tmp_path / "a.jpg"))
    (tmp_path / "spac-check.jpg").write_text("mine")
    assert main(["check", str(labels)]) == 0
    assert "No faults found" in capsys.readouterr().out
    assert (tmp_path / "spac-check.jpg").read_text() == "mine"
    tile = read_image(tmp_path / "spac-check-2.jpg")
    np.testing.assert_allclose(tile[45 + round(12 * 360 / 64), round(28 * 360 / 64)], (0, 200, 255), atol=50)
    with pytest.raises(SpacError, match="already holds"):
        check(labels, out="a.jpg")
    np.testing.assert_array_equal(read_image(tmp_path / "a.jpg"), photo)
    assert check(labels).sheet.name == "spac-check-2.jpg"
    with pytest.raises(SpacError, match="already holds"):
        check(save_json(tmp_path / "other.json", coco()), out="spac-check-2.jpg")


def test_each_fault_names_its_picture(tmp_path, capsys):
    names = ["good.jpg", "gone.jpg", "cut.jpg", "resized.jpg", "outside.jpg", "swapped.jpg", "astray.jpg"]
    content = coco(names, points=FACE)
    content["annotations"][4]["keypoints"] = [-3, *FACE[1:]]
    content["annotations"][5]["keypoints"] = FACE[:3] + FACE[6:] + FACE[3:6]
    content["annotations"][6]["bbox"] = [50, 40, 5, 5]
    for name in set(names) - {"gone.jpg"}:
        save_photo(tmp_path / name, (32, 32) if name == "resized.jpg" else (64, 48))
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:-300])
    labels = save_json(tmp_path / "labels.json", content)
    kinds = ("missing", "unreadable", "size", "outside", "swap", "box")
    assert faults(labels) == {kind: [name] for kind, name in zip(kinds, names[1:], strict=True)}
    assert [record.name for record in find_problems(read_dataset(labels)).usable().records] == [names[0], *names[4:]]
    assert main(["check", str(labels), "--json", "--out", str(tmp_path / "sheet.png")]) == 1
    assert [problem["severity"] for problem in json.loads(capsys.readouterr().out)["problems"]].count("error") == 3


def test_copies_across_splits_are_found_under_any_name_or_size(tmp_path):
    train = coco(["copy.jpg", "smaller.jpg", "own.jpg"], points=FACE, size=(128, 96))
    train["images"][1] |= {"width": 64, "height": 48}
    train["annotations"][1]["keypoints"] = [10, 15, 2, 14, 6, 2, 6, 6, 2]
    save_json(tmp_path / "train.json", train)
    save_json(tmp_path / "test.json", coco(["a.jpg", "b.jpg"], points=FACE, size=(128, 96)))
    for name, seed in {"copy.jpg": 1, "a.jpg": 1, "b.jpg": 2, "own.jpg": 3}.items():
        save_photo(tmp_path / name, (128, 96), seed)
    save_photo(tmp_path / "smaller.jpg", seed=2, quality=60)
    assert faults(tmp_path) == {"duplicate": ["copy.jpg"], "lookalike": ["smaller.jpg"]}


def test_nothing_usable_is_an_error(tmp_path):
    with pytest.raises(SpacError, match=r"No picture is usable\. Missing pictures: 1"):
        find_problems(read_dataset(save_json(tmp_path / "labels.json", coco()))).usable()


def test_the_real_yolo_export_is_warned_about(shared, tmp_path):
    report = check(shared / "label-files/yolo", out=tmp_path / "sheet.jpg")
    assert not report.errors and mentions(report.warnings, "no mirror pairs")
    assert "flip_idx" in report.to_text()


def test_a_picture_with_two_ids_is_warned_about(tmp_path):
    content = coco(["a.jpg", "a.jpg"], points=FACE)
    content["annotations"][1]["keypoints"] = [21, *FACE[1:]]
    save_photo(tmp_path / "a.jpg")
    report = find_problems(read_dataset(save_json(tmp_path / "labels.json", content)))
    assert mentions(report.warnings, "twice", "ids 10 and 11", "different labels")
