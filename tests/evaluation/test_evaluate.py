import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import spac
from spac.cli import main
from spac.core.dataset import Dataset
from spac.core.keypoints import Keypoints
from spac.evaluation import held_out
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
    assert text.startswith("PCK@0.05: 75.0 (75.0 to 75.0) over 4 keypoints; 100.0 (100.0 to 100.0) over those that AP")
    assert "| withers | 0.0 (0.0 to 0.0) " in text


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
