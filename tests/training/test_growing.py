from dataclasses import replace

import numpy as np
import torch

from spac.core.skeleton import SKELETONS
from spac.training import Recipe
from spac.training.batches import CropMaker
from spac.training.classifying import fit_classifier, keep_body_plan
from spac.training.growing import grown
from tests.tiny_models import TINY, dots, random_model


def test_a_grown_model_starts_with_its_teacher_s_heatmaps(tmp_path):
    data = dots(tmp_path, 8)
    model = random_model(data.skeleton, replace(TINY, taps=(-1,)))
    maker = CropMaker([data], data.skeleton, TINY, Recipe(), 0, "growing")
    larger, pixels = grown(model, maker, 64), maker.batch(range(100, 104)).pixels
    with torch.no_grad():
        ours, theirs = (one.network.eval()(pixels).flatten() for one in (larger, model))
    assert larger.network.backbone.channels == 2 * model.network.backbone.channels
    assert np.corrcoef(ours, theirs)[0, 1] > 0.9


def test_the_classifier_learns_the_flags_and_the_body_plan(tmp_path):
    model, rng = random_model(dots(tmp_path, 1).skeleton, replace(TINY, classifier=True)), np.random.default_rng(0)
    local, whole = rng.normal(5, 1, (400, 3, 129)), rng.normal(5, 1, (400, 128))
    flags, primate = 2 * (local[..., -1] < 5), np.arange(400) % 2 == 0
    whole[primate] += 1
    fit_classifier(model, local, whole, flags, primate)
    chances = model.network.classifier(torch.tensor(local), torch.tensor(whole)).numpy()
    assert ((chances > 0.5) == np.column_stack([flags > 0, primate])).mean(axis=0).min() > 0.95


def test_a_run_that_kept_nothing_leaves_the_body_plan_alone():
    model = random_model(SKELETONS["both"], replace(TINY, classifier=True))
    keep_body_plan(model, model, [])
    assert model.network.classifier.primate_bias == 0
