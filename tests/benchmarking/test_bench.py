import json

import pytest

from spac.cli import main


def test_a_folder_with_no_photos_is_refused_before_any_timing(tmp_path, capsys):
    assert main(["bench", "--photos", str(tmp_path)]) == 1
    assert "no photo" in capsys.readouterr().err


def test_every_job_is_reported_beside_its_baseline(capsys):
    assert main(["bench", "--count", "16", "--json"]) == 0
    speeds = json.loads(capsys.readouterr().out)
    assert list(speeds) == ["generate", "train", "predict", "photo"]
    for speed in speeds.values():
        assert speed["ratio"] == pytest.approx(speed["ours"] / speed["baseline"], rel=0.05, abs=0.01)
