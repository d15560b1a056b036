import json
from dataclasses import replace
from pathlib import Path

import pytest

import spac
from spac.comparison.experiments import divide_photos
from spac.comparison.results import Comparison
from spac.core.dataset import Dataset
from spac.formats import write_dataset
from tests.blobs import SKELETON, points_in, record
from tests.models.conftest import tiny_backbone  # noqa: F401
from tests.tiny_models import TINY, dots


def photos(*splits):
    boxes = points_in([0, 0, 9, 9])
    return Dataset(SKELETON, tuple(record(n, f"{n}", boxes, image=Path(f"{n}"), split=s) for n, s in enumerate(splits)))


def ids(dataset):
    return {one.id for one in dataset.records}


def test_a_fifth_is_held_out_and_the_rest_can_be_capped():
    training, test, related = divide_photos(photos(*[None] * 20), None, 10, seed=0)
    assert (len(training), len(test), ids(training) & ids(test), related) == (10, 4, set(), 0)


def test_the_fifth_is_a_whole_video_or_else_is_said_not_to_be_held_out(tmp_path):
    def frames(videos):
        data = photos(*[None] * 20)
        return replace(data, records=tuple(replace(r, name=f"v{r.id % videos}.mp4/{r.id}") for r in data.records))

    _, test, related = divide_photos(frames(4), None, None, seed=0)
    assert (len(test), len({id % 4 for id in ids(test)}), related) == (5, 1, 0)
    training, test, related = divide_photos(frames(1), None, None, seed=0)
    assert "not held out: 4 test photos" in Comparison(tmp_path, len(training), len(test), related).to_text()


def test_a_validation_split_that_is_tested_on_never_chooses_the_checkpoint():
    training, test, _ = divide_photos(photos("train", "validation", "train"), None, None, seed=0)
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
        assert (report["photos"] + report["unseen"], report["renders"]) == counts
    assert result.plot.stat().st_size

    monkeypatch.setattr(
        "spac.training.trainer.Trainer.run", lambda self: pytest.fail("A finished model was trained again.")
    )
    assert spac.compare(tmp_path / "labels", out=out, **options).to_dict() == result.to_dict()
    with pytest.raises(spac.SpacError, match="already holds something else"):
        spac.compare(tmp_path / "labels", out=tmp_path / "photos", **options)
