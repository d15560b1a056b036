"""Built-in animals, stripped of their bones and fitted with the starter."""

import re

import numpy as np
import pytest
import trimesh

import spac
from spac.animals.building import build_animal
from spac.animals.rigs.plain import standing
from spac.animals.rigs.rig import open_rig
from spac.animals.species import load_species
from spac.benchmarks.plain_meshes import save_stripped, score
from spac.cli import main
from spac.core.images import read_image
from spac.synthesis import mesh_fitting, mesh_views


def built(species):
    return build_animal(load_species(species), np.random.default_rng(1))


def test_a_turned_mesh_gets_its_true_keypoints_and_a_mapping_that_needs_no_model(tmp_path, monkeypatch, capsys):
    zebra = built("zebra")
    file = save_stripped(zebra, zebra.vertices, tmp_path / "mesh.glb", seed=0)
    assert main(["rig", str(file)]) == 0
    assert "mesh: hoofed" in capsys.readouterr().out
    monkeypatch.delattr(mesh_fitting, "load_model")
    result = score(open_rig(mesh_fitting.fitted(str(file))), zebra)
    errors = list(result.errors.values())
    assert np.mean(errors) < 0.03 and max(errors) < 0.08
    assert result.drag < 0.01


def test_a_bare_stl_is_fitted_once_and_rendered_by_a_worker(tmp_path):
    monkey = built("macaque")
    trimesh.Trimesh(monkey.vertices[:, (2, 0, 1)] * 1000, monkey.faces).export(tmp_path / "toy.stl")
    out = spac.generate(animal=tmp_path / "toy.stl", count=1, size=96, workers=1, out=tmp_path / "data")
    [sample] = spac.read_dataset(out).records
    assert sample.species[0] == "toy" and sample.keypoints.labelled.any()
    mapping = (out / "toy.mapping.toml").read_text()
    assert 'plan = "primate"' in mapping
    up = re.search(r"^up = \[(.*)\]", mapping, re.MULTILINE)[1]
    assert float(up.split(",")[2]) > 0.99
    assert not (tmp_path / "toy.mapping.toml").exists()


def test_what_is_no_animal_is_refused_with_a_preview_and_no_usable_joints(tmp_path, monkeypatch):
    monkeypatch.setattr(standing, "_WAYS", 1)
    monkeypatch.setattr(mesh_views, "_RING", mesh_views._RING[::3])
    trimesh.creation.torus(1, 0.1).export(tmp_path / "ring.obj")
    with pytest.raises(spac.SpacError, match=r"Cannot fit a body to ring\.obj: .*ring\.preview\.png"):
        spac.rig(tmp_path / "ring.obj")
    assert (read_image(tmp_path / "ring.preview.png") == (255, 0, 0)).all(axis=-1).any()
    assert "\n# left_hock = [" in (tmp_path / "ring.mapping.toml").read_text()
