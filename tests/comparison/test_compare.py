import json

import pytest

import spac
from spac.comparison.experiments import divide_photos
from spac.core.dataset import Dataset
from spac.formats import write_dataset
from tests.blobs import SKELETON, points_in, record
from tests.models.conftest import tiny_backbone  # noqa: F401
from tests.tiny_models import TINY, dots


def photos(*splits):
    boxes = points_in([0, 0, 9, 9])
    return Dataset(SKELETON, tuple(record(n, f"{n}", boxes, image=f"{n}", split=s) for n, s in enumerate(splits)))


def ids(dataset):
    return {one.id for one in dataset.records}


def test_a_fifth_is_held_out_and_the_rest_can_be_capped():
    training, test = divide_photos(photos(*[None] * 20), None, 10, seed=0)
    assert (len(training), len(test), ids(training) & ids(test)) == (10, 4, set())


def test_a_validation_split_that_is_tested_on_never_chooses_the_checkpoint():
    training, test = divide_photos(photos("train", "validation", "train"), None, None, seed=0)
    assert (ids(training), ids(test)) == ({0, 2}, {1})


def test_test_photos_among_the_training_photos_are_refused():
    with pytest.raises(spac.SpacError, match="1 test photos are also"):
        divide_photos(photos(None, None), photos(None), None, seed=0)


def test_the_papers_rows_go_on_without_diffusion_and_resume(tmp_path, monkeypatch):
    """Dots stand in for the renders, so that no GL is needed. Their colours are swapped, to mislead."""
    asked = []

    def generate(*, out, poses, **options):
        asked.append((poses, options["skeleton"]))
        if not out.exists():
            made = dots(tmp_path / poses, 4, {"nose": "lime", "tail": "red"}, seed=len(poses))
            write_dataset(made, "coco", out)
        return out

    monkeypatch.setattr("spac.synthesis.generation.generate", generate)
    write_dataset(dots(tmp_path / "photos", 5), "coco", tmp_path / "labels")
    options = {
        "species": "horse",
        "styles": ["bi-controlnet"],
        "weights": TINY.weights,
        "decoder": "simple",
        "steps": 1,
    }
    monkeypatch.setattr("spac.styling.readiness.why_no_diffusion", lambda *_, **__: "The weights are elsewhere.")
    out = tmp_path / "out"
    result = spac.compare(tmp_path / "labels", out=out, **options)

    rows = {row.name: row for row in result.rows}
    assert [poses for poses, _ in asked] == ["vae", "uniform"]
    assert [name for name, row in rows.items() if row.not_run] == ["bi-controlnet only", "real + bi-controlnet"]
    assert "Not run: bi-controlnet only. The weights are elsewhere." in (out / "comparison.md").read_text()
    assert all(list(row.pck.keypoints) == ["nose", "tail"] for row in rows.values() if row.pck)
    assert [name for name, row in rows.items() if row.pck_all] == ["real only", "real + plain"]
    gain = rows["plain only"].pck.mean.value - rows["real only"].pck.mean.value
    assert rows["plain only"].gain.value == pytest.approx(gain)
    assert gain < 0
    for folder, counts in {"real-only": (4, 0), "plain-only": (0, 4), "real-and-plain": (4, 4)}.items():
        report = json.loads((out / "models" / folder / "report.json").read_text())
        assert (report["photos"], report["renders"]) == counts
    assert result.plot.stat().st_size

    monkeypatch.setattr(
        "spac.training.trainer.Trainer.run", lambda self: pytest.fail("A finished model was trained again.")
    )
    assert spac.compare(tmp_path / "labels", out=out, **options).to_dict() == result.to_dict()
    with pytest.raises(spac.SpacError, match="already holds something else"):
        spac.compare(tmp_path / "labels", out=tmp_path / "photos", **options)
