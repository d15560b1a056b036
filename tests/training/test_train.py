import errno
import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import spac
from spac.cli import main
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.outputs import locked
from spac.core.skeleton import Skeleton
from spac.formats import write_dataset
from spac.formats.cards import Terms
from spac.hub.model_card import model_card
from spac.models import ModelConfig, load_model
from spac.models.backbones import new_network
from spac.training import Augmentation, Recipe, checkpoints, learner
from spac.training.batches import CropMaker
from spac.training.learner import Learner
from spac.training.ranks import Ranks
from tests.tiny_models import DOT_RADIUS, DOTS, TINY, dots, random_model, timm_transformer

QUICK = Recipe(TINY, batch_size=2, readout_crops=8, readout_steps=4, checks=2, frozen_blocks=0, checkpoint_seconds=0)


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr("spac.training.report._plot_curves", lambda *_: None)


def weights(out):
    return load_file(out / "model.safetensors")


def coco_file(dataset, out):
    write_dataset(dataset, "coco", out)
    return str(next(out.rglob("*.json")))


def error_on(model, data):
    """The median distance in pixels, for each of the data's keypoints."""
    found = model.predict([record.load().image for record in data.records], [r.keypoints.boxes for r in data.records])
    truth = np.concatenate([record.keypoints.xy for record in data.records])
    return np.median(np.linalg.norm(Keypoints.concatenate(found).on(data.skeleton).xy - truth, axis=-1), axis=0)


def test_a_model_learns_and_then_learns_a_new_keypoint(tmp_path):
    known = {"nose": "red", "tail": "lime"}
    recipe = replace(QUICK, augmentation=Augmentation(grey=0, occlusion=0), batch_size=8, learning_rate=5e-3)
    recipe = replace(recipe, checkpoint_seconds=60, readout_crops=64, readout_steps=100)
    first = spac.train(dots(tmp_path, 70, known, synthetic=True), out=tmp_path / "a", steps=100, recipe=recipe)
    assert first.after.pck > 80 and first.before is None and "Renders are easier" in first.to_text()
    assert (error_on(load_model(tmp_path / "a"), dots(tmp_path, 12, known, seed=1)) < DOT_RADIUS).all()

    photos = dots(tmp_path, 10, {"Withers": "blue", "Nose": "red"}, seed=2)
    out = tmp_path / "b"
    second = spac.train(photos, out=out, init=tmp_path / "a", steps=60, recipe=recipe)
    model = load_model(out)
    assert model.skeleton.names == ("Withers", "Nose")
    assert (error_on(model, dots(tmp_path, 12, {"Withers": "blue", "Nose": "red"}, seed=3)) < DOT_RADIUS).all()
    assert list(second.before.keypoints) == ["Nose"]
    assert (second.photos, second.held_out, second.after.step) == (10, 2, 30)
    assert "then joined the training" in second.to_text() and "fit, not accuracy" in second.to_text()
    assert {path.name for path in (out / "report").iterdir()} == {"curves.png", "worst.jpg", "report.md"}
    assert not any(tmp_path.name in path.read_text() for path in out.glob("*.json"))
    logged = EventAccumulator(str(out / "logs")).Reload()
    assert [event.step for event in logged.Scalars("training/loss")] == [10, 20, 30, 40, 50, 60]


@pytest.mark.parametrize(("photos", "stop"), [(6, 2), (6, 5), (64, 5)])
def test_a_stopped_run_resumes_to_the_same_result(tmp_path, monkeypatch, no_plots, photos, stop):
    data, recipe = dots(tmp_path, photos), replace(QUICK, unfreeze_until=0.6)
    whole = spac.train(data, out=tmp_path / "whole", steps=8, recipe=recipe)
    step, taken = Learner.step, []

    def step_or_stop(self, batch, number, progress):
        taken.append(number)
        if taken == list(range(stop + 1)):
            raise KeyboardInterrupt
        return step(self, batch, number, progress)

    monkeypatch.setattr(Learner, "step", step_or_stop)
    with pytest.raises(KeyboardInterrupt):
        spac.train(data, out=tmp_path / "cut", steps=8, recipe=recipe)
    with pytest.raises(SpacError, match=r"other settings \(seed\)|other settings \(data, seed\)"):
        spac.train(data, out=tmp_path / "cut", steps=8, seed=1, recipe=recipe)
    resumed = spac.train(data, out=tmp_path / "cut", steps=8, recipe=recipe)
    assert spac.train(data, out=tmp_path / "cut", steps=8, recipe=recipe) == resumed
    assert taken == [*range(stop + 1), *range(stop, 8)]
    torch.testing.assert_close(weights(tmp_path / "cut"), weights(tmp_path / "whole"), rtol=0, atol=0)
    assert (resumed.losses, resumed.checks) == (whole.losses, whole.checks)


