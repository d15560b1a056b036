"""From photos, videos and label files to pictures with a box round each animal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby, islice

import numpy as np
from tqdm import tqdm

from spac.core.arrays import Array
from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.inference.batching import Picture, in_batches, with_images
from spac.inference.inputs import MediaFile
from spac.inference.predictor import BoxFinder
from spac.inference.status import InputStatus
from spac.inference.tracking import follow
from spac.inference.video import read_frames, read_video_header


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
