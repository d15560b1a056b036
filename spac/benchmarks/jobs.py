"""The timed jobs. Models are loaded and warmed before the clock starts; inputs are renders made for the run."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from loky import ProcessPoolExecutor
from PIL import Image

from spac.benchmarks.plain_loop import pictures_a_second
from spac.benchmarks.resnet import ResNetBaseline
from spac.conversion import convert
from spac.core.cropping import scale_then_shift, warp
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import find_images, read_image
from spac.formats import read_dataset
from spac.inference import Detector, predict
from spac.inference.detector import DETECTOR
from spac.inference.video import VideoWriter, read_frames
from spac.models import load_model
from spac.synthesis.generation import generate
from spac.synthesis.scenes import SceneSettings
from spac.training import Recipe, train

log = logging.getLogger(__name__)


Speeds = tuple[float, float]  # ours and the baseline's, in items a second
_SPECIES = ("zebra", "rhino")


def bench(
    *, count: int = 256, photos: str | Path | None = None, device: str | None = None
) -> dict[str, dict[str, float]]:
    """Time each job beside its baseline, in one run.

    Args:
        count: Renders to make. The other jobs scale with it.
        photos: A folder, some of whose photos take the place of renders in the photo job.
        device: "cpu", "cuda" or "mps", for both sides; by default the best one here.

    Returns:
        For each job, "ours" and the "baseline" in items a second, and their "ratio".
    """
    if count < 16:
        raise SpacError("--count must be 16 or more.")
    own = [] if photos is None else find_images(photos)
    if photos is not None and not own:
        raise SpacError(f"There is no photo in {photos}.")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        speeds = {"generate": _generate(folder / "renders", count)}
        renders, baseline = read_dataset(folder / "renders"), ResNetBaseline(device)
        renders = replace(renders, records=tuple(record for record in renders.records if len(record.keypoints)))
        speeds["train"] = _train(renders, baseline, folder / "run", steps=max(1, count // 32))
        convert(folder / "renders", to="coco", out=folder / "coco")
        speeds["predict"] = _predict(folder, baseline)
        pictures, wanted = own or find_images(folder / "coco"), count // 16
        spread = pictures[:: max(1, len(pictures) // wanted)][:wanted]
        speeds["photo"] = _photo(spread, baseline, folder / "photos.json")
        alone = min(renders.records, key=lambda record: len(record.keypoints))  # so that both sides see as many
        speeds["video"] = _video(alone, baseline, folder, frames=count // 4)
    return {
        job: {"ours": round(ours, 3), "baseline": round(theirs, 3), "ratio": round(ours / theirs, 2)}
        for job, (ours, theirs) in speeds.items()
    }


def _rate(items: int, work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return items / (time.perf_counter() - start)


def _generate(out: Path, count: int) -> Speeds:
    log.info("Timing generation.")
    ours = _rate(count, lambda: generate(_SPECIES, count=count, out=out))
    with ProcessPoolExecutor(1) as fresh:
        return ours, fresh.submit(pictures_a_second, SceneSettings(_SPECIES, count=count // 4)).result()


def _train(renders: Dataset, baseline: ResNetBaseline, out: Path, steps: int) -> Speeds:
    log.info("Timing training.")
    recipe, batch = (
        Recipe(readout_crops=0, validation_share=0, validation_limit=1),
        list(renders.records[: Recipe.batch_size]),
    )
    train(renders, out=out / "warm", steps=1, recipe=recipe, device=str(baseline.device))
    report = train(renders, out=out / "timed", steps=steps, recipe=recipe, device=str(baseline.device))
    baseline.step(batch)
    return report.crops / report.seconds, _rate(
        steps * len(batch), lambda: [baseline.step(batch) for _ in range(steps)]
    )


def _predict(folder: Path, baseline: ResNetBaseline) -> Speeds:
    log.info("Timing prediction.")
    model, records = load_model(device=baseline.device), read_dataset(folder / "renders").split("validation").records
    crops, first = sum(len(record.keypoints) for record in records), records[0]
    model.predict([first.load().image], [first.keypoints.boxes])
    baseline.predict(first.load().image, first.keypoints.boxes)
    return (
        _rate(
            crops,
            lambda: predict(folder / "renders", split="validation", out=folder / "crops.json", model=model, fast=True),
        ),
        _rate(crops, lambda: [baseline.predict(record.load().image, record.keypoints.boxes) for record in records]),
    )


def _photo(photos: list[Path], baseline: ResNetBaseline, out: Path) -> Speeds:
    from transformers import pipeline

    log.info("Timing whole photos.")
    model, detector = load_model(device=baseline.device), Detector(device=str(baseline.device))
    stock = pipeline("object-detection", DETECTOR, device=baseline.device)

    def stock_run(paths: list[Path]) -> None:
        for image in map(read_image, paths):
            corners = np.array(
                [list(found["box"].values()) for found in stock(Image.fromarray(image), threshold=0.9)], float
            )
            corners = corners.reshape(-1, 4)
            baseline.predict(image, np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]))

    detector([read_image(photos[0])])
    stock_run(photos[:1])
    return (
        _rate(len(photos), lambda: predict(photos, out=out, model=model, detector=detector)),
        _rate(len(photos), lambda: stock_run(photos)),
    )


def _video(render: Record, baseline: ResNetBaseline, folder: Path, frames: int) -> Speeds:
    """A render that drifts across a 720p clip. Ours goes from the file to a CSV; the baseline is given the boxes."""
    log.info("Timing video.")
    clip, image = folder / "clip.mp4", render.load().image
    scale, shifts = 720 / len(image), np.linspace((0, 0), (min(8 * frames, 560), 0), frames)
    with closing(VideoWriter(clip, Fraction(30))) as writer:
        for number, shift in enumerate(shifts):
            writer.write(warp(image, scale_then_shift(scale, shift), (1280, 720)), number / 30)
    boxes = [render.keypoints.boxes * scale + np.pad(shift, (0, 2)) for shift in shifts]
    model, detector = load_model(device=baseline.device), Detector(device=str(baseline.device))
    predict(clip, out=folder / "warm.csv", model=model, detector=detector, max_frames=1)
    return (
        _rate(frames, lambda: predict(clip, out=folder / "clip.csv", model=model, detector=detector)),
        _rate(frames, lambda: list(map(baseline.predict, read_frames(clip), boxes))),
    )
