"""The timed rows. Both sides have the same threads and batches, and SPAC has its defaults.

Models are loaded and warmed before the clock starts, except in the `train` and `command` rows.
"""

import logging
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from loky import ProcessPoolExecutor
from PIL import Image

from spac.benchmarks.inputs import SPECIES, Inputs
from spac.benchmarks.plain_loop import pictures_a_second
from spac.benchmarks.resnet import ResNetBaseline
from spac.core.arrays import Array
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.sources import Sources, listed
from spac.distilling.run import distill
from spac.evaluation.matching import match_pictures
from spac.evaluation.scoring import score
from spac.formats import read_dataset, write_predictions
from spac.inference import Detector, predict, predict_dataset
from spac.inference.detector import DETECTOR, animal_classes
from spac.inference.video import VideoWriter, read_frames, read_timed_frames, read_video_header
from spac.models import KeypointModel, load_model
from spac.models.devices import choose_device, fastest_dtype
from spac.synthesis.generation import generate
from spac.synthesis.scenes import SceneSettings
from spac.training import Recipe, train

log = logging.getLogger(__name__)

Row = dict[str, Any]

ROWS = ("generate", "train", "predict", "photo", "video", "distilled", "command")
_SAMPLE = np.zeros((480, 640, 3), np.uint8), np.array([[100.0, 100, 400, 300]])  # a picture and a box, for warming
_BASELINE_SHARE = 8  # the baseline's training steps are all alike, so one in this many is timed


def bench(
    rows: Sequence[str] = (),
    *,
    count: int = 256,
    labels: Sources = (),
    photos: str | Path | None = None,
    video: str | Path | None = None,
    video_labels: str | Path | None = None,
    device: str | None = None,
) -> dict[str, Row]:
    """Time each job beside its baseline, in one run.

    Args:
        rows: Some of "generate", "train", "predict", "photo", "video", "distilled" and "command"; by default all.
        count: Renders to make. The other jobs scale with it.
        labels: Labelled photos in place of renders. A training split is learned from, and any other is scored.
        photos: A folder, some of whose photos are those of the `photo` row.
        video: The file for the `video` and `distilled` rows, in place of a drifting render.
        video_labels: Labels of that video's frames.
        device: "cpu", "cuda" or "mps", for both sides; by default the best one here.

    Returns:
        For each row: "ours" and the "baseline" in items a second, their "ratio", our "pck" in percent where there are
        labels, and the "cpu", "threads", "device" and our "precision".
    """
    if unknown := set(rows) - set(ROWS):
        raise SpacError(f"There is no row named {min(unknown)!r}. Choose from: {', '.join(ROWS)}.")
    if count < 16:
        raise SpacError("--count must be 16 or more.")
    chosen, found = choose_device(device), {}
    with TemporaryDirectory() as scratch:
        inputs = Inputs(Path(scratch), count, listed(labels), photos, Path(video) if video else None, video_labels)
        jobs = Jobs(inputs, Path(scratch), str(chosen))
        for name in (name for name in ROWS if name in (rows or ROWS)):
            log.info("Timing %s.", name)
            found[name] = getattr(jobs, name)() | _machine(chosen)
    return found


