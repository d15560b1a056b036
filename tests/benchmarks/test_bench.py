import json
import math
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from spac.benchmarks import jobs
from spac.benchmarks.inputs import Inputs
from spac.cli import main
from spac.core.images import read_image
from spac.formats import write_dataset, write_predictions
from spac.inference.detector import whole_frames
from spac.models import load_model
from spac.training import Recipe
from tests.blobs import write_video
from tests.distilling.conftest import teacher, tiny_backbone  # noqa: F401
from tests.tiny_models import TINY, dots


def test_a_folder_with_no_photos_is_refused_before_any_timing(tmp_path, capsys):
    assert main(["bench", "--photos", str(tmp_path)]) == 1
    assert "no photo" in capsys.readouterr().err


def test_the_chosen_rows_are_reported_with_the_machine(capsys):
    assert main(["bench", "photo", "generate", "--count", "16", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert list(rows) == ["generate", "photo"] and rows["photo"]["photos"] == 2 and 0 <= rows["photo"]["pck"] <= 100
    assert all(0 < row[side] < math.inf and row["cpu"] for row in rows.values() for side in ("ours", "baseline"))


def test_training_is_timed_as_a_whole_run_and_scored(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(jobs, "train", partial(jobs.train, recipe=Recipe(model=TINY, readout_crops=8)))
    monkeypatch.setattr("spac.benchmarks.resnet._SIZE", (32, 32))
    for seed, split in enumerate(("train", "validation")):
        write_dataset(dots(tmp_path / "dots", 3, seed=seed, split=split), "coco", tmp_path / split)
    assert main(["bench", "train", "--count", "16", "--labels", *map(str, tmp_path.glob("[tv]*"))]) == 0
    _, _, row, _, machine = capsys.readouterr().out.splitlines()
    assert min(map(float, row.split("|")[2:5])) > 0 and float(row.split("|")[5]) > 50 and "threads" in machine


def test_both_sides_predict_the_same_crops_and_frames(tmp_path, monkeypatch, teacher):  # noqa: F811
    crops = []
    baseline = SimpleNamespace(predict=lambda pictures: crops.append(sum(len(boxes) for _, boxes in pictures)))
    monkeypatch.setattr(jobs, "ResNetBaseline", lambda _: baseline)
    monkeypatch.setattr(jobs, "load_model", lambda *source, device=None: load_model(*source) if source else teacher)
    monkeypatch.setattr(jobs, "Detector", lambda device: whole_frames)
    labels = dots(tmp_path / "dots", 5, split="validation")
    write_dataset(labels, "coco", tmp_path / "labels")
    poses = [labels.records[n // 12] for n in range(60)]
    video = write_video(tmp_path / "a.mp4", (read_image(one.image) for one in poses))
    frames = [replace(one, id=n, name=f"a.mp4/{n:06d}", animal_ids=(n,)) for n, one in enumerate(poses)]
    write_predictions(frames, labels.skeleton, "coco", tmp_path / "a.json")
    own = {"labels": tmp_path / "labels", "video": video, "video_labels": tmp_path / "a.json"}
    rows = jobs.bench(["distilled", "predict", "video"], count=16, **own)
    assert crops == [1, 2, *[1] * 60]  # the first warms it
    assert min(rows["predict"]["pck"], rows["video"]["pck"], rows["distilled"]["teacher_pck"]) > 90
    assert rows["distilled"]["baseline"] == rows["video"]["baseline"] and "pck" in rows["distilled"]


def test_half_of_the_photos_show_no_animal(tmp_path):
    labels = dots(tmp_path / "dots", 4, split="validation")
    write_dataset(labels, "coco", tmp_path / "labels")
    photos, truth = Inputs(tmp_path, 64, [tmp_path / "labels"], None, None, None).photos
    assert [np.ptp(read_image(path), axis=(0, 1)).max() > 50 for path in photos] == [True, True, False, False]
    assert [one.image for one in truth.records] == photos[:2]
