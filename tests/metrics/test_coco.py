import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from spac.formats import write_predictions
from spac.metrics.coco import coco_ap
from tests.blobs import SKELETON, points_in, record


@pytest.mark.parametrize("seed", range(3))
def test_equal_to_pycocotools_on_files(seed, tmp_path):
    rng = np.random.default_rng(seed)
    truth = [points_in(rng.integers(30, 90, (rng.integers(4), 4))) for _ in range(15)]
    guesses = [points_in([*true.boxes[rng.integers(2) :], (5, 5, 40, 40)]) for true in truth]
    guesses = [
        replace(one, xy=one.xy + rng.normal(0, 1.5, one.xy.shape), scores=rng.random(one.xy.shape[:2]))
        for one in guesses
    ]
    write_predictions([record(n + 1, f"{n}.jpg", one) for n, one in enumerate(truth)], SKELETON, "coco", tmp_path / "t")
    results = [
        {"image_id": n + 1, "category_id": 1, "keypoints": np.c_[xy, scores].ravel().tolist(), "score": scores.mean()}
        for n, one in enumerate(guesses)
        for xy, scores in zip(one.xy, one.scores, strict=True)
    ]
    labels = COCO()
    labels.dataset = {"info": {}, **json.loads((tmp_path / "t").read_text())}
    labels.createIndex()
    reference = COCOeval(labels, labels.loadRes(results), "keypoints")
    reference.params.kpt_oks_sigmas = np.array(SKELETON.sigmas)
    reference.evaluate(), reference.accumulate(), reference.summarize()

    ours = coco_ap(guesses, truth, [["zebra"] * len(one) for one in truth])
    assert [ours.mean.value, ours.ap50, ours.ap75] == pytest.approx(100 * reference.stats[:3])
    assert 0 < ours.mean.low < ours.mean.value < ours.mean.high < 100


def test_each_species_is_scored_on_its_own_pictures():
    found = coco_ap([points_in([0, 0, 50, 50], 1.0), points_in([])], [points_in([0, 0, 50, 50])] * 2, [["a"], ["b"]])
    assert {name: each.value for name, each in found.species.items()} == {"a": 100, "b": 0}
