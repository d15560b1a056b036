import tomllib

import numpy as np
import pytest

import spac
from spac.animals.rigs import load_rig
from spac.cli import main
from spac.core.images import read_image
from spac.synthesis import rig_preview, sketches
from tests.animals.gltf.toys import Toy, chain, horse


@pytest.fixture
def file(tmp_path, monkeypatch):
    for module in (rig_preview, sketches):
        monkeypatch.setattr(module, "TILE", 160)
    return Toy(horse()).save(tmp_path / "toy.glb")


def test_the_command_writes_a_preview_and_a_mapping_that_changes_nothing(file, capsys):
    before = load_rig(file)
    assert main(["rig", str(file)]) == 0
    assert "toy: hoofed" in capsys.readouterr().out
    assert tomllib.loads(file.with_suffix(".mapping.toml").read_text())["bones"]["left_hock"] == "left_hock"
    np.testing.assert_array_equal(load_rig(file).anchors.points, before.anchors.points)
    preview = read_image(file.with_suffix(".preview.png"))
    assert all((preview == color).all(axis=-1).any() for color in ((0, 200, 255), (255, 130, 30)))


def test_a_corrected_mapping_is_previewed_and_kept(file, tmp_path):
    report = spac.rig(file, out=tmp_path / "out")
    first = report.preview_file.read_bytes()
    report.mapping_file.write_text("[nudges]\nnose = [0, 30, 0]")
    spac.rig(file, out=tmp_path / "out")
    assert report.mapping_file.read_text() == "[nudges]\nnose = [0, 30, 0]"
    assert report.preview_file.read_bytes() != first


def test_a_dataset_shows_the_mapping_in_use_and_keeps_an_edited_one(file, tmp_path, caplog):
    written = rig_preview.leave_preview(file, tmp_path / "data").mapping_file
    written.write_text('species = "okapi"')
    assert rig_preview.leave_preview(file, tmp_path / "data").mapping.species == "toy"
    assert written.read_text() == 'species = "okapi"'
    assert "kept but not used" in caplog.text


def test_a_rig_whose_limbs_are_not_found_gets_a_mapping_to_fill_in(tmp_path):
    snake = Toy(chain(None, "a b c d", [(x, 0, 0) for x in range(5)], [0.2] * 4)).save(tmp_path / "snake.glb")
    with pytest.raises(spac.SpacError, match="name its leg bones in"):
        spac.rig(snake)
    assert '#   "c"' in (tmp_path / "snake.mapping.toml").read_text()


def test_a_users_picture_of_the_previews_name_is_kept(file, caplog):
    mine = file.with_suffix(".preview.png")
    mine.write_text("mine")
    with pytest.raises(spac.SpacError, match="already holds"):
        spac.rig(file)
    rig_preview.leave_preview(file, file.parent)
    assert mine.read_text() == "mine" and "is kept" in caplog.text
