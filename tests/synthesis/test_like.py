import shlex
from dataclasses import replace

import numpy as np
import pytest

import spac
from spac.animals.building import typical_animal
from spac.animals.places import Placer
from spac.animals.species import load_species
from spac.cli import main
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.meshes import distances
from spac.core.places import Place, places_on
from spac.core.skeleton import SKELETONS, Skeleton
from spac.formats.cards import Terms
from spac.formats.parquet.dataset import open_folder, read_parquet
from spac.hub.uploads import dataset_files
from spac.priors import bundled_prior
from spac.synthesis.like import fitting, matching
from spac.synthesis.like.colours import coats_like, cut_background
from spac.synthesis.like.lifting import lift
from spac.synthesis.like.probes import render_probe
from spac.synthesis.scenes import SceneSettings, render_sample
from spac.synthesis.workers import RenderPool
from spac.training.recipe import Recipe
from tests.formats.labelled import coco, save_json, save_photo
from tests.tiny_models import random_model, write_backbones

HORSE = typical_animal(load_species("horse"))
ANCHORS = Skeleton.from_names(HORSE.anchors.names)
SCENE = SceneSettings(("horse",), count=12, size=(96, 96), skeleton=ANCHORS, overrides=fitting._PORTRAIT)


@pytest.fixture(scope="module")
def pool():
    with RenderPool(1) as running:
        yield running


def as_guesses(samples):
    truth = Keypoints.concatenate([sample.keypoints for sample in samples])
    return replace(truth, scores=np.ones(truth.labelled.shape))


def test_keypoints_are_lifted_to_where_they_were_placed_and_noise_is_not(pool):
    skeleton = Skeleton.from_names(["girth", "left_cannon", "right_cannon", "nose", "tail_rope"])
    truth = {
        "girth": Place("trunk", 0.3, "bottom"),
        "left_cannon": Place("left_back_leg", 0.7, "front"),
        "nose": Place(keypoint="nose", shift=(0, 0.05, 0)),
        "tail_rope": Place("tail"),
    }
    labelled = replace(SCENE, skeleton=skeleton, places=places_on(skeleton, truth))
    guesses = as_guesses(pool.run(render_sample, labelled, index) for index in range(12))
    guesses.xy[:, -1] = np.random.default_rng(0).uniform(0, 96, (12, 2))
    guesses.xy[0, :-1] += 30  # one picture is all wrong
    found = lift(guesses, [pool.run(render_probe, SCENE, index) for index in range(12)], HORSE, mirrorable=True)
    assert found.pop("tail_rope").agreement < 0.5 and found["nose"].place.keypoint == "nose"
    body = Placer(HORSE)
    for name, (place, agreement) in found.items():
        assert agreement > 0.85 and distances(body.anchor(place)[0], body.anchor(truth[name])[0]) < 0.03 * body.height


def test_views_proportions_and_colours_are_recovered(pool, tmp_path):
    (file := tmp_path / "lanky.toml").write_text(
        'base = "horse"\nvariety = 0\nneck = { length = 0.8 }\nskin = { tack = 0 }\ncoats = [{ colors = ["#2040c0"] }]'
    )
    views = SCENE.overrides.but(azimuth=(70, 100), elevation=35, behaviour="walking")
    samples = [pool.run(render_sample, replace(SCENE, species=(str(file),), overrides=views), n) for n in range(6)]
    matches = matching.match_poses(as_guesses(samples), HORSE, bundled_prior("hoofed"), (), np.random.default_rng(0))
    ranges, factors = matches.ranges(), matches.proportions()
    assert 10 < ranges.elevation[0] < 35 < ranges.elevation[1] < 60
    assert 20 < ranges.azimuth[0] < 70 and 100 < ranges.azimuth[1] < 160
    assert factors["neck"] > 1.15 > max(factors["legs"], factors["trunk"], factors["head"])
    assert matches.unseen(["walking", "lying-flat"]) == ["lying-flat"]
    own = coats_like(load_species("horse"), [one.image for one in samples], [one.keypoints for one in samples])[0]
    red, _, blue = np.array([list(bytes.fromhex(color[1:])) for color in own["colors"]]).T
    assert (blue > 1.5 * red).all()


def test_a_background_holds_nothing_of_any_animal():
    image, boxes = np.zeros((60, 100, 3), np.uint8), np.array([[50, 10, 20, 30], [30, 20, 10, 10]])
    image[10:40, 50:70] = image[20:30, 30:40] = 255
    piece = cut_background(image, boxes)
    assert piece.shape == image.shape and not piece.any()
    assert cut_background(image, np.array([[5, 5, 90, 50]])) is None


def test_the_saved_files_render_the_same_again_and_the_photos_are_credited(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SPAC_BACKBONES", str(write_backbones(tmp_path / "backbones")))
    monkeypatch.setattr(fitting, "load_model", lambda *_: random_model(SKELETONS["full"]))
    for module, name, value in ((fitting, "_PROBES", 2), (fitting, "_PROBES_A_SPECIES", 1), (matching, "_POSES", 10)):
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(fitting, "Recipe", lambda: Recipe(readout_crops=8, readout_steps=2))
    save_photo(tmp_path / "a.jpg")
    labels = save_json(tmp_path / "secret-valley.json", coco(names=["nose", "left_eye", "tuft"]))
    common = {"count": 2, "size": 64, "workers": 1, "background_share": 1}
    out = spac.generate(["zebra", "pig"], like=labels, out=tmp_path / "first", **common)
    dataset = read_parquet(out)
    assert dataset.skeleton.names == ("nose", "left_eye", "tuft")
    assert len({one.species[0] for one in dataset.records}) == 1
    assert "unlabelled: tuft" in caplog.text and not any(one.keypoints.labelled[:, 2].any() for one in dataset.records)

    monkeypatch.chdir(out / "like")
    command = (out / "like/found.txt").read_text().splitlines()[-1].replace("--count N", "--count 2 --size 64")
    assert main([*shlex.split(command)[1:], "--workers", "1"]) == 0
    assert open_folder("DIR").contents == open_folder(out).contents

    files = dataset_files(out, "owner/zebras", Terms(), tmp_path)
    assert b"license: other" in files["README.md"] and b"author's own photos" in files["README.md"]
    assert "parts of your photos" in caplog.text and b"secret-valley" not in files["README.md"]
    assert not any(name.startswith("like") for name in files)


def test_held_out_photos_are_never_looked_at(tmp_path):
    save_photo(tmp_path / "a.jpg")
    with pytest.raises(SpacError, match="training photos"):
        spac.generate(like=save_json(tmp_path / "test.json", coco()), count=1, out=tmp_path / "out")


def test_a_deeplabcut_config_alone_is_a_skeleton(tmp_path, caplog):
    (config := tmp_path / "config.yaml").write_text("scorer: A\nbodyparts: [snout, left_ear, banana]\nskeleton: []")
    out = spac.generate("chimpanzee", skeleton=config, count=1, size=64, workers=1, occluders=False, out=tmp_path / "o")
    assert read_parquet(out).records[0].keypoints.labelled[0].tolist() == [True, True, False]
    assert "unlabelled: banana" in caplog.text and (out / "keypoints.png").is_file()
