import numpy as np
import pytest
import torch

import spac
from spac.models import load_model
from tests.blobs import SKELETON
from tests.models.conftest import tiny_backbone  # noqa: F401
from tests.tiny_models import random_model


def test_the_export_predicts_as_the_model_does(tmp_path, monkeypatch):
    pytest.importorskip("onnxscript")
    monkeypatch.setattr("spac.models.pose_model.fastest_dtype", lambda device: torch.float32)
    random_model(SKELETON).save(tmp_path / "model")
    images = [np.random.default_rng(0).integers(256, size=(90, 120, 3), dtype=np.uint8)] * 2
    boxes = [np.array([[10.0, 20, 60, 40], [50, 5, 70, 80]]), np.empty((0, 4))]
    model = load_model(tmp_path / "model", "cpu")
    between = model.predict(images, boxes, flip_test=False)[0].scores.min(axis=1).mean()
    monkeypatch.setattr("spac.models.heatmaps.DOUBTFUL_SCORE", float(between))  # so that one animal is mirrored
    out = spac.export(tmp_path / "model", out=tmp_path / "model.onnx")
    expected, _ = model.predict(images, boxes)
    found, nobody = load_model(out).predict(images, boxes)
    assert (found.skeleton, len(nobody)) == (SKELETON, 0)
    assert found.xy == pytest.approx(expected.xy, abs=0.05)
    assert found.scores == pytest.approx(expected.scores, abs=0.005)
    assert b"site-packages" not in out.read_bytes()
    with pytest.raises(spac.SpacError, match="something else"):
        spac.export("starter", out=out)
    monkeypatch.setattr("spac.inference.onnx_export.load_model", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):  # the same job is let through
        spac.export(tmp_path / "model", out=out)
    out.write_bytes(out.read_bytes().replace(b"nose", b"Nose"))
    with pytest.raises(spac.SpacError, match="something else"):
        spac.export(tmp_path / "model", out=out)


def test_another_file_is_refused(tmp_path):
    pytest.importorskip("onnxruntime")
    (tmp_path / "a.onnx").write_text("not a model")
    with pytest.raises(spac.SpacError, match="not written by"):
        load_model(tmp_path / "a.onnx")