def train_on_dots(place, out):
    return spac.train(dots(Path(place), 6), out=out, steps=8, recipe=replace(QUICK, frozen_blocks=1, repeats=2))


def killed_while_saving(place, out):
    saves = count()
    os.fsync = lambda _: next(saves) == 4 and os.kill(os.getpid(), signal.SIGKILL)
    train_on_dots(place, out)


def test_a_run_survives_a_kill_and_then_a_full_disk(tmp_path, monkeypatch, no_plots):
    out, script = tmp_path / "cut", "import sys, tests.training.test_train as t; t.killed_while_saving(*sys.argv[1:])"
    alike = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    killed = subprocess.run([sys.executable, "-c", script, tmp_path, out], cwd=Path(__file__).parents[2], env=alike)
    assert killed.returncode == -signal.SIGKILL

    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(SpacError, match=r"no room left.*resumes"):
        patch.setattr(os, "fsync", no_room)
        train_on_dots(tmp_path, out)
    assert checkpoints.read_checkpoint(out)["history"]["step"] == 3
    train_on_dots(tmp_path, out)
    train_on_dots(tmp_path, tmp_path / "whole")
    torch.testing.assert_close(weights(out), weights(tmp_path / "whole"), rtol=0, atol=0)
    assert not list(out.glob("*.partial"))


def test_the_best_checkpoint_is_the_one_saved(tmp_path, monkeypatch, no_plots):
    monkeypatch.setattr("spac.training.validation.Validation.clearly_beats", lambda self, other: True)
    recipe = replace(QUICK, few_photos=60)
    report = spac.train(dots(tmp_path, 64), out=tmp_path / "a", steps=8, recipe=recipe)
    assert report.after.step == 4 and report.checks[0] != report.checks[1]
    assert sorted(report.after.pictures)[:6] == [score for _, score in report.worst]
    monkeypatch.setattr("spac.training.validation.Validation.clearly_beats", lambda self, other: False)
    assert spac.train(dots(tmp_path, 64), out=tmp_path / "b", steps=8, recipe=recipe).after.step == 8
    assert not torch.equal(*(weights(tmp_path / name)["decoder.readout.0.weight"] for name in "ab"))


