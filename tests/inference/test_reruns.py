"""Nothing is replaced but the same job's own files, and no work is done twice."""

import csv
import errno
import os
import shutil
import subprocess
import sys

import pytest

import spac
from spac.core.images import save_image
from spac.inference import overlays, results
from tests.blobs import BlobModel, SeeingModel, find_blobs, picture, write_video


@pytest.fixture(autouse=True)
def cameras(tmp_path, monkeypatch):
    """Two cameras that give their photos the same names."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    for top, camera in enumerate(("camA", "camB"), 1):
        for number in range(10):
            save_image(picture((10 + number, 20 * top, 40, 30)), home / camera / f"{number}.png")


def predict(inputs, model=None, out="k.csv", **options):
    """The number of pictures that the model saw."""
    model = model or BlobModel()
    spac.predict(inputs, out=out, model=model, detector=find_blobs, **options)
    return sum(pictures for pictures, _ in model.calls)


def rows(path="k.csv"):
    with open(path) as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "journal" not in path.name}


def stopping(model, calls, stop):
    """The model, with `stop` called once it has answered that many times."""

    class Calls(list):
        def append(self, call):
            if len(self) == calls:
                stop()
            super().append(call)

    model.calls = Calls()
    return model


def interrupt():
    raise KeyboardInterrupt


def test_a_rerun_does_only_new_and_changed_inputs(tmp_path):
    assert [predict("camA", overlays="drawn") for _ in range(2)] == [10, 0]
    untouched = os.stat("drawn/0.jpg").st_mtime_ns  # noqa: PTH116
    save_image(picture((90, 20, 40, 30)), "camA/3.png")
    save_image(picture((99, 20, 40, 30)), "camA/new.png")
    assert predict("camA", overlays="drawn") == 2
    assert os.stat("drawn/0.jpg").st_mtime_ns == untouched  # noqa: PTH116
    assert predict("camA", out="fresh.csv", overlays="fresh") == 11 and rows() == rows("fresh.csv")
    assert (tmp_path / "home/drawn/3.jpg").read_bytes() == (tmp_path / "home/fresh/3.jpg").read_bytes()
    assert predict(["camA", "camB"], species="okapi") == 10
    assert [(row["image"], row["species"]) for row in rows()[10:12]] == [
        ("camA/new.png", "okapi"),
        ("camB/0.png", "okapi"),
    ]


def test_another_model_or_setting_does_everything_again():
    other, unknown = BlobModel(), BlobModel()
    other.fingerprint, unknown.fingerprint = "retrained", None
    assert [predict("camA"), predict("camA", fast=True), predict("camA", other, fast=True)] == [10, 10, 10]
    assert [predict("camA", unknown) for _ in range(2)] == [10, 20]


@pytest.mark.parametrize("other", ["another folder", "another card", "one photo", "another output"])
def test_one_camera_does_not_replace_the_other(tmp_path, other):
    predict("camA", overlays="drawn")
    if other == "another card":
        shutil.copytree("camB", "camA", dirs_exist_ok=True)
    before = everything(tmp_path)
    inputs = {"another card": "camA", "one photo": "camA/1.png"}.get(other, "camB")
    options = {"overlays": "drawn", "out": "b.csv" if other == "another output" else "k.csv"}
    with pytest.raises(spac.SpacError, match="--overwrite"):
        predict(inputs, **options)
    assert everything(tmp_path) == before
    predict(inputs, overwrite=True, **options)
    assert rows(options["out"])[0]["box_top"] == ("20.0" if other == "one photo" else "40.0")


def test_deleting_the_output_frees_its_name_but_not_its_overlays(tmp_path):
    predict("camA", overlays="drawn")
    (tmp_path / "home/k.csv").unlink()
    with pytest.raises(spac.SpacError, match="drawn"):
        predict("camB", overlays="drawn")
    assert predict("camB") == 10


def test_a_copied_project_resumes_and_keeps_an_edit(tmp_path, monkeypatch):
    predict("camA", overlays="drawn")
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "copy", copy_function=shutil.copyfile))
    assert predict("camA", overlays="drawn") == 0
    (out := tmp_path / "copy/k.csv").write_text(out.read_text().replace("0.9", "0.1"))
    os.utime(out, (0, 0))
    with pytest.raises(spac.SpacError, match="--overwrite"):
        predict("camA")
    assert rows()[0]["nose_score"] == "0.1"
    with pytest.raises(spac.SpacError, match="is an input"):
        predict("camA/0.png", out="camA/0.png", format="csv", overwrite=True)


def test_originals_in_a_folder_of_overlays_are_predicted_and_never_drawn_over(tmp_path):
    write_video(tmp_path / "home/camA/old.mp4", [picture((9, 9, 30, 30))] * 2)
    predict("camA", overlays="drawn")
    save_image(picture((9, 9, 30, 30)), "drawn/original.jpg")
    write_video(tmp_path / "home/drawn/clip.mp4", [picture((9, 9, 30, 30))] * 3)
    before = everything(tmp_path)
    with pytest.raises(spac.SpacError, match="than an overlay"):
        predict("drawn", out="b.csv", overlays="drawn", max_frames=1, overwrite=True)
    assert everything(tmp_path) == before
    predict("drawn", out="b.csv")
    assert [row["input"] for row in rows("b.csv.status.csv")] == ["clip.mp4", "original.jpg"]


@pytest.mark.parametrize("second", [{}, {"out": "b.csv", "overlays": "drawn"}], ids=["output", "overlays"])
def test_of_two_runs_at_once_one_is_refused(second):
    def meanwhile():
        with pytest.raises(spac.SpacError, match="Another run"):
            predict("camB", **second)

    assert predict("camA", stopping(BlobModel(), 1, meanwhile), overlays="drawn") == 10 == len(rows())


def test_an_interrupted_run_writes_what_it_has_and_resumes():
    with pytest.raises(KeyboardInterrupt):
        predict("camA", stopping(BlobModel(), 1, interrupt))
    assert len(rows()) == 8 and rows("k.csv.status.csv")[-1]["status"] == "unfinished"
    assert predict("camA") == 2 and len(rows()) == 10
    with pytest.raises(KeyboardInterrupt):
        predict("camA", stopping(BlobModel(), 1, interrupt), fast=True)
    assert len(rows()) == 10


KILLED = """
import os
from tests.inference.test_reruns import SeeingModel, predict, stopping
predict("clip.mp4", stopping(SeeingModel(), 33, lambda: os._exit(9)))
"""


def test_a_killed_run_resumes_inside_a_video_with_the_same_answers(tmp_path, pytestconfig):
    write_video(tmp_path / "home/clip.mp4", [picture((2 * n, 20, 40, 30)) for n in range(50)])
    environment = os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}
    assert subprocess.run([sys.executable, "-c", KILLED], env=environment, timeout=120).returncode == 9
    (tmp_path / "home/.k.csv.1234.partial").touch()  # as a kill while writing leaves one
    assert (predict("clip.mp4", SeeingModel()), predict("clip.mp4", SeeingModel(), "whole.csv")) == (19, 50)
    assert rows() == rows("whole.csv") and not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize(("module", "name"), [(results, "write_predictions"), (overlays, "stamp_file")])
def test_a_full_disk_costs_no_prediction(tmp_path, monkeypatch, module, name):
    def full(*_, **__):
        monkeypatch.setattr(module, name, working)
        raise OSError(errno.ENOSPC, "No space left on device")

    working = getattr(module, name)
    monkeypatch.setattr(module, name, full)
    with pytest.raises((OSError, spac.SpacError), match=r"No space|not 1 of the overlays"):
        predict("camA", overlays="drawn")
    assert not list(tmp_path.rglob("*.partial"))
    assert predict("camA", overlays="drawn") == 0
    assert len(rows()) == len(list(tmp_path.glob("home/drawn/*.jpg"))) == 10


def test_a_damaged_journal_is_named(tmp_path):
    (tmp_path / "home/.k.csv.journal").write_text("not a database" * 99)
    with pytest.raises(spac.SpacError, match=r"\.k\.csv\.journal.*Delete it"):
        predict("camA")
