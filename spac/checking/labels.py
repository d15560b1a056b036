"""Faults in the labels themselves, which need no pixels."""

from collections.abc import Iterator, Sequence

import numpy as np

from spac.checking.report import Problem
from spac.checking.sides import mirror_problems, swap_clues
from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.keypoints import Keypoints

_FAR_FROM_BOX = 0.5  # of the box's longer side


def label_problems(dataset: Dataset, sizes: Sequence[tuple[int, int] | None]) -> Iterator[Problem]:
    """`sizes` has each picture's width and height, where they are known."""
    records, names = dataset.records, np.array(dataset.skeleton.names)
    keypoints = Keypoints.concatenate([record.keypoints for record in records])
    owners = np.repeat(np.arange(len(records)), [len(record.keypoints) for record in records])

    def pictures(flags: Array, labels: Array) -> list[tuple[int, str]]:
        """The pictures with a true flag in (N, L), each with the labels of its flags."""
        found: dict[int, dict[str, None]] = {}
        for animal in np.flatnonzero(flags.any(axis=1)):
            found.setdefault(int(owners[animal]), {}).update(dict.fromkeys(labels[flags[animal]]))
        return [(index, f"{records[index].name}: {', '.join(about)}") for index, about in found.items()]

    if found := _listed_twice(records):
        yield Problem("repeated", "Pictures that are listed twice", "Keep one entry, with all of its animals.", found)
    frames = np.array([size or (np.inf, np.inf) for size in sizes], float)[owners, None]
    outside = np.any((keypoints.xy < 0) | (keypoints.xy > frames), axis=2)
    if found := pictures(outside, names):
        yield Problem("outside", "Pictures with points outside the frame", "Their other points are still used.", found)
    if found := pictures(_far_from_box(keypoints) & ~outside, names):
        advice = "A box must be left, top, width and height."
        yield Problem("box", "Pictures with points far outside their animal's box", advice, found)
    clues = swap_clues(keypoints)
    if found := pictures(np.column_stack(list(clues.values())), np.array(list(clues))):
        advice = "Left is the animal's own left, and is blue on the contact sheet."
        yield Problem("swap", "Pictures with a likely left-right swap", advice, found)
    if not keypoints.labelled.any():
        yield Problem("unlabelled", "No keypoint is labelled", "The file can be predicted on, but not trained on.")
        return
    if unused := names[~keypoints.labelled.any(axis=0)].tolist():
        yield Problem(
            "unlabelled", f"These keypoints are never labelled: {', '.join(unused)}", "They cannot be learnt."
        )
    yield from mirror_problems(keypoints)


def prediction_problems(dataset: Dataset) -> Iterator[Problem]:
    counts = ((index, one.name, one.keypoints.predicted) for index, one in enumerate(dataset.records))
    if found := [(at, f"{name}: {some.sum()} of {len(some)} animals") for at, name, some in counts if some.any()]:
        advice = "They are not labels until a person accepts them."
        yield Problem("predicted", "Pictures with a model's predictions or proposals", advice, found)


def _listed_twice(records: Sequence[Record]) -> list[tuple[int, str]]:
    """Within a split. Across splits it is an error, which the pictures' digests show."""
    first: dict[tuple[str, str | None], Record] = {}
    found = []
    for index, record in enumerate(records):
        if (earlier := first.setdefault((str(record.image), record.split), record)) is not record:
            same = np.array_equal(earlier.keypoints.xy, record.keypoints.xy, equal_nan=True)
            labels = "the same" if same else "different"
            found.append((index, f"{record.name} has the ids {earlier.id} and {record.id}, with {labels} labels"))
    return found


def _far_from_box(keypoints: Keypoints) -> Array:
    corner, extent = keypoints.boxes[:, None, :2], keypoints.boxes[:, None, 2:]
    beyond = abs(keypoints.xy - corner - extent / 2) - extent / 2
    return (beyond > _FAR_FROM_BOX * extent.max(axis=2, keepdims=True)).any(axis=2)
