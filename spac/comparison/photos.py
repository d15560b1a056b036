"""The real photos that a comparison learns from, and those that it is scored on."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.seeds import stream
from spac.evaluation import held_out_split

log = logging.getLogger(__name__)

_TEST_SHARE = 0.2  # SPAC-Net's 4:1


def divide_photos(labels: Dataset, test: Dataset | None, most: int | None, seed: int) -> tuple[Dataset, Dataset]:
    """Training and test photos, with none in both. `most` caps the training photos.

    Without `test`, the labels' own test or validation split is taken, or else a random fifth.
    """
    own_split = held_out_split(labels)
    records = [record for record in labels.records if record.keypoints.labelled.any()]
    if test is not None:
        test = test.split(name) if (name := held_out_split(test)) else test
        if both := _places(records) & _places(test.records):
            raise SpacError(f"{len(both)} test photos are also among the training labels, such as {min(both)}.")
    elif own_split:
        test = labels.split(own_split)
    else:
        places = _shuffled(records, seed)
        held = set(places[: round(_TEST_SHARE * len(places))])
        test = replace(labels, records=tuple(record for record in records if _place(record) in held))
    tested = _places(test.records)
    training = [record for record in records if _place(record) not in tested]
    if most is not None:
        kept = set(_shuffled([record for record in training if record.split in (None, "train")], seed)[:most])
        training = [record for record in training if _place(record) in kept]
    if not training or not test.records:
        raise SpacError("There are too few labelled photos to both train and test on. Label more, or give --test.")
    log.info("Learning from %d real photos, and testing on %d others.", len(training), len(test))
    return replace(labels, records=tuple(training)), test


def _place(record: Record) -> str:
    return str(record.image.resolve() if isinstance(record.image, Path) else record.image)


def _places(records: Iterable[Record]) -> set[str]:
    return set(map(_place, records))


def _shuffled(records: list[Record], seed: int) -> list[str]:
    places = list(dict.fromkeys(map(_place, records)))
    return [places[index] for index in stream(seed, 0, "comparison").permutation(len(places))]