@dataclass
class Jobs:
    """A method for each row."""

    inputs: Inputs
    folder: Path
    device: str

    def generate(self) -> Row:
        count = self.inputs.count
        ours = count / _seconds(lambda: generate(SPECIES, count=count, out=self.folder / "renders"))
        with ProcessPoolExecutor(1) as fresh:
            return _row(ours, fresh.submit(pictures_a_second, SceneSettings(SPECIES, count=count // 4)).result())

    def train(self) -> Row:
        """A whole run, with its loading, readout fit, validation and report: by default the shortest, of 80 steps."""
        data, steps, began = self.inputs.training, self.inputs.count * 5 // 16, time.perf_counter()
        report = train(data, out=self.folder / "run", steps=steps, device=self.device)
        ours = report.crops / (time.perf_counter() - began)
        batch = [data.records[n % len(data)] for n in range(Recipe.batch_size)]
        self._baseline.step(batch)
        timed = max(1, steps // _BASELINE_SHARE)
        stepping = _seconds(lambda: [self._baseline.step(batch) for _ in range(timed)]) * steps / timed
        checking = _seconds(
            lambda: self._baseline.predict((one.load().image, one.keypoints.boxes[:1]) for one in batch)
        )
        checking *= sum(len(check.pictures) for check in report.checks) / len(batch)
        scored, model = self.inputs.scored, load_model(report.out, self.device)
        found = Dataset(model.skeleton, tuple(predict_dataset(model, scored)))
        return _row(ours, report.crops / (stepping + checking), pck=_pck(scored, found))

    def predict(self) -> Row:
        """Crops in given boxes, from files to a file."""
        scored, labels, out = self.inputs.scored, self.folder / "scored" / "labels.json", self.folder / "crops.json"
        write_predictions(scored.records, scored.skeleton, "coco", labels)
        crops, model, baseline = sum(len(one.keypoints) for one in scored.records), self._model, self._baseline
        ours = _seconds(lambda: predict(labels, out=out, model=model))
        theirs = _seconds(lambda: baseline.predict((one.load().image, one.keypoints.boxes) for one in scored.records))
        return _row(crops / ours, crops / theirs, pck=_pck(scored, read_dataset(out)))

    def photo(self) -> Row:
        """Also counts the photos in which each side finds an animal."""
        from transformers import pipeline

        (photos, truth), out, found = self.inputs.photos, self.folder / "photos.json", list[bool]()
        stock = pipeline("object-detection", DETECTOR, device=self.device)
        names = stock.model.config.id2label
        animals = {names[index] for index in animal_classes(names)}

        def detected(image: Array) -> tuple[Array, Array]:
            seen = [one["box"] for one in stock(Image.fromarray(image), threshold=0.9) if one["label"] in animals]
            corners = np.reshape([list(box.values()) for box in seen], (-1, 4)).astype(float)
            found.append(bool(seen))
            return image, np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])

        model, detector, baseline = self._model, self._detector, self._baseline
        detected(read_image(photos[0]))
        ours = _seconds(lambda: predict(photos, out=out, model=model, detector=detector))
        theirs = _seconds(lambda: baseline.predict(map(detected, map(read_image, photos))))
        written = read_dataset(out)
        counts = {"found": sum(len(one.keypoints) > 0 for one in written.records), "baseline_found": sum(found[1:])}
        return _row(len(photos) / ours, len(photos) / theirs, pck=_pck(truth, written), photos=len(photos), **counts)

    def video(self) -> Row:
        """From the file to a CSV. The baseline decodes it too, is given our boxes, and writes nothing."""
        ours, found = self._teachers_video
        return _row(ours, self._baselines_video, pck=_pck(self._truth(found), found))

    def distilled(self) -> Row:
        """The student learns from the first two thirds, and it and its teacher are scored on the rest."""
        (video, _), (_, taught) = self.inputs.video, self._teachers_video
        learned, footage, out = 2 * len(taught) // 3, self.folder / "learned.mp4", self.folder / "student"
        with closing(VideoWriter(footage, read_video_header(video).rate)) as writer:
            for frame in islice(read_timed_frames(video), learned):
                writer.write(frame.image, frame.time)
        steps = self.inputs.count * 5 // 4
        seconds = _seconds(lambda: distill(footage, out=out, steps=steps, detector=self._detector, device=self.device))
        ours, found = self._video(load_model(out, self.device), "student")
        later = self._truth(replace(found, records=found.records[learned:]))
        accuracy = {"pck": _pck(later, found), "teacher_pck": _pck(later, taught)}
        return _row(ours, self._baselines_video, **accuracy, distilling_seconds=round(seconds))

    def command(self) -> Row:
        """`spac predict` on one photo against importing torch, each in a new process, at the better of two tries."""

        def rate(*arguments: str) -> float:
            return 1 / _seconds(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True))

        command = ("-m", "spac", "predict", str(self.inputs.photos[0][0]), "--device", self.device, "--out")
        ours = max(rate(*command, str(self.folder / f"one-{n}.csv")) for n in range(2))
        return _row(ours, max(rate("-c", "import torch") for _ in range(2)))

    @cached_property
    def _model(self) -> KeypointModel:
        return self._warmed(load_model(device=self.device))

    @cached_property
    def _detector(self) -> Detector:
        detector = Detector(device=self.device)
        detector([_SAMPLE[0]])
        return detector

    @cached_property
    def _baseline(self) -> ResNetBaseline:
        baseline = ResNetBaseline(self.device)
        baseline.predict([_SAMPLE])
        return baseline

    @cached_property
    def _teachers_video(self) -> tuple[float, Dataset]:
        return self._video(self._model, "teacher")

    @cached_property
    def _baselines_video(self) -> float:
        """A frame at a time, as ours go."""
        (video, _), baseline, records = self.inputs.video, self._baseline, self._teachers_video[1].records
        boxes = [one.keypoints.boxes for one in records]
        return len(boxes) / _seconds(
            lambda: [baseline.predict([one]) for one in zip(read_frames(video), boxes, strict=False)]
        )

    def _warmed(self, model: KeypointModel) -> KeypointModel:
        image, boxes = _SAMPLE
        for one in filter(None, (model, getattr(model, "teacher", None))):
            one.predict([image], [boxes])
        return model

    def _video(self, model: KeypointModel, name: str) -> tuple[float, Dataset]:
        (video, _), out = self.inputs.video, self.folder / f"{name}.csv"
        options: dict[str, Any] = {"model": self._warmed(model), "detector": self._detector}
        seconds = _seconds(lambda: predict(video, out=out, max_frames=max(60, self.inputs.count), **options))
        found = read_dataset(out)
        return len(found) / seconds, found

    def _truth(self, found: Dataset) -> Dataset | None:
        """The video's labels, on these frames."""
        if (labels := self.inputs.video[1]) is None:
            return None
        partners = match_pictures(labels.records, found.records)
        return replace(labels, records=tuple(one for one, met in zip(labels.records, partners, strict=True) if met))


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _row(ours: float, baseline: float, **others: float | None) -> Row:
    speeds = {"ours": round(ours, 3), "baseline": round(baseline, 3), "ratio": round(ours / baseline, 2)}
    return speeds | {name: value for name, value in others.items() if value is not None}


def _pck(truth: Dataset | None, found: Dataset) -> float | None:
    return round(score(truth, found).pck, 1) if truth else None


def _machine(device: torch.device) -> Row:
    return {
        "cpu": _cpu_name(),
        "threads": torch.get_num_threads(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "precision": str(fastest_dtype(device)).removeprefix("torch."),
    }


def _cpu_name() -> str:
    with suppress(OSError, IndexError):
        return re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[0]
    with suppress(OSError, subprocess.CalledProcessError):  # macOS
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    return platform.processor() or platform.machine()
