"""Several ranks give the output of one process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import spac
from spac.core.images import save_image
from tests.blobs import SeeingModel, find_blobs, picture, write_video
from tests.inference.test_reruns import everything
from tests.inference.test_videos import passing

RUN = """
import spac, sys
from tests.blobs import SeeingModel, find_blobs
found = spac.predict("in", out="many/k.csv", overlays="many/drawn", model=(model := SeeingModel()), detector=find_blobs)
print(len(found.files), len(model.calls))
"""


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(20):
        save_image(picture((10 + number, 20, 40, 30)), tmp_path / "in" / f"{number}.png")
    for length in (5, 6):
        write_video(tmp_path / "in" / f"clip-{length}.mp4", passing(length))
    (tmp_path / "in" / "damaged.jpg").write_text("no picture")


def predict(folder, **options):
    model = SeeingModel()
    spac.predict("in", out=f"{folder}/k.csv", model=model, detector=find_blobs, **options)
    return len(model.calls)


def written(folder):
    return {path.relative_to(folder): content for path, content in everything(Path(folder)).items()}


def test_three_ranks_at_once_share_the_work_and_one_writes():
    alone = predict("one", overlays="one/drawn")
    shared = os.environ | {"WORLD_SIZE": "3", "PYTHONPATH": str(Path(__file__).parents[2])}
    ranks = [
        subprocess.Popen([sys.executable, "-c", RUN], env=shared | {"RANK": str(n)}, stdout=subprocess.PIPE)
        for n in range(3)
    ]
    files, calls = zip(*(map(int, rank.communicate()[0].split()) for rank in ranks), strict=True)
    assert sorted(files) == [0, 0, 1] and sum(calls) == alone and min(calls) > 0
    assert written("many") == written("one")


def test_one_process_finishes_what_ranks_left_and_ranks_repeat_nothing(monkeypatch):
    alone = predict("one")
    with monkeypatch.context() as ranked:
        ranked.setenv("WORLD_SIZE", "2")
        first = predict("many")
    assert not Path("many/k.csv").exists() and first + predict("many") == alone
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "10":
        monkeypatch.setenv("RANK", rank)
        assert predict("many") == 0
    assert written("many") == written("one")
