from dataclasses import replace

import numpy as np
import pytest

from spac.core.dataset import Dataset, Record
from spac.core.keypoints import Keypoints
from spac.core.skeleton import AP10K, Skeleton
from spac.evaluation.scoring import score
from spac.models import PoseModel
from spac.training import namesakes
from spac.training.splits import Split

PLACES = np.array([(x, y) for x in range(10, 100, 20) for y in range(10, 100, 25)][:17], float)
ANATOMY = {"nose": "nose"} | {
    f"{side}_{theirs}": f"{side}_{ours}"
    for side in ("left", "right")
    for theirs, ours in (("elbow", "shoulder"), ("front_knee", "elbow"), ("knee", "knee"))
}
MISNAMED = {theirs: ours for theirs, ours in ANATOMY.items() if theirs != ours}


def animals(meanings, count=6, noise=1.5, synthetic=False):
    skeleton, rng = Skeleton.from_names(meanings), np.random.default_rng(len(meanings))
    places, records = PLACES[[AP10K.names.index(name) for name in meanings.values()]], []
    for n in range(count):
        xy = places[None] + rng.normal(0, noise, places.shape)
        found = Keypoints(skeleton, xy, np.full(xy.shape[:2], 2), np.array([[0.0, 0, 100, 100]]))
        records.append(Record(n, f"{n}.jpg", None, found, ("dog",), (n,)))
    return Dataset(skeleton, tuple(records), synthetic)


OURS = animals({name: name for name in AP10K.names}, noise=0, synthetic=True)


def test_evaluation_names_the_point_that_a_label_lies_on():
    result = score(animals(ANATOMY), OURS)
    assert result.misnamed == MISNAMED
    assert "your left_elbow lies on the model's left_shoulder" in result.to_text()


@pytest.mark.parametrize(
    "labels",
    [animals(ANATOMY, count=1), animals(ANATOMY, noise=25), animals({"nose": "nose", "left_foot_pad": "left_knee"})],
    ids=["too few", "scattered", "only a new name"],
)
def test_nothing_is_said_unless_it_is_plain(labels):
    assert score(labels, OURS).misnamed == {}


def test_the_starter_and_the_renders_take_on_the_user_s_meanings(monkeypatch):
    monkeypatch.setattr(namesakes, "predict_dataset", lambda *_, **__: OURS.records)
    labels, fitted = animals(ANATOMY), replace(animals(ANATOMY, noise=0), synthetic=True)
    starter, split = namesakes.in_users_names(PoseModel(None, AP10K, True), Split(AP10K, (labels, OURS, fitted)))
    ours, theirs = labels.skeleton.shared_with(starter.skeleton)
    assert {labels.skeleton.names[a]: AP10K.names[b] for a, b in zip(ours, theirs, strict=True)} == ANATOMY
    assert split.skeleton == labels.skeleton and split.training[2] is fitted
    assert split.training[1].records[0].keypoints.xy == pytest.approx(fitted.records[0].keypoints.xy)
