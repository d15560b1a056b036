import json

import pytest

import spac
from spac.cli import main
from spac.core.errors import SpacError
from spac.formats.parquet.dataset import open_folder
from tests.fake_samples import fake_dataset
from tests.styling.tiny_models import tiny_folders, tiny_options

COUNT = 6
PLAIN = {"style": {"style": "plain"}}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return fake_dataset(tmp_path_factory.mktemp("plain"), COUNT, settings=PLAIN)


def rows(folder):
    return list(open_folder(folder).rows(range(COUNT)))


def test_the_command_repaints_pictures_and_keeps_every_label(plain, tmp_path):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in tiny_options().items() if name != "guard"]
    assert main(["stylize", str(plain), "--out", str(tmp_path), "--no-guard", *options]) == 0
    for before, after in zip(rows(plain), rows(tmp_path), strict=True):
        assert {column for column in before if repr(before[column]) != repr(after[column])} == {"image", "origin"}
        origin = json.loads(after["origin"])
        assert before["species"][0] in origin["prompt"]
        assert set(origin["models"]) == {"diffusion_model", "controlnet", "hed"}
    card = (tmp_path / "README.md").read_text()
    assert origin["models"]["controlnet"] in card
    assert "spac stylize" in card
    assert str(tiny_folders()["hed"].parent) not in card + (tmp_path / "spac.json").read_text() + after["origin"]


def test_ranks_share_the_work_and_a_stopped_run_resumes(plain, tmp_path, monkeypatch):
    whole = spac.stylize(plain, out=tmp_path / "whole", style="harmonize")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    parts = spac.stylize(plain, out=tmp_path / "parts", style="harmonize")
    written = {path: path.stat().st_mtime_ns for path in parts.rglob("*.parquet")}
    assert 0 < len(written) < len(list(whole.rglob("*.parquet")))
    monkeypatch.undo()
    spac.stylize(plain, out=parts, style="harmonize")
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert open_folder(parts).contents == open_folder(whole).contents != open_folder(plain).contents


def test_nothing_is_overwritten_or_painted_twice(plain, tmp_path):
    with pytest.raises(SpacError, match="other settings"):
        spac.stylize(plain, out=plain, style="harmonize")
    with pytest.raises(SpacError, match="would change nothing"):
        spac.stylize(plain, out=tmp_path / "same", style="plain")
    once = spac.stylize(plain, out=tmp_path / "once", style="harmonize")
    with pytest.raises(SpacError, match="already painted"):
        spac.stylize(once, out=tmp_path / "twice", style="harmonize")


def test_missing_weights_stop_the_run_and_write_nothing(plain, tmp_path):
    with pytest.raises(SpacError, match=r"Cannot load .*absent"):
        spac.stylize(plain, out=tmp_path / "out", **tiny_options(diffusion_model=tmp_path / "absent"))
    assert not (tmp_path / "out").exists()
