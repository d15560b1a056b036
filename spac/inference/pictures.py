"""The stream of pictures: read from photos, videos or labels, given boxes, then given keypoints."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import count, groupby, islice

import numpy as np
from tqdm import tqdm

from spac.core.arrays import Array
from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.keypoints import Keypoints
from spac.core.prefetching import read_ahead
from spac.core.skeleton import Skeleton
from spac.inference.media import MediaFile
from spac.inference.predictor import BoxFinder
from spac.inference.status import InputStatus
from spac.inference.tracker import follow
from spac.inference.video import read_frames, read_video_header
from spac.models import KeypointModel

_MOST_PICTURES, _MOST_BYTES = 16, 100_000_000


@dataclass(frozen=True, eq=False)
class Picture:
    """A record with its pixels."""

    record: Record
    image: Array
    video: str | None = None  # the name of the video that it is a frame of
    rate: Fraction = Fraction(1)  # at which that video's pictures follow each other, per second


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


def in_batches(pictures: Iterable[Picture]) -> Iterator[list[Picture]]:
    """Runs of pictures, short enough that large ones do not fill the memory."""
    batch: list[Picture] = []
    for picture in pictures:
        batch.append(picture)
        if len(batch) == _MOST_PICTURES or sum(one.image.nbytes for one in batch) >= _MOST_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def with_keypoints(model: KeypointModel, pictures: Iterable[Picture], *, flip_test: bool) -> Iterator[Picture]:
    """Each picture in order, with the model's keypoints in its record's boxes."""
    for batch in in_batches(pictures):
        boxes = [picture.record.keypoints.boxes for picture in batch]
        found = model.predict([picture.image for picture in batch], boxes, flip_test=flip_test)
        for picture, keypoints in zip(batch, found, strict=True):
            yield replace(picture, record=replace(picture.record, keypoints=keypoints))


def progress(records: Sequence[Record]) -> Iterable[Record]:
    """The records, with a progress bar on a terminal."""
    return tqdm(records, desc="Predicting", unit="picture", leave=False, disable=None)


@dataclass
class Finder:
    """Reads inputs lazily, numbers what it finds, and notes each input's status. A bad input stops no other."""

    skeleton: Skeleton
    species: str
    every: int
    detect_every: int
    max_frames: int | None
    statuses: list[InputStatus] = field(default_factory=list)
    _picture_ids: Iterator[int] = field(default_factory=lambda: count(1))
    _animal_ids: Iterator[int] = field(default_factory=lambda: count(1))

    def in_records(self, records: Sequence[Record], detector: BoxFinder | None) -> Iterator[Picture]:
        """Labelled pictures with their ids. They keep their boxes too, unless there is a `detector`."""
        return self._in_photos(progress(records), detector)

    def in_media(self, files: Sequence[MediaFile], detector: BoxFinder) -> Iterator[Picture]:
        """Photos, and each video's frames."""
        remaining = tqdm(files, desc="Predicting", unit="file", leave=False, disable=None if files[1:] else True)
        for are_videos, alike in groupby(remaining, key=lambda file: file.is_video):
            if are_videos:
                for file in alike:
                    yield from self._in_video(file, detector)
            else:
                yield from self._in_photos((self._blank(file, file.name) for file in alike), detector)

    def _in_photos(self, records: Iterable[Record], detector: BoxFinder | None) -> Iterator[Picture]:
        waiting: list[InputStatus] = []

        def readable() -> Iterator[Picture]:
            for record, image in with_images(records):
                self.statuses.append(status := InputStatus(record.name))
                if isinstance(image, SpacError):
                    status.fail(image)
                    continue
                waiting.append(status)
                yield Picture(replace(record, size=(image.shape[1], image.shape[0])), image)

        for batch in in_batches(readable()):
            if detector:
                found = zip(batch, detector([picture.image for picture in batch]), strict=True)
                batch = [replace(picture, record=self._with_boxes(picture.record, boxes)) for picture, boxes in found]
            for picture in batch:
                waiting.pop(0).count(len(picture.record.keypoints))
                yield picture

    def _in_video(self, file: MediaFile, detector: BoxFinder) -> Iterator[Picture]:
        self.statuses.append(status := InputStatus(file.name))
        try:
            header = read_video_header(file.path)
        except SpacError as error:
            status.fail(error)
            return
        damage: list[SpacError] = []

        def frames() -> Iterator[Array]:
            try:
                yield from islice(read_frames(file.path, self.every), self.max_frames)
            except SpacError as error:  # the frames that wait for the detector are still good
                damage.append(error)

        total = header.frames and len(range(0, header.frames, self.every)[: self.max_frames])
        shown = tqdm(frames(), desc=file.name, total=total, unit="frame", leave=False, disable=None)
        for number, (image, animals) in enumerate(follow(shown, detector, self.detect_every)):
            record = self._blank(file, f"{file.name}/{number * self.every:06d}")
            record = self._with_boxes(record, np.reshape(list(animals.values()), (-1, 4)))
            status.count(len(animals))
            record = replace(record, size=(image.shape[1], image.shape[0]), track_ids=tuple(animals))
            yield Picture(record, image, file.name, header.rate / self.every)
        if damage:
            status.fail(damage[0])

    def _blank(self, file: MediaFile, name: str) -> Record:
        nobody = Keypoints.unlabelled(self.skeleton, np.empty((0, 4)))
        return Record(next(self._picture_ids), name, file.path, nobody, (), ())

    def _with_boxes(self, record: Record, boxes: Array) -> Record:
        return replace(
            record,
            keypoints=Keypoints.unlabelled(self.skeleton, boxes.round(2)),
            species=(self.species,) * len(boxes),
            animal_ids=tuple(islice(self._animal_ids, len(boxes))),
            track_ids=None,
            category_ids=None,
        )
