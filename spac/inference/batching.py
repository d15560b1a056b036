"""Pictures from any number of files, through the networks a few at a time."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fractions import Fraction

from spac.core.arrays import Array
from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.prefetching import map_ahead
from spac.inference.predictor import KeypointModel

_MOST_PICTURES, _MOST_BYTES = 16, 100_000_000
_MOST_READERS = 4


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
            return record, read_image(record.image)
        except SpacError as error:
            return record, error

    readers = min(_MOST_READERS, os.cpu_count() or 1)
    with ThreadPoolExecutor(readers) as pool:
        yield from map_ahead(pool, read, records, readers)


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
