"""What the benchmark's rows run on: the user's own files, or else renders. Each is made when a row first needs it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from spac.core.arrays import Array
from spac.core.cropping import scale_then_shift, warp
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import find_images, read_image, save_image
from spac.core.splits import TRAIN, split_role
from spac.evaluation.groups import accepted_labels
from spac.formats import read_dataset
from spac.inference.video import read_video_header
from spac.synthesis.generation import generate

Item = TypeVar("Item")

SPECIES = ("zebra", "rhino")


@dataclass
class Inputs:
    """`bench` describes the fields. Those that were given are read at once, so that a mistake costs no waiting."""

    folder: Path
    count: int
    label_sources: Sequence[str | Path]
    photo_folder: str | Path | None
    video_file: Path | None
    video_label_file: str | Path | None

    def __post_init__(self) -> None:
        self._labels = [accepted_labels(read_dataset(source)) for source in self.label_sources]
        self._photos = [] if self.photo_folder is None else find_images(self.photo_folder)
        if self.photo_folder is not None and not self._photos:
            raise SpacError(f"There is no photo in {self.photo_folder}.")
        if self.video_file:
            read_video_header(self.video_file)
        elif self.video_label_file:
            raise SpacError("--video-labels needs the --video that they were made on.")
        self._video_labels = read_dataset(self.video_label_file) if self.video_label_file else None

    @cached_property
    def _renders(self) -> Dataset:
        if not (self.folder / "renders").exists():  # the `generate` row leaves some
            generate(SPECIES, count=max(16, self.count // 2), out=self.folder / "renders")
        return read_dataset(self.folder / "renders")

    @cached_property
    def training(self) -> Dataset:
        """A few labelled pictures to learn from."""
        return self._pictures(training=True, count=self.count // 8)

    @cached_property
    def scored(self) -> Dataset:
        """Other labelled pictures, as files."""
        chosen, records = self._pictures(training=False, count=self.count // 8), []
        for number, record in enumerate(chosen.records):
            save_image(read_image(record.image), path := self.folder / "scored" / f"{number}.jpg")
            records.append(replace(record, id=number, name=path.name, image=path, split=None))
        return replace(chosen, records=tuple(records))

    @cached_property
    def photos(self) -> tuple[list[Path], Dataset | None]:
        """Photos, of which half are empty unless they are the user's, with the labels of the others."""
        if self._photos:
            return _spread(self._photos, self.count // 16), None
        full = self.scored.records[: max(1, self.count // 32)]
        empty = [self.folder / "scored" / f"empty-{record.name}" for record in full]
        for record, path in zip(full, empty, strict=True):
            save_image(_scenery(record), path)
        return [*(Path(str(record.image)) for record in full), *empty], replace(self.scored, records=full)

    @cached_property
    def video(self) -> tuple[Path, Dataset | None]:
        """A video with its labels. By default it is a rendered horse, at 720p."""
        if self.video_file:
            return self.video_file, self._video_labels
        seconds = max(2, self.count / 64)
        folder = generate(
            "horse", count=1, clip=seconds, size=(1280, 720), herd=1, behaviour="walking", out=self.folder / "clip"
        )
        return next(folder.glob("*.mp4")), read_dataset(next(folder.glob("horse*.json")))

    def _pictures(self, training: bool, count: int) -> Dataset:
        def of_role(dataset: Dataset) -> list[Record]:
            return [
                one for one in dataset.records if len(one.keypoints) and training == (split_role(one.split) == TRAIN)
            ]

        source = next(filter(of_role, self._labels), None) or self._renders
        return replace(source, records=tuple(_spread(of_role(source), count)))


def _spread(items: list[Item], count: int) -> list[Item]:
    return [items[n * len(items) // count] for n in range(count)] if len(items) > count else items


def _scenery(record: Record) -> Array:
    """The widest strip beside a picture's animals, stretched to its size."""
    image, boxes = read_image(record.image), record.keypoints.boxes
    size = np.array(image.shape[1::-1])
    start, end = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    shares = np.array([start / size, 1 - end / size]).clip(min=0.02)
    after, axis = np.unravel_index(shares.argmax(), shares.shape)
    scale = np.where(np.arange(2) == axis, 1 / shares.max(), 1)
    return warp(image, scale_then_shift(scale, after * size * (1 - scale)), image.shape[1::-1])