def test_two_real_ranks_equal_one_with_their_batches_joined(tmp_path, no_plots):
    labels = coco_file(dots(tmp_path, 6), tmp_path / "labels")
    random_model(dots(tmp_path, 1).skeleton).save(tmp_path / "start")
    command = ["train", labels, "--init", str(tmp_path / "start"), "--steps", "4", "--device", "cpu"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    place = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "spac", *command, "--out", str(tmp_path / "two"), "--batch-size", "2"],
            env=os.environ | place | {"RANK": rank, "LOCAL_RANK": rank, "OMP_NUM_THREADS": "1"},
            cwd=Path(spac.__file__).parents[1],
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        printed = [rank.communicate(timeout=600)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    assert "Trained dinov2-small" in printed[0] and not printed[1]
    assert json.loads((tmp_path / "two" / checkpoints.SETTINGS_FILE).read_text())["processes"] == 2
    assert main([*command, "--out", str(tmp_path / "one"), "--batch-size", "4"]) == 0
    two, one, start = (
        torch.cat([t.flatten() for t in weights(tmp_path / n).values() if t.is_floating_point()])
        for n in ("two", "one", "start")
    )
    assert torch.equal(*(weights(tmp_path / name)["fingerprints"] for name in ("two", "one")))
    assert (two - one).float().abs().mean() < 0.1 * (one - start).float().abs().median()


def test_minutes_end_a_run(tmp_path, no_plots):
    report = spac.train(dots(tmp_path, 3), out=tmp_path / "a", steps=10**9, minutes=1e-6, recipe=QUICK)
    assert report.steps == 1 and report.after is None and "not measured" in report.to_text()


def test_the_starter_is_the_default_unless_another_network_is_asked_for(tmp_path, monkeypatch, no_plots):
    data, recipe = dots(tmp_path, 2), replace(QUICK, model=None)
    random_model(data.skeleton).save(tmp_path / "starter")
    monkeypatch.setattr("spac.models.config.STARTERS_FOLDER", tmp_path)
    assert spac.train(data, out=tmp_path / "a", steps=1, size=84, recipe=recipe).init == "starter"
    assert load_model(tmp_path / "a").config.size == 84
    random_model(data.skeleton).save(tmp_path / "starter-base")
    with pytest.raises(SpacError, match="starter-base has the backbone dinov2-small"):  # as this stand-in does
        spac.train(data, out=tmp_path / "base", steps=1, recipe=recipe, backbone="dinov2-base")
    own = {"weights": TINY.weights, "decoder": "simple", "size": 56}
    assert spac.train(data, out=tmp_path / "b", steps=1, recipe=recipe, **own).init == "none"
    with pytest.raises(SpacError, match="has the backbone dinov2-small, not hrnet-w18"):
        spac.train(data, out=tmp_path / "c", init="starter", backbone="hrnet-w18")


def changed_by_steps(config, recipe, tmp_path, progresses):
    """The names of the parameters that each step changes."""
    torch.manual_seed(0)
    network, data = new_network(config, len(DOTS)), dots(tmp_path, 2)
    teacher = Learner(network, recipe, Ranks("cpu"), pretrained=True)
    batch = CropMaker([data], data.skeleton, config, recipe, 0, "test").batch(range(2))
    for number, progress in enumerate(progresses):
        before = {name: tensor.clone() for name, tensor in network.named_parameters()}
        assert teacher.step(teacher.prepare(batch), number, progress).isfinite()
        yield {name for name, tensor in network.named_parameters() if not torch.equal(tensor, before[name])}


def test_hrnet_thaws_stage_by_stage(tmp_path):
    config = ModelConfig("hrnet-w18", "none", size=64)
    steps = changed_by_steps(config, Recipe(unfreeze_until=0.4), tmp_path, [0.05, 0.15, 0.5])
    parts = [{name.split(".")[2] for name in names if name.startswith("backbone")} for names in steps]
    assert parts[:2] == [set(), {"transition3", "stage4"}] and {"conv1", "stage2", "stage4"} <= parts[2]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_only_the_upper_adapters_and_the_decoder_learn_in_any_precision(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(learner, "fastest_dtype", lambda device: dtype)
    changed = set().union(*changed_by_steps(TINY, Recipe(), tmp_path, [0.5] * 3))
    assert {"backbone.blocks.1.fc1.up", "backbone.blocks.1.norm1.weight", "decoder.readout.1.weight"} <= changed
    assert not any(name.startswith("backbone.blocks.0") or name.endswith("fc1.weight") for name in changed)


def test_unlabelled_points_have_no_gradient(tmp_path):
    data = dots(tmp_path, 1)
    batch = CropMaker([data], data.skeleton, TINY, QUICK, 0, "test").batch(range(1))
    batch.supervised[:, 1] = False
    logits = torch.zeros(1, 3, 16, 16, requires_grad=True)
    learner.masked_loss(logits, batch, 1.5).backward()
    assert logits.grad.flatten(2).any(-1).tolist() == [[True, False, True]]


def test_mistakes_are_refused_before_anything_is_written(tmp_path):
    data, out = dots(tmp_path, 2), tmp_path / "out"
    blank = [replace(r, keypoints=Keypoints.unlabelled(data.skeleton, r.keypoints.boxes)) for r in data.records]
    for options, message in (
        ({"data": replace(data, records=tuple(blank))}, "label"),
        ({"data": []}, "at least one dataset"),
        ({"steps": 0}, "above zero"),
        ({"rank": 10**6}, "--rank must be from 0 to 1,024"),
        ({"workers": 10**6}, "--workers must be"),
        ({"size": 1022, "recipe": replace(QUICK, batch_size=4096)}, "cannot fit in this memory"),
        ({"data": dots(tmp_path, 2, split="val")}, "Every picture is in the val split"),
        ({"validation": data}, "Every training photo is a copy"),
        ({"minutes": float("nan")}, "above zero"),
        ({"recipe": replace(QUICK, frozen_blocks=3)}, "Cannot freeze"),
        ({"out": tmp_path}, "already holds something else"),
    ):
        with pytest.raises(SpacError, match=message):
            spac.train(**{"data": data, "out": out, "recipe": QUICK} | options)
    assert not out.exists()
    with locked(out), pytest.raises(SpacError, match="Another run"):
        spac.train(data, out=out, recipe=QUICK)


def test_missing_pictures_are_left_out_aloud(tmp_path, caplog, no_plots):
    data = dots(tmp_path, 4)
    data.records[0].image.unlink()
    report = spac.train(data, out=tmp_path / "a", steps=1, recipe=QUICK)
    assert (report.photos, report.left_out) == (3, 1) and "left out for faults" in report.to_text()
    assert "Left out of training" in caplog.text and "0-0.png" in caplog.text


def test_a_run_is_finished_only_while_its_photos_and_weights_are_the_same(tmp_path, no_plots):
    data, out = dots(tmp_path, 2), tmp_path / "out"
    spac.train(data, out=out, steps=1, recipe=QUICK)
    saved = (out / "model.safetensors").read_bytes()
    (out / "model.safetensors").write_bytes(b"another model")
    with pytest.raises(SpacError, match="not the file that this run saved"):
        spac.train(data, out=out, steps=1, recipe=QUICK)
    (out / "model.safetensors").unlink()
    spac.train(data, out=out, steps=1, recipe=QUICK)
    assert (out / "model.safetensors").read_bytes() == saved
    data.records[0].image.write_bytes(dots(tmp_path, 1, seed=1).records[0].image.read_bytes())
    with pytest.raises(SpacError, match="labels or photos have changed"):
        spac.train(data, out=out, steps=1, recipe=QUICK)


def test_files_named_for_splits_and_a_project_s_proposals(tmp_path, no_plots):
    names = {"train": 4, "val": 5, "test": 2}
    files = [coco_file(dots(tmp_path, n, seed=n), tmp_path / f"set{n}") for n in names.values()]
    files = [Path(file).rename(Path(file).with_stem(name)) for file, name in zip(files, names, strict=True)]
    project = json.loads(files[0].read_text())
    project["annotations"][0]["keypoint_scores"] = [0.1] * 3
    files[0].write_text(json.dumps(project))
    options = {"steps": 1, "recipe": replace(QUICK, validation_limit=2)}
    report = spac.train(files, out=tmp_path / "a", **options)
    assert (report.photos, report.predicted, report.held_out, report.rejoined) == (3, 1, 5, False)
    assert (len(report.checks[0].pictures), len(report.after.pictures)) == (2, 5)
    assert spac.train(files[0], validation=files[2], out=tmp_path / "b", **options).held_out == 2


def test_the_report_counts_the_pictures_that_were_really_drawn(tmp_path, monkeypatch, no_plots):
    drawn, place = set(), CropMaker._surroundings
    monkeypatch.setattr(CropMaker, "_surroundings", lambda s, r, *a, **k: drawn.add(r.name) or place(s, r, *a, **k))
    report = spac.train(dots(tmp_path, 30), out=tmp_path / "a", steps=8, recipe=replace(QUICK, repeats=2))
    assert (report.photos, report.unseen) == (len(drawn), 30 - len(drawn)) and report.unseen > 10
    assert len(load_model(tmp_path / "a").learned_pictures) == len(drawn)


def test_a_model_knows_the_pictures_that_it_and_its_ancestor_trained_on(tmp_path, no_plots):
    first, second, fresh = (dots(tmp_path, 2, seed=seed) for seed in range(3))
    spac.train(first, out=tmp_path / "a", steps=1, recipe=QUICK)
    report = spac.train(second, validation=first, init=tmp_path / "a", out=tmp_path / "b", steps=1, recipe=QUICK)
    assert "not held out" in report.to_text() and "2 held-out" not in report.to_text()
    labels = coco_file(replace(first, records=first.records + second.records[:1] + fresh.records), tmp_path / "mixed")
    result = spac.evaluate(labels, model=tmp_path / "b", device="cpu")
    assert result.trained_on == 3
    assert result.pck_held_out == spac.evaluate(coco_file(fresh, tmp_path / "fresh"), model=tmp_path / "b").pck
    card = model_card(
        json.loads((tmp_path / "b" / "config.json").read_text()), "a/b", Terms(), [("x", result)], preview=False
    )
    assert "trained on 3 of these 5" in card and "not held out" in card and "2 held-out" not in card


def test_a_human_model_lends_its_layers_but_not_its_keypoints(tmp_path, no_plots):
    state = {f"backbone.{name}": tensor for name, tensor in timm_transformer(48, patch=16, positions=193).items()}
    state = {name.replace("backbone.norm", "backbone.last_norm"): tensor for name, tensor in state.items()}
    head = {"weight": torch.ones(17, 48, 3, 3), "bias": torch.ones(17)}
    torch.save(
        state | {f"keypoint_head.final_layer.{name}": tensor for name, tensor in head.items()}, tmp_path / "a.pth"
    )
    recipe = replace(QUICK, model=None)
    report = spac.train(dots(tmp_path, 6), out=tmp_path / "out", init=tmp_path / "a.pth", steps=2, recipe=recipe)
    (tmp_path / "a.pth").unlink()
    network = load_model(tmp_path / "out", "cpu").network
    assert report.before is None and network.decoder.readout[0].weight.abs().max() < 0.2
    assert torch.equal(network.backbone.patches.bias.half(), state["backbone.patch_embed.proj.bias"].half())


@pytest.mark.parametrize(("told_cpu", "expected"), [("False", [6]), ("True", []), ("", [])])
def test_the_launcher_s_one_thread_is_widened_when_there_is_no_gpu(monkeypatch, told_cpu, expected):
    asked = []
    monkeypatch.setenv("ACCELERATE_USE_CPU", told_cpu)
    monkeypatch.setattr("spac.models.devices.own_cores", lambda: 6)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(torch, "set_num_threads", asked.append)
    Ranks("cpu")
    assert asked == expected


def test_a_recipe_s_model_keeps_the_starting_model_s_trimming_and_classifier(tmp_path, no_plots):
    data = dots(tmp_path, 2)
    random_model(data.skeleton, replace(TINY, trimmed=True, classifier=True)).save(tmp_path / "start")
    spac.train(data, out=tmp_path / "a", steps=1, init=tmp_path / "start", recipe=replace(QUICK, model=TINY))
    config = load_model(tmp_path / "a").config
    assert config.trimmed and config.classifier


def test_training_does_not_shift_the_body_plan(tmp_path, monkeypatch, no_plots):
    monkeypatch.setattr(Skeleton, "has_both_plans", True)
    monkeypatch.setattr("spac.models.pose_model.fastest_dtype", lambda device: torch.float32)
    data = dots(tmp_path, 2)
    start = random_model(data.skeleton, replace(TINY, classifier=True))
    start.network.classifier.primate_weights.normal_(generator=torch.Generator().manual_seed(0))
    start.save(tmp_path / "start")
    spac.train(data, out=tmp_path / "a", steps=4, init=tmp_path / "start", recipe=replace(QUICK, pace=30))
    animals = [one.load().image for one in data.records], [one.keypoints.boxes for one in data.records]
    models = [load_model(tmp_path / name, "cpu") for name in ("start", "a")]
    before, after = (
        one.network.classifier.primate_logits(torch.tensor(one.features(*animals))).mean().item() for one in models
    )
    assert after == pytest.approx(before, abs=0.02)
    assert abs(models[1].network.classifier.primate_bias) > 0.1
