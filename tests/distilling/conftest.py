from dataclasses import replace

import pytest
from torch.nn import functional

from spac.core.skeleton import Skeleton
from spac.models import ModelConfig
from tests.models.conftest import tiny_backbone  # noqa: F401
from tests.tiny_models import DOTS, TINY, answer_with, random_model


@pytest.fixture
def teacher(monkeypatch, tiny_backbone):  # noqa: F811
    """In the starter's place, a model that finds the red, green and blue dot, and takes the last to be hidden."""
    model = random_model(Skeleton.from_names(DOTS), replace(TINY, classifier=True))
    model.network.classifier.keypoint_biases[2] = -3
    answer_with(
        monkeypatch,
        model,
        lambda crops: functional.adaptive_avg_pool2d(2 * crops - crops.sum(1, keepdim=True), 16) / 20,
    )
    blank = model.network.features
    monkeypatch.setattr(model.network, "features", lambda crops: blank(crops) + 1)
    monkeypatch.setattr("spac.distilling.run.load_model", lambda *_: model)
    monkeypatch.setattr("spac.distilling.run.STUDENT", ModelConfig("resnet-18", "none", size=48))
    monkeypatch.setattr("spac.models.resnet._STAGES", ((8, 1), (16, 1), (24, 1), (32, 1)))
    monkeypatch.setattr("spac.models.resnet._WIDTH", 16)
    monkeypatch.setattr("spac.models.resnet.ResNet.channels", 16)
    monkeypatch.setattr("spac.distilling.clips._CUTOUT", (72, 72))
    monkeypatch.setattr("spac.distilling.report._TIMED_FRAMES", (4, 4))
    return model
