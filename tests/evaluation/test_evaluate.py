import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import spac
from spac.cli import main
from spac.core.dataset import Dataset
from spac.core.keypoints import Keypoints
from spac.evaluation import held_out
from spac.evaluation.scoring import can_be_scaled, score
from spac.formats import read_dataset, write_predictions
from tests.blobs import SKELETON, BlobModel, points_in, record, write_labels


@pytest.fixture
def files(tmp_path):
    """Labels, and predictions that are right but for the withers, which they doubt."""
    labels = write_labels(tmp_path, {"a.png": [(0, 0, 40, 40), (80, 0, 40, 60)], "b.png": [(9, 9, 50, 50)]})
    records = []
    for true in read_dataset(labels).records:
        xy, scores = true.keypoints.xy.copy(), np.ones(true.keypoints.labelled.shape)
        xy[:, 3], scores[:, 3] = xy[:, 3] + [0.1, 0] * true.keypoints.boxes[:, 3:], 0.1
        records.append(replace(true, keypoints=replace(true.keypoints, xy=xy, scores=scores)))
    write_predictions(records, SKELETON, "coco", tmp_path / "found.json")
    return [str(labels), "--predictions", str(tmp_path / "found.json")]


def test_json_is_all_that_is_printed_and_torch_stays_unloaded(files):
    script = "import sys; from spac.cli import main; main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, "evaluate", *files, "--json"], capture_output=True, check=True)
    report = json.loads(done.stdout)
    assert (report["pck"], report["pck_ap10k"], report["score_auroc"]) == (75, 100, 1)
    assert report["coco_ap"]["ap50"] == 100


def test_the_text_has_both_means_and_the_parts(files, capsys):
    assert main(["evaluate", *files]) == 0
    text = capsys.readouterr().out
    assert text.startswith("PCK@0.05: 75.0 over 4 keypoints; 100.0 over those that AP")
    assert "| withers | 0.0 " in text and "too few for an interval" in text and " to " not in text


@pytest.mark.parametrize(("pictures", "has_interval"), [(9, False), (10, True)])
def test_a_handful_of_pictures_gives_no_interval(pictures, has_interval):
    truth = Dataset(SKELETON, tuple(record(n, f"{n}", points_in([0, 0, 90, 90])) for n in range(pictures)))
    result = score(truth, replace(truth, records=truth.records[::2]), ap=True)
    assert (result.measures["pck"].mean.low is not None, result.coco_ap.mean.low is not None) == (has_interval,) * 2
    assert (" to " in result.to_text()) == has_interval


def test_an_animal_with_one_point_and_no_box_counts_only_for_the_pixel_error(files):
    labels = json.loads(Path(files[0]).read_text())
    lone = labels["annotations"][0]
    lone["keypoints"][3:], lone["keypoints"][0], lone["bbox"] = [0] * 9, lone["keypoints"][0] + 2, []
    Path(files[0]).write_text(json.dumps(labels))
    result = spac.evaluate(files[0], predictions=files[2])
    assert (result.pck, result.animals, result.unscaled_animals, result.coco_ap.ap50) == (75, 2, 1, 100)
    assert (result.pixel_error.count, result.pixel_error.mean) == (9, pytest.approx((2 + 6 + 5) / 9))
    assert "1 animals with too few points" in result.to_text()


def test_one_point_in_a_real_box_can_be_scaled():
    animal = points_in([0, 0, 90, 90])
    one = np.arange(4) == 0
    animal = replace(animal, xy=np.where(one[:, None], animal.xy, np.nan), visibility=animal.visibility * one)
    assert can_be_scaled(animal).all()


@pytest.mark.parametrize("by_model", [True, False])
def test_photos_of_another_size_than_the_labels_state_are_never_scored(files, tmp_path, by_model):
    source = {"model": BlobModel()} if by_model else {"predictions": files[2]}

    def resize(number):
        found = json.loads(Path(files[2]).read_text())
        found["images"][number] |= {"width": 30, "height": 20}
        Path(files[2]).write_text(json.dumps(found))
        if by_model:
            Image.new("RGB", (30, 20)).save(tmp_path / found["images"][number]["file_name"])

    resize(0)
    result = spac.evaluate(files[0], **source)
    assert (result.pictures, result.resized_pictures, result.pck) == (1, 1, 100 if by_model else 75)
    resize(1)
    with pytest.raises(spac.SpacError, match=r"All 2 pictures have another size.*a\.png is 30x20"):
        spac.evaluate(files[0], **source)


def test_predictions_are_not_scored_as_labels(files):
    with pytest.raises(spac.SpacError, match="All 3 animals are predictions"):
        spac.evaluate(files[2], predictions=files[2])
    labels = json.loads(Path(files[0]).read_text())
    labels["annotations"][0]["keypoint_scores"] = [0.9] * 4
    Path(files[0]).write_text(json.dumps(labels))
    result = spac.evaluate(files[0], predictions=files[2])
    assert (result.animals, result.predicted_animals) == (2, 1)


def test_another_threshold(files):
    assert spac.evaluate(files[0], predictions=files[2], threshold=0.11).pck == 100


def test_a_bare_list_of_results_follows_the_labels(files, tmp_path):
    animals = json.loads((tmp_path / "found.json").read_text())["annotations"]
    results = [{key: animal[key] for key in ("image_id", "category_id", "keypoints")} for animal in animals[::-1]]
    (tmp_path / "results.json").write_text(json.dumps(results))
    assert spac.evaluate(files[0], predictions=tmp_path / "results.json").pck == 75


def test_a_model_is_run_on_the_true_boxes(files):
    assert spac.evaluate(files[0], model=BlobModel()).pck == 100


@pytest.mark.parametrize("threshold", [0, 5, float("nan")])
def test_a_threshold_that_is_no_share_is_refused(threshold):
    with pytest.raises(spac.SpacError, match=r"such as 0\.05"):
        spac.evaluate("labels.json", threshold=threshold)


def test_the_default_split_is_the_labelled_one_that_training_leaves_alone():
    labelled = points_in([0, 0, 9, 9])
    train, validation, test = (record(1, "a", labelled, split=name) for name in ("train", "validation", "test"))
    template = replace(test, keypoints=Keypoints.unlabelled(SKELETON, labelled.boxes))
    assert held_out(Dataset(SKELETON, (train, validation, test)))[0] == "test"
    assert held_out(Dataset(SKELETON, (train, validation, template)))[0] == "validation"
    assert len(held_out(Dataset(SKELETON, (train, test)), "all")[1]) == 2


def test_a_challenge_submission_scores_in_the_challenges_measures(shared, tmp_path):
    labels = next((shared / "label-files").glob("openmonkey*/**/*.json"))
    dataset = read_dataset(labels)
    write_predictions(dataset.records, dataset.skeleton, "openmonkey", tmp_path / "submission.json")
    measures = spac.evaluate(labels, predictions=tmp_path / "submission.json").measures
    assert {name: each.mean.value for name, each in measures.items()} == {
        "pck": 100,
        "challenge_pck": 100,
        "challenge_mpjpe": 0,
        "challenge_ap": 100,
    }
