import json
from pathlib import Path

import numpy as np
import pytest

import spac
from spac.cli import main
from spac.core.errors import SpacError
from spac.core.images import read_image, save_image
from spac.distilling import clips
from spac.distilling.run import _divided
from spac.formats import write_dataset
from spac.formats.cards import Terms
from spac.hub.uploads import model_files
from spac.inference.media import MediaFile
from tests.blobs import picture, write_video
from tests.tiny_models import dots

BOX = np.array([[0.0, 0, 96, 96]])


@pytest.fixture(autouse=True)
def footage(tmp_path, monkeypatch):
    """Ten photos, and a video of five poses that each drift for sixteen frames."""
    monkeypatch.chdir(tmp_path)
    poses = [read_image(one.image) for one in dots(Path("photos"), 10).records[:5]]
    write_video(Path("walk.mp4"), (np.roll(pose, n // 2 - 4, 1) for pose in poses for n in range(16)), rate=30)


def test_the_student_learns_knows_strangers_and_is_an_ordinary_model(teacher, capsys):
    assert main(["distill", "walk.mp4", "photos", "--out", "student", "--whole-frame", "--steps", "100"]) == 0
    report, student = json.loads(Path("student/report.json").read_text()), spac.load_model("student")
    assert report["agreement"] > 75 and f"{report['agreement']:.1f}%" in capsys.readouterr().out
    assert report["animals"] + report["held_out"] == 80 + 10 and report["timed_on"] == "frames"
    assert student.teacher.config == teacher.config and not list(Path("student").glob("checkpoint*"))

    usual = read_image(Path("photos/0-7.png"))
    noise = np.random.default_rng(0).integers(2, size=usual.shape, dtype=np.uint8) * 255
    known, strange = student.predict([usual, noise], [BOX, BOX])
    assert known.scores.min() > 0.2 and strange.scores.max() < 0.1
    assert (known.in_view[0] > 0.5).tolist() == [True, True, False]

    write_dataset(dots(Path("more"), 6, seed=1), "coco", "labels")
    assert spac.evaluate("labels", model="student").pck > 50
    card = model_files(Path("student"), "me/student", Terms(), [], None, None)["README.md"].decode()
    assert "spac distill MEDIA --model starter" in card and "not accuracy" in card


def test_a_stopped_run_labels_nothing_twice_and_ends_the_same(teacher, monkeypatch):
    def distill(out, **options):
        return spac.distill("photos", out=out, whole_frame=True, **{"steps": 2} | options)

    def label(clip, *others):
        labelled.append(clip)
        if len(labelled) == 4:
            raise KeyboardInterrupt
        return original(clip, *others)

    whole, labelled, original = distill("whole"), [], clips._label
    monkeypatch.setattr(clips, "_label", label)
    with pytest.raises(KeyboardInterrupt):
        distill("stopped")
    with pytest.raises(SpacError, match=r"other settings \(steps\)"):
        distill("stopped", steps=3)
    resumed = distill("stopped")
    assert resumed.weights_digest == whole.weights_digest and distill("stopped") == resumed and len(labelled) == 11


def test_real_labels_are_learned_and_held_out_photos_are_not(teacher, caplog):
    write_dataset(dots(Path("mine"), 3, {"nose": "red", "horn": "blue"}, seed=2), "coco", "labels")
    dots(Path("photos/test"), 4, seed=3)
    Path("photos/damaged.jpg").write_text("no picture")
    save_image(read_image(Path("photos/0-0.png")), "photos/copy.png")
    report = spac.distill("photos", out="student", labels="labels", whole_frame=True, steps=1)
    assert (report.labelled_photos, report.animals + report.held_out) == (3, 10)
    assert "damaged.jpg" in caplog.text and "the student will too: horn" in caplog.text


def test_mistakes_are_named(teacher):
    write_video(Path("empty.mp4"), [picture()] * 40)
    with pytest.raises(SpacError, match="an animal in 0 different clips"):
        spac.distill("empty.mp4", out="student", detector=lambda images: [np.empty((0, 4))])
    with pytest.raises(SpacError, match="already holds something else"):
        spac.distill("walk.mp4", out="photos")
    with pytest.raises(SpacError, match=r"no file or folder run\.mp4"):
        spac.distill("run.mp4", out="other")
    with pytest.raises(SpacError, match="--frames must be"):
        spac.distill("walk.mp4", out="other", frames=0)


@pytest.mark.parametrize(("frames", "every"), [(1000, 1), (40, 2), (5, 3)])
def test_clips_tile_a_video_and_vary_more_when_it_is_long(frames, every):
    chosen = clips.choose_clips([MediaFile(Path("walk.mp4"), "walk.mp4")], frames, seed=0)
    assert [frame.number for clip in sorted(chosen) for frame in clip.frames()] == list(range(0, 80, every))


@pytest.mark.parametrize("count", [3, 10, 63, 1000])
def test_held_out_clips_form_a_few_stretches(count):
    learned, held = _divided({clips.SourceClip("a", n, 1, Path("a")): [n] for n in range(count)})
    assert sorted(learned + held) == list(range(count)) and count / 7 <= len(held) <= count / 3
    assert (np.diff(held) > 1).sum() < 3
