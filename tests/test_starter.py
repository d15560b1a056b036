import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import spac
from spac import starter_recipe
from spac.animals.species import SPECIES_NAMES
from spac.core.keypoints import Keypoints
from spac.core.skeleton import SKELETONS
from spac.formats import read_dataset
from spac.inference import predict_dataset
from spac.metrics import pck
from spac.models import ModelConfig, load_model
from spac.models.config import STARTERS
from spac.synthesis.scenes import SceneOverrides, SceneSettings, render_sample
from spac.synthesis.workers import RenderPool


@pytest.fixture(scope="module", params=STARTERS)
def starter(request):
    return load_model(request.param)


def test_the_starter_finds_keypoints_on_new_renders_of_each_plan(starter):
    clear = SceneOverrides("walking", azimuth=70, elevation=5, night=False, herd=1, occluders=False)
    settings = SceneSettings(("zebra", "dog", "macaque"), count=3, seed=99, skeleton=SKELETONS["both"], overrides=clear)
    with RenderPool(1) as pool:
        samples = list(pool.map(partial(render_sample, settings), range(3)))
    found = starter.predict([one.image for one in samples], [one.keypoints.boxes for one in samples], flip_test=False)
    assert min(pck(points, one.keypoints).mean for points, one in zip(found, samples, strict=True)) > 0.75
    assert [bool(points.primate[0] > 0.5) for points in found] == [False, False, True]
    assert (starter.training["photos"], starter.training["species"]) == (0, list(SPECIES_NAMES))


def test_the_starter_works_on_real_zebras(starter, shared):
    photos = read_dataset(shared / "photos" / "zebra" / "dev.json")
    photos = replace(photos, records=photos.records[:6])
    found = Keypoints.concatenate([record.keypoints for record in predict_dataset(starter, photos, flip_test=False)])
    assert pck(found, Keypoints.concatenate([record.keypoints for record in photos.records])).mean > 0.8


def test_the_recipe_makes_a_model_with_its_notes_and_resumes(tmp_path, monkeypatch):
    small = {"batch_size": 2, "readout_crops": 0}
    stages, base_stages = (
        [replace(stage, recipe=replace(stage.recipe, model=ModelConfig(size=56), **small)) for stage in group]
        for group in (starter_recipe.STAGES, starter_recipe.BASE_STAGES)
    )
    monkeypatch.setattr(starter_recipe, "STAGES", stages)
    monkeypatch.setattr(starter_recipe, "BASE_STAGES", base_stages[:1])
    monkeypatch.setattr(starter_recipe, "BASE_RENDERS", {})
    monkeypatch.setattr(starter_recipe, "RENDERS", {"few": (("zebra", "macaque"), 4000)})
    report = spac.starter(out=tmp_path, workers=1, scale=0.001)
    assert spac.starter(out=tmp_path, workers=1, scale=0.001) == report
    assert load_model(tmp_path / "model").skeleton == SKELETONS["full"]
    training = json.loads((tmp_path / "model" / "config.json").read_text())["training"]
    assert training["renders"] + report.unseen == 4 and "guided the design" in " ".join(training["notes"])
    assert training["init"] == stages[-2].folder
    spac.starter(out=tmp_path / "again", init=tmp_path / "model", base=True, workers=1, scale=0.001)
    assert load_model(tmp_path / "again/model-base").config.classifier
    assert [(tmp_path / "again" / stage.folder).exists() for stage in stages] == [False, True, True]
    with pytest.raises(spac.SpacError, match="--scale"):
        spac.starter(out=tmp_path, scale=np.nan)
