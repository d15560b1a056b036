import json

import numpy as np
import pytest
import torch

import spac
from spac.cli import main
from spac.core.errors import SpacError
from spac.core.skeleton import AP10K
from spac.formats import read_dataset, write_dataset
from spac.formats.cards import Terms
from spac.formats.privacy import without_local_paths
from spac.hub.model_card import model_card
from spac.models import ModelConfig, PoseModel
from spac.models.config import TransformerShape
from spac.models.network import PoseNetwork
from spac.training import Recipe
from tests.fake_samples import SECRET, fake_dataset
from tests.tiny_models import TINY, dots, write_backbones

ID = "owner/poses"


@pytest.fixture(scope="module")
def renders(tmp_path_factory):
    return fake_dataset(tmp_path_factory.mktemp("renders"), count=16)


@pytest.fixture
def model(tmp_path):
    torch.manual_seed(0)
    config = ModelConfig(weights="none", size=28, rank=0, decoder="simple")
    training = {
        "command": f"spac train '{tmp_path}/river den/labels.json' --steps 5",
        "held_out": 4,
        "held_out_kind": "photos",
        "pck_after": 62.5,
        "pck_by_keypoint": {"nose": 75.0},
        "measured": f"{tmp_path}/older scored higher.",
    }
    network = PoseNetwork(config, TransformerShape(width=16, depth=1, heads=2, patch=14, mlp_width=16), len(AP10K))
    PoseModel(network, AP10K, True, training).save(tmp_path / "model")
    (tmp_path / "model/report.json").write_bytes(SECRET)
    return tmp_path / "model"


def test_a_pushed_model_predicts_as_it_does_at_home(hub, model, renders, tmp_path):
    assert spac.push(model, ID) == f"{hub.url}/{ID}"
    for name, source in (("here", model), ("there", ID)):
        assert main(["predict", str(renders), "--model", str(source), "--out", str(tmp_path / f"{name}.json")]) == 0
    here, there = (read_dataset(tmp_path / f"{name}.json").records for name in ("here", "there"))
    assert len(there) == 16
    for ours, theirs in zip(here, there, strict=True):
        np.testing.assert_array_equal(ours.keypoints.xy, theirs.keypoints.xy)


def test_the_card_has_measured_results_and_nothing_local(hub, model, renders, tmp_path):
    spac.push(model, ID, evaluate=renders, preview=renders, license="mit")
    files = hub.repos["model", ID].files
    assert set(files) == {".gitattributes", ".spac", "README.md", "config.json", "model.safetensors", "preview.jpg"}
    card = " ".join(files["README.md"].decode().split())
    measured = spac.evaluate(renders, model=model)
    assert f"| {renders.name} | validation | {measured.animals} |" in card and f"| {measured.pck:.1f} |" in card
    for text in ("license: mit", "62.5 on 4 held-out photos", "spac train labels.json --steps 5", f"--model {ID}"):
        assert text in card
    sent = b"".join(files.values())
    assert SECRET not in sent and b"river" not in sent and str(tmp_path.parent).encode() not in sent
    spac.push(model, ID)
    assert "preview.jpg" not in files


@pytest.mark.parametrize("change", [{"model_type": "vitpose"}, {"format_version": 99}])
def test_other_models_are_refused(hub, model, change):
    config = model / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(SpacError, match="that this SPAC can read"):
        spac.push(model, ID)
    assert not hub.repos


def test_the_command_is_spelled_from_the_config_where_none_was_saved(model):
    saved = json.loads((model / "config.json").read_text()) | {"training": {"init": "starter", "steps": 40}}
    assert "spac train DATA --init starter --steps 40 --out DIR" in model_card(saved, ID, Terms(), [], preview=False)


def test_an_unfinished_run_is_named(hub, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setenv("SPAC_BACKBONES", str(write_backbones(tmp_path / "backbones")))
    monkeypatch.setattr("spac.training.learner.Learner.step", interrupt)
    with pytest.raises(KeyboardInterrupt):
        spac.train(dots(tmp_path / "dots", 4), out=tmp_path / "run", steps=2, recipe=Recipe(TINY, readout_crops=0))
    with pytest.raises(SpacError, match="unfinished"):
        spac.push(tmp_path / "run", ID)
    assert not hub.repos


def test_a_pushed_model_and_its_card_know_the_training_pictures(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("SPAC_BACKBONES", str(write_backbones(tmp_path / "backbones")))
    write_dataset(dots(tmp_path / "dots", 4), "coco", labels := tmp_path / "labels")
    spac.train(labels, out=tmp_path / "run", steps=1, recipe=Recipe(TINY, readout_crops=0, validation_share=0))
    spac.push(tmp_path / "run", ID, evaluate=labels, device="cpu")
    assert b"trained on 4 of these 4 pictures" in hub.repos["model", ID].files["README.md"]
    assert spac.evaluate(labels, model=ID).trained_on == 4


def test_paths_are_cut_and_hub_ids_are_kept():
    values = {
        "/home/owner/a": ["facebook/dinov2-small", "from C:\\Users\\owner\\b, and/or ~/den/c", 3, "spac isn't /a/b"]
    }
    assert without_local_paths(values) == {"a": ["facebook/dinov2-small", "from b, and/or c", 3, "spac isn't b"]}
