import json
import shutil

import pytest
import safetensors.torch
import torch
from huggingface_hub import constants

import spac
from spac.core.errors import SpacError
from spac.core.skeleton import AP10K
from spac.core.sources import announce_download, is_hub_id
from spac.formats.parquet.dataset import open_folder
from spac.inference.detector import DETECTOR, Detector
from spac.models import BACKBONES, load_model
from spac.models.backbones import continue_network
from spac.models.pins import FIRST_PINS
from spac.styling.presets import LICENCES
from tests.hub.stand_in import Repo
from tests.tiny_models import TINY, random_model, timm_transformer


def backbone(seed):
    return {"model.safetensors": safetensors.torch.save(timm_transformer(seed=seed))}


@pytest.fixture
def upstream(hub, monkeypatch):
    monkeypatch.delenv("SPAC_BACKBONES", raising=False)
    repo = hub.repos["model", TINY.weights] = Repo(private=False)
    repo.commit("First", backbone(0))
    return repo


@pytest.fixture
def saved(upstream, tmp_path):
    model = random_model(AP10K)
    model.save(tmp_path / "model")
    return tmp_path / "model", model.network.backbone.patches.weight


def loads_as_trained(saved):
    return torch.equal(load_model(saved[0], "cpu").network.backbone.patches.weight, saved[1])


def test_the_pinned_backbone_is_downloaded_after_its_owner_changes_it(upstream, saved, monkeypatch):
    upstream.commit("Second", backbone(1))
    shutil.rmtree(constants.HF_HUB_CACHE)
    random_model(AP10K)  # the cache now holds the newer weights
    assert loads_as_trained(saved)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert loads_as_trained(saved)
    start = load_model(saved[0], "cpu").network
    assert continue_network(start, AP10K, TINY, AP10K).pin.revision == upstream.history[1][1]


def test_without_the_pinned_commit_the_main_branch_serves_only_the_same_weights(upstream, saved):
    def rewrite_history(files):
        upstream.history.clear()
        upstream.commit("Squashed", files)
        shutil.rmtree(constants.HF_HUB_CACHE)

    rewrite_history({"README.md": b"new"})
    assert loads_as_trained(saved)
    rewrite_history(backbone(1))
    with pytest.raises(SpacError, match="have changed since"):
        load_model(saved[0])


def test_a_local_copy_is_verified_for_old_models_too(saved, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SPAC_BACKBONES", str(tmp_path))
    (tmp_path / "tiny-dino").mkdir()
    (copy := tmp_path / "tiny-dino/model.safetensors").write_bytes(backbone(0)[copy.name])
    assert loads_as_trained(saved)
    pin, config = load_model(saved[0]).network.pin, json.loads((saved[0] / "config.json").read_text())
    copy.write_bytes(backbone(1)[copy.name])
    with pytest.raises(SpacError, match=f"not the backbone.*--revision {pin.revision}"):
        load_model(saved[0])
    del config["backbone_pin"]
    (saved[0] / "config.json").write_text(json.dumps(config))
    assert not loads_as_trained(saved) and "not verified" in caplog.text
    monkeypatch.setitem(FIRST_PINS, TINY.weights, pin)
    with pytest.raises(SpacError, match="not the backbone"):
        load_model(saved[0])


def load_edges(source):
    from spac.styling.networks import load_edge_detector

    return load_edge_detector(source)


@pytest.mark.parametrize("load", [load_model, Detector, spac.read_dataset, open_folder, load_edges])
def test_a_missing_folder_is_not_quietly_taken_for_a_repository(hub, load, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    for source in ("runs/okapi", "mine/okapi"):
        with pytest.raises(SpacError, match=f"write hf://{source}"):
            load(source)
    assert not hub.received
    for source, announced in (("hf://mine/okapi", False), ("stranger/okapi", True)):
        hub.received.clear()
        with pytest.raises(SpacError):
            load(source)
        assert hub.received and ("There is no folder" in caplog.text) == announced


def test_an_address_reaches_an_owner_who_is_named_like_a_folder(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "owner").mkdir()
    spac.push(saved[0], "owner/poses")
    assert loads_as_trained(("hf://owner/poses", saved[1]))


def test_default_models_load_quietly_whatever_folders_are_here(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    for source in (DETECTOR, *BACKBONES.values(), *LICENCES, *FIRST_PINS):
        (tmp_path / source).parent.mkdir(exist_ok=True)
        announce_download(source)
        assert is_hub_id(source) and not caplog.text
