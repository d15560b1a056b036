"""Labelled pictures, whatever file they came from. Labels are usable without the images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from spac.core.errors import SpacError
from spac.core.images import ImageSource, read_image
from spac.core.keypoints import Keypoints
from spac.core.sample import Sample
from spac.core.skeleton import Skeleton

_PER_ANIMAL = ("species", "animal_ids", "track_ids", "category_ids")


@dataclass(frozen=True, eq=False)
class Record:
    """The labels of one picture, and where to find its pixels."""

    id: int | str
    name: str  # the picture's relative path, with forward slashes
    image: ImageSource
    keypoints: Keypoints
    species: tuple[str, ...]  # one for each animal
    animal_ids: tuple[int | str, ...]  # one for each animal: COCO's annotation ids
    size: tuple[int, int] | None = None  # width and height, where the labels state them
    split: str | None = None  # "train", "validation", "test" or the source's own name
    track_ids: tuple[int | str, ...] | None = None  # one for each animal: the same individual in every picture
    category_ids: tuple[int | str, ...] | None = None  # one for each animal: COCO's number for its species
    synthetic: bool = False  # a render, not a photo
    video: str | None = None  # the name of the video that the picture is a frame of
    frame: int | None = None  # its number there, from 0
    time: float | None = None  # seconds from the video's start

    def __post_init__(self) -> None:
        if not len(self.keypoints) == len(self.species) == len(self.animal_ids):
            raise SpacError(f"{self.name} needs one species and one id for each of its {len(self.keypoints)} animals.")
        if any(ids is not None and len(ids) != len(self.keypoints) for ids in (self.track_ids, self.category_ids)):
            raise SpacError(f"{self.name} needs its track and category ids for all of its animals, or for none.")

    def require_size(self, size: tuple[int, int]) -> None:
        """Refuse a picture whose width and height are not those that its labels were made on."""
        if self.size and tuple(self.size) != size:
            raise SpacError(
                f"{self.name} is {size[0]}x{size[1]}, but its labels were made on {self.size[0]}x{self.size[1]}. "
                "Restore the original picture."
            )

    def take(self, animals: Sequence[int]) -> "Record":
        """The picture with some of its animals, by their indices."""
        kept: dict[str, Any] = {
            name: tuple(values[animal] for animal in animals) for name in _PER_ANIMAL if (values := getattr(self, name))
        }
        return replace(self, keypoints=self.keypoints.take(list(animals)), **kept)

    def load(self) -> Sample:
        """Read the picture."""
        return Sample(read_image(self.image), self.keypoints, self.species, origin={"name": self.name})


@dataclass(frozen=True, eq=False)
class Dataset:
    """Records in their source's order, all on one skeleton."""

    skeleton: Skeleton
    records: tuple[Record, ...]
    synthetic: bool = False  # every record is a render. It follows from the records, and if set it marks them all
    notes: tuple[str, ...] = ()  # what reading left out or repaired, each with its count and reason

    def __post_init__(self) -> None:
        if self.records and all(record.synthetic for record in self.records):
            object.__setattr__(self, "synthetic", True)
        elif self.synthetic:
            object.__setattr__(self, "records", tuple(replace(record, synthetic=True) for record in self.records))

    def __len__(self) -> int:
        return len(self.records)

    @property
    def splits(self) -> tuple[str, ...]:
        """The split names, in order of first use."""
        return tuple(dict.fromkeys(record.split for record in self.records if record.split))

    @property
    def predicted_animals(self) -> int:
        """How many animals are a model's predictions or proposals, and so not labels."""
        return sum(int(record.keypoints.predicted.sum()) for record in self.records)

    def without_predictions(self) -> "Dataset":
        """Only the labels. A picture goes too if all of its animals are predicted."""
        records = []
        for record in self.records:
            if not (predicted := record.keypoints.predicted).any():
                records.append(record)
            elif not predicted.all():
                labels = record.take((~predicted).nonzero()[0].tolist())
                records.append(replace(labels, keypoints=replace(labels.keypoints, scores=None)))
        return replace(self, records=tuple(records))

    def by_origin(self) -> tuple["Dataset", ...]:
        """The photos and the renders apart, if there are both, and else just this dataset."""
        parts = [tuple(record for record in self.records if record.synthetic == kind) for kind in (False, True)]
        return tuple(replace(self, records=part) for part in parts) if all(parts) else (self,)

    def split(self, name: str) -> "Dataset":
        """The records of one split."""
        if name not in self.splits:
            raise SpacError(f"There is no split named {name!r}. The data has: {', '.join(self.splits) or 'no splits'}.")
        return replace(self, records=tuple(record for record in self.records if record.split == name))
