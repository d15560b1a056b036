"""Labelled pictures, whatever file they came from. Labels are usable without the images."""

from dataclasses import dataclass, replace

from spac.core.errors import SpacError
from spac.core.images import ImageSource, read_image
from spac.core.keypoints import Keypoints
from spac.core.sample import Sample
from spac.core.skeleton import Skeleton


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

    def __post_init__(self) -> None:
        if not len(self.keypoints) == len(self.species) == len(self.animal_ids):
            raise SpacError(f"{self.name} needs one species and one id for each of its {len(self.keypoints)} animals.")
        if any(ids is not None and len(ids) != len(self.keypoints) for ids in (self.track_ids, self.category_ids)):
            raise SpacError(f"{self.name} needs its track and category ids for all of its animals, or for none.")

    def load(self) -> Sample:
        """Read the picture."""
        return Sample(read_image(self.image), self.keypoints, self.species, origin={"name": self.name})


@dataclass(frozen=True, eq=False)
class Dataset:
    """Records in their source's order, all on one skeleton."""

    skeleton: Skeleton
    records: tuple[Record, ...]
    synthetic: bool = False
    notes: tuple[str, ...] = ()  # what reading left out or repaired, each with its count and reason

    def __len__(self) -> int:
        return len(self.records)

    @property
    def splits(self) -> tuple[str, ...]:
        """The split names, in order of first use."""
        return tuple(dict.fromkeys(record.split for record in self.records if record.split))

    def split(self, name: str) -> "Dataset":
        """The records of one split."""
        if name not in self.splits:
            raise SpacError(f"There is no split named {name!r}. The data has: {', '.join(self.splits) or 'no splits'}.")
        return replace(self, records=tuple(record for record in self.records if record.split == name))
