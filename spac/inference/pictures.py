"""Running the networks over the inputs, and keeping what they find in the journal as they go."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.prefetching import made_ahead, read_ahead
from spac.core.processes import Rank
from spac.inference.journal import Journal
from spac.inference.media import Input
from spac.inference.predictor import Predictor, unscored
from spac.inference.sightings import Scene
from spac.inference.spot_checks import handover_note, make_tracker
from spac.inference.tracker import MOST_WAITING
from spac.inference.video import VideoFrame, read_timed_frames, read_video_header
from spac.models import KeypointModel

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_MOST_PICTURES, _MOST_BYTES = 8, 100_000_000
_FRAMES_AHEAD = 64  # decoded while the networks work
_WORTH_DISTILLING = 15_000  # frames


@dataclass(frozen=True)
class Sampling:
    """Which frames of a video are predicted, and how. `predict` describes each field."""

    every: int
    detect_every: int | None
    max_frames: int | None
    fast: bool
    raw: bool

    def __post_init__(self) -> None:
        if self.every < 1 or (self.max_frames is not None and self.max_frames < 1):
            raise SpacError("--every and --max-frames must be 1 or more.")
        if self.detect_every is not None and not 1 <= self.detect_every <= MOST_WAITING:
            raise SpacError(f"--detect-every must be from 1 to {MOST_WAITING}, not {self.detect_every}.")


def predict_dataset(model: KeypointModel, dataset: Dataset, *, flip_test: bool = True) -> Iterator[Record]:
    """Each record in order, with the model's keypoints in its boxes. An unreadable picture raises."""

    def pictures() -> Iterator[tuple[Record, Array]]:
        for record, image in with_images(_progress(dataset.records, "picture")):
            if isinstance(image, SpacError):
                raise image
            yield record, image

    for records, images in _in_batches(pictures()):
        found = model.predict(images, [record.keypoints.boxes for record in records], flip_test=flip_test)
        yield from (replace(record, keypoints=keypoints) for record, keypoints in zip(records, found, strict=True))


def predict_inputs(inputs: Sequence[Input], predictor: Predictor, sampling: Sampling, journal: Journal) -> None:
    """Do what the journal lacks. An input that cannot be read is given its `problem`, and stops no other."""
    remaining = _progress([one for one in inputs if not journal.progress(one).finished], "file")
    for are_videos, alike in groupby(remaining, key=lambda one: one.is_video):
        if are_videos:
            for one in alike:
                _predict_video(one, predictor, sampling, journal)
        else:
            _predict_photos(alike, predictor, journal)


def share_of(inputs: Sequence[Input], rank: Rank) -> list[Input]:
    """One rank's inputs. Videos are dealt singly, and photos in the batches that one process would make of them."""
    hands: list[list[Input]] = []
    for are_videos, alike in groupby(inputs, key=lambda one: one.is_video):
        while hand := list(islice(alike, 1 if are_videos else _MOST_PICTURES)):
            hands.append(hand)
    return [one for hand in hands[rank.number :: rank.of] for one in hand]


def suggest_distilling(inputs: Sequence[Input], sampling: Sampling) -> None:
    """Say so before videos that are long enough to repay it several times over."""
    frames = 0
    for one in (one for one in inputs if one.is_video):
        with suppress(SpacError):  # predicting it will say why
            frames += _frames_wanted(Path(one.place), sampling) or 0
        if frames >= _WORTH_DISTILLING * (3 if sampling.fast else 1):
            log.info(
                "These videos have %s frames or more. `spac distill` takes as long as about 3,000 of them, "
                "and gives a --model that is several times as fast on this footage.",
                f"{frames:,}",
            )
            return


def with_images(records: Iterable[Record]) -> Iterator[tuple[Record, Array | SpacError]]:
    """Each record with its pixels, or with why it has none. Threads decode the next ones while the networks run."""

    def read(record: Record) -> tuple[Record, Array | SpacError]:
        try:
            image = read_image(record.image)
            record.require_size((image.shape[1], image.shape[0]))
            return record, image
        except SpacError as error:
            return record, error

    return read_ahead(read, records)


def _predict_photos(inputs: Iterable[Input], predictor: Predictor, journal: Journal) -> None:
    waiting: dict[Record, Input] = {}

    def readable() -> Iterator[tuple[Input, Array]]:
        for record, image in with_images(waiting.setdefault(one.record, one).record for one in inputs):
            if isinstance(image, SpacError):
                waiting.pop(record).fail(image)
            else:
                yield waiting.pop(record), image

    for batch, images in _in_batches(readable()):
        if batch[0].keeps_boxes:
            found = predictor.look_checked(images, [unscored(one.record.keypoints.boxes) for one in batch])
        else:
            found = predictor.find(images)
        for one, image, sightings in zip(batch, images, found, strict=True):
            scenes = [Scene((image.shape[1], image.shape[0]), sightings)]
            journal.add(one, scenes, note=handover_note(scenes, is_video=False))


def _predict_video(one: Input, predictor: Predictor, sampling: Sampling, journal: Journal) -> None:
    path, damage = Path(one.place), list[str]()
    first, done, state = journal.progress(one).state or (0, 0, None)

    def frames() -> Iterator[VideoFrame]:
        try:
            total = _frames_wanted(path, sampling)
            read = read_timed_frames(path, sampling.every, first=first, on_damage=damage.append)
            wanted: Iterator[VideoFrame] = islice(read, sampling.max_frames and sampling.max_frames - done)
            wanted = made_ahead(wanted, _FRAMES_AHEAD, lambda frame: frame.image.nbytes)
            yield from tqdm(wanted, one.record.name, total, initial=done, unit="frame", leave=False, disable=None)
        except SpacError as error:  # the frames that wait for the detector are still good
            one.fail(error)

    # A model that cannot tell animals by their looks relies on the detector.
    detect_every = sampling.detect_every or (None if hasattr(predictor.model, "inspect") else 1)
    tracker = make_tracker(predictor, detect_every, fast=sampling.fast, raw=sampling.raw, state=state)
    for scenes, state in tracker.follow(frames()):
        done += len(scenes)
        journal.add(one, scenes, (scenes[-1].frame + 1, done, state))
    if not one.problem:
        handover = handover_note(journal.scenes(one), is_video=True) if predictor.teacher else ""
        journal.add(one, [], note=" ".join([*damage, handover]).strip())


def _frames_wanted(path: Path, sampling: Sampling) -> int | None:
    stated = read_video_header(path).frames
    return stated and len(range(0, stated, sampling.every)[: sampling.max_frames])


def _in_batches(pictures: Iterable[tuple[Item, Array]]) -> Iterator[tuple[list[Item], list[Array]]]:
    """Runs of pictures, short enough that large ones do not fill the memory, and that an interruption loses little."""
    items: list[Item] = []
    images: list[Array] = []
    for item, image in pictures:
        items, images = [*items, item], [*images, image]
        if len(items) == _MOST_PICTURES or sum(one.nbytes for one in images) >= _MOST_BYTES:
            yield items, images
            items, images = [], []
    if items:
        yield items, images


def _progress(items: Sequence[Item], unit: str) -> Iterable[Item]:
    """The items, with a progress bar on a terminal."""
    return tqdm(items, desc="Predicting", unit=unit, leave=False, disable=None if items[1:] else True)
