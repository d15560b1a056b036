import json
import math
from types import SimpleNamespace

import pytest

from spac.benchmarks import jobs
from spac.cli import main
from spac.formats import read_dataset
from tests.fake_samples import fake_dataset


def test_a_folder_with_no_photos_is_refused_before_any_timing(tmp_path, capsys):
    assert main(["bench", "--photos", str(tmp_path)]) == 1
    assert "no photo" in capsys.readouterr().err


def test_every_job_is_reported_beside_its_baseline(capsys):
    assert main(["bench", "--count", "16", "--json"]) == 0
    speeds = json.loads(capsys.readouterr().out)
    assert list(speeds) == ["generate", "train", "predict", "photo", "video"]
    assert all(0 < speed[side] < math.inf for speed in speeds.values() for side in ("ours", "baseline"))


def test_both_sides_count_the_same_crops_and_no_warm_up(tmp_path, monkeypatch):
    clock = [0.0]

    def taking(seconds):
        return lambda *_, **__: clock.append(clock[-1] + seconds) or []

    monkeypatch.setattr(jobs, "time", SimpleNamespace(perf_counter=lambda: clock[-1]))
    monkeypatch.setattr(jobs, "load_model", lambda: SimpleNamespace(predict=taking(100)))
    monkeypatch.setattr(jobs, "predict", taking(2))
    records = read_dataset(fake_dataset(tmp_path / "renders")).split("validation").records
    crops = sum(len(record.keypoints) for record in records)
    ours, baseline = jobs._predict(tmp_path, SimpleNamespace(predict=taking(3)))
    assert (ours, baseline) == pytest.approx((crops / 2, crops / (3 * len(records))))
