"""Built-in animals, stripped of their bones and fitted with the starter."""

import numpy as np
import pytest
import trimesh

import spac
from spac.animals.building import build_animal
from spac.animals.rigs.mapping import mapping_path
from spac.animals.rigs.plain import standing
from spac.animals.rigs.plain.joints import Survey, seen_plan
from spac.animals.rigs.rig import open_rig
from spac.animals.species import load_species
from spac.benchmarks.plain_meshes import save_stripped, score
from spac.cli import main
from spac.core.images import read_image
from spac.synthesis import mesh_fitting, mesh_views, rig_preview, sketches
from tests.animals.gltf.test_plain import plain_horse


def built(species):
    return build_animal(load_species(species), np.random.default_rng(1))


def test_a_turned_mesh_is_fitted_once_rendered_by_a_worker_and_has_its_true_keypoints(tmp_path, monkeypatch):
    fits = []
    monkeypatch.setattr(rig_preview, "leave_preview", lambda file, folder: fits.append(file))
    zebra = built("zebra")
    file = save_stripped(zebra, zebra.vertices, tmp_path / "mesh.glb", seed=0)
    out = spac.generate(animal=file, count=1, size=96, workers=1, out=tmp_path / "data")
    [record] = spac.read_dataset(out).records
    assert record.species[0] == "mesh" and record.keypoints.labelled.any()
    assert not mapping_path(file).exists()
    result = score(open_rig(fits[0]), zebra)
    errors = list(result.errors.values())
    assert np.mean(errors) < 0.03 and max(errors) < 0.08
    assert result.plan == "hoofed" and result.drag < 0.01


@pytest.mark.parametrize("species", ["big-cat", "macaque"])
def test_the_plan_shows_in_where_keypoints_lie(species):
    animal = built(species)
    points = dict(zip(animal.anchors.names, animal.anchors.points, strict=True))
    assert seen_plan(Survey(points, dict.fromkeys(points, 1))) == animal.plan


def test_a_whole_mapping_is_previewed_with_no_model(tmp_path, monkeypatch, capsys):
    monkeypatch.delattr(mesh_fitting, "load_model")
    for module in (rig_preview, sketches):
        monkeypatch.setattr(module, "TILE", 160)
    assert main(["rig", str(plain_horse(tmp_path))]) == 0
    assert "toy: hoofed" in capsys.readouterr().out
    height, width, _ = read_image(tmp_path / "toy.preview.png").shape
    assert height == width, "a third row shows the grid"


def test_what_is_no_animal_is_refused_with_a_preview_and_no_usable_joints(tmp_path, monkeypatch):
    monkeypatch.setattr(standing, "_WAYS", 1)
    monkeypatch.setattr(mesh_views, "_RING", mesh_views._RING[::3])
    trimesh.creation.torus(1, 0.1).export(tmp_path / "ring.obj")
    with pytest.raises(spac.SpacError, match=r"Cannot fit a body to ring\.obj: .*ring\.preview\.png"):
        spac.rig(tmp_path / "ring.obj")
    assert (read_image(tmp_path / "ring.preview.png") == (255, 0, 0)).all(axis=-1).any()
    assert "\n# left_hock = [" in (tmp_path / "ring.mapping.toml").read_text()
