"""`spac predict`: keypoints for photos, folders, videos or a label file."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.outputs import require_free
from spac.core.skeleton import Skeleton
from spac.core.sources import Sources, listed
from spac.formats import read_dataset, read_skeleton, write_predictions
from spac.formats.annotations import UNKNOWN_SPECIES
from spac.inference.detector import DETECTOR, FAST_SIZES, MIN_SCORE, SIZES, Detector, whole_frames
from spac.inference.media import OVERLAY_MARK, MediaFile, find_media, is_labels
from spac.inference.overlays import with_overlays
from spac.inference.pictures import Finder, Picture, progress, with_images, with_keypoints
from spac.inference.predictor import BoxFinder
from spac.inference.status import Prediction
from spac.models import KeypointModel, load_model

log = logging.getLogger(__name__)

FORMAT_SUFFIXES = {"coco": ".json", "csv": ".csv", "deeplabcut": ".csv", "openmonkey": ".json"}
FAST_DETECT_EVERY = 5
MOST_DETECT_EVERY = 30  # that many frames wait in memory


def predict(
    inputs: Sources,
    *,
    out: str | Path,
    model: str | Path | KeypointModel = "starter",
    format: str | None = None,
    overlays: str | Path | None = None,
    fast: bool = False,
    species: str = UNKNOWN_SPECIES,
    whole_frame: bool = False,
    detect: bool = False,
    detector: str | Path | BoxFinder = DETECTOR,
    detector_size: int | None = None,
    detector_classes: Collection[str] = (),
    min_box_score: float = MIN_SCORE,
    every: int = 1,
    detect_every: int | None = None,
    max_frames: int | None = None,
    split: str | None = None,
    skeleton: str | Path | None = None,
    keypoints: str | Path | None = None,
    overwrite: bool = False,
) -> Prediction:
    """Write every animal's keypoints to `out`, and each input's status beside it.

    A label file gives its boxes, unless `detect` or `whole_frame` is set. Otherwise `detector` finds the animals.
    Of a video, one frame in `every` is predicted, and the detector sees one of those in `detect_every`.
    `fast` skips the mirrored pass, and gives the detector one small look at fewer frames.
    `keypoints` is a skeleton's name or file: only its keypoints are written, in its order.
    """
    out = Path(out)
    format = _choose_format(out, format)
    if detect_every is None:
        detect_every = FAST_DETECT_EVERY if fast and every == 1 else 1
    _check_frame_numbers(every, detect_every, max_frames)
    if overlays is not None:
        require_free(Path(overlays), OVERLAY_MARK)
    sources = listed(inputs)
    result = Prediction.at(out, sources, overwrite)
    work = _read(sources, split, skeleton)
    pose_model = load_model(model) if isinstance(model, str | Path) else model
    written = pose_model.skeleton if keypoints is None else _subset(keypoints, pose_model.skeleton)

    def load_detector() -> BoxFinder:
        if whole_frame:
            return whole_frames
        if not isinstance(detector, str | Path):
            return detector
        usual = FAST_SIZES if fast else SIZES
        sizes = usual if detector_size is None else [detector_size]
        return Detector(detector, sizes=sizes, min_score=min_box_score, classes=detector_classes)

    finder = Finder(pose_model.skeleton, species, every, detect_every, max_frames, result.statuses)
    if isinstance(work, Dataset):
        keeps_boxes = not (detect or whole_frame) and any(len(record.keypoints) for record in work.records)
        pictures = finder.in_records(work.records, None if keeps_boxes else load_detector())
    else:
        pictures = finder.in_media(work, load_detector())
    pictures = with_keypoints(pose_model, pictures, flip_test=not fast)
    if keypoints is not None:
        pictures = (_narrowed(picture, written) for picture in pictures)
    if overlays is not None:
        pictures = with_overlays(pictures, Path(overlays))
    write_predictions(_records(pictures, result), written, format, out)
    result.write_statuses()
    return result


def predict_dataset(model: KeypointModel, dataset: Dataset, *, flip_test: bool = True) -> Iterator[Record]:
    """Each record in order, with the model's keypoints in its boxes. An unreadable picture raises."""

    def pictures() -> Iterator[Picture]:
        for record, image in with_images(progress(dataset.records)):
            if isinstance(image, SpacError):
                raise image
            yield Picture(record, image)

    return (picture.record for picture in with_keypoints(model, pictures(), flip_test=flip_test))


def _subset(source: str | Path, known: Skeleton) -> Skeleton:
    wanted = read_skeleton(source)
    if missing := wanted.names_outside(known):
        raise SpacError(f"The model has no keypoint named {', '.join(missing)}. It has: {', '.join(known.names)}.")
    return wanted


def _narrowed(picture: Picture, skeleton: Skeleton) -> Picture:
    return replace(picture, record=replace(picture.record, keypoints=picture.record.keypoints.on(skeleton)))


def _records(pictures: Iterator[Picture], result: Prediction) -> Iterator[Record]:
    yield from (picture.record for picture in pictures)
    if not any(status.pictures for status in result.statuses):
        raise SpacError("No input could be read, so nothing was written.")


def _read(sources: list[str | Path], split: str | None, skeleton: str | Path | None) -> Dataset | list[MediaFile]:
    if not sources:
        raise SpacError("Give at least one photo, folder, video or label file.")
    if len(sources) == 1 and is_labels(sources[0]):
        dataset = read_dataset(sources[0], skeleton=skeleton)
        return dataset if split is None else dataset.split(split)
    if split is not None or skeleton is not None:
        raise SpacError("--split and --skeleton apply to a label file, not to photos or videos.")
    return find_media(sources)


def _choose_format(out: Path, format: str | None) -> str:
    if format is None:
        format = next((name for name, suffix in FORMAT_SUFFIXES.items() if suffix == out.suffix.lower()), None)
        if format is None:
            raise SpacError(f"End --out in .json or .csv, or name a --format: {out.name} tells none.")
    if format not in FORMAT_SUFFIXES:
        raise SpacError(f"There is no format named {format!r}. Choose from: {', '.join(FORMAT_SUFFIXES)}.")
    return format


def _check_frame_numbers(every: int, detect_every: int, max_frames: int | None) -> None:
    if every < 1 or (max_frames is not None and max_frames < 1):
        raise SpacError("--every and --max-frames must be 1 or more.")
    if not 1 <= detect_every <= MOST_DETECT_EVERY:
        raise SpacError(f"--detect-every must be from 1 to {MOST_DETECT_EVERY}, not {detect_every}.")
