"""Keypoints for the boxes of a labelled dataset."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from tqdm import tqdm

from spac.core.dataset import Dataset, Record
from spac.core.images import read_image

if TYPE_CHECKING:
    from spac.models import PoseModel

Item = TypeVar("Item")


def predict_dataset(model: "PoseModel", dataset: Dataset, *, flip_test: bool = True) -> Iterator[Record]:
    """Each record in order, with the model's keypoints in place of its own. Only the boxes are read."""
    for start in tqdm(range(0, len(dataset), 8), desc="Predicting", leave=False, disable=None):
        records = dataset.records[start : start + 8]
        images = [read_image(record.image) for record in records]
        found = model.predict(images, [record.keypoints.boxes for record in records], flip_test=flip_test)
        yield from (replace(record, keypoints=keypoints) for record, keypoints in zip(records, found, strict=True))
