"""Augmented crops with their targets. Each depends only on (seed, step, slot), never on who makes it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
import torch
from torch.utils import data

from spac.core.arrays import Array
from spac.core.cropping import Size, Surroundings, box_to_crop, move_points, scale_then_shift
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.seeds import stream
from spac.core.skeleton import Skeleton
from spac.models.config import ModelConfig
from spac.models.heatmaps import cells_to_crop
from spac.models.mirroring import unmirrorable_names
from spac.training.augmentation import random_framing, random_look
from spac.training.recipe import Recipe, default_synthetic_share
from spac.training.splits import usable

_LABELLED, _RENDERED, _GUESSED = range(3)  # the kinds of picture
_CACHE_BYTES = 400_000_000
_GOLDEN = (5**0.5 - 1) / 2
_CLEAR_POINTS, _CLEAR_PIXELS, _RAREST = 0.6, 96, 0.1


Item = TypeVar("Item")

_MOST_KEPT = 16  # batches; the starter's take 10 MB each


class Batch(NamedTuple):
    crops: torch.Tensor  # (B, H, W, 3) uint8
    points: torch.Tensor  # (B, K, 2) in heatmap cells
    supervised: torch.Tensor  # (B, K): labelled, whether hidden or not, and inside the crop

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=device.type == "cuda") for tensor in self))

    @property
    def pixels(self) -> torch.Tensor:
        """The crops as the network takes them."""
        return self.crops.permute(0, 3, 1, 2)

    def resized(self, size: Size) -> "Batch":
        """The same crops, smaller. Their heatmaps shrink with them."""
        scale = torch.tensor(size) / torch.tensor(self.crops.shape[2:0:-1])
        crops = np.stack([cv2.resize(crop, size, interpolation=cv2.INTER_AREA) for crop in self.crops.numpy()])
        return Batch(torch.from_numpy(crops), (self.points + 0.5) * scale - 0.5, self.supervised)


def can_mirror(dataset: Dataset, recipe: Recipe) -> bool:
    """Whether the dataset's pictures may be mirrored."""
    wish = (recipe.unlabelled_augmentation if _kind(dataset) == _GUESSED else recipe.augmentation).mirror
    return not unmirrorable_names(dataset.skeleton) if wish is None else wish


def _kind(dataset: Dataset) -> int:
    """Only a teacher's guesses reach training with scores."""
    return _RENDERED if dataset.synthetic else _GUESSED if dataset.records[0].keypoints.predicted.any() else _LABELLED


def _shares(animals: Array, recipe: Recipe) -> Array:
    """Of the crops, for each kind, from how many animals there are of it. An absent kind's goes to the others."""
    asked = recipe.synthetic_share
    rendered = default_synthetic_share(animals[_LABELLED]) if asked is None else asked
    shares = np.array([1 - rendered, rendered] if animals[:_GUESSED].all() else animals[:_GUESSED] > 0, float)
    return np.append(shares * (1 - recipe.unlabelled_share), recipe.unlabelled_share)


def draw_weights(keypoints: Keypoints) -> Array:
    """How often to draw each of a dataset's animals: less if it is tiny or shows fewer points than most."""
    good = usable(keypoints)
    seen = (keypoints.visibility == VISIBLE).sum(axis=1)
    clear = np.clip(seen / max(1, _CLEAR_POINTS * np.median(seen[good])), _RAREST, 1)
    sides = keypoints.boxes[:, 2:].max(axis=1)
    large = np.clip(sides / min(_CLEAR_PIXELS, np.median(sides[good])), _RAREST, 1)
    return np.where(good, clear * large, 0)


class CropMaker:
    """Makes crop number n of an endless run of crops."""

    def __init__(
        self, parts: Sequence[Dataset], skeleton: Skeleton, config: ModelConfig, recipe: Recipe, seed: int, stage: str
    ) -> None:
        self.parts, self.skeleton, self.config, self.recipe = parts, skeleton, config, recipe
        self.seed, self.stage = seed, stage
        self.mirrored = [can_mirror(part, recipe) for part in parts]
        self.augmentations = (recipe.augmentation, recipe.synthetic_augmentation, recipe.unlabelled_augmentation)
        self.to_cells = np.linalg.inv(cells_to_crop(config))
        places = [
            (p, r, animal)
            for p, part in enumerate(parts)
            for r, record in enumerate(part.records)
            for animal in range(len(record.keypoints))
        ]
        weights = np.concatenate([draw_weights(Keypoints.concatenate([r.keypoints for r in p.records])) for p in parts])
        self.kinds = [_kind(part) for part in parts]
        kinds = np.array([self.kinds[p] for p, _, _ in places])
        if len(set(self.kinds)) > 1:
            shares = _shares(np.bincount(kinds, minlength=3), recipe)
            weights *= shares[kinds] / np.bincount(kinds, weights)[kinds]
        order = stream(seed, 0, f"{stage} order").permutation(len(places))
        order = order[np.argsort(kinds[order], kind="stable")]  # so that every batch has its share of each kind
        self.places, self.ends = np.array(places)[order], np.cumsum(weights[order]) / weights.sum()
        self._kept: dict[tuple[Record, int], Surroundings] = {}
        self._room = _CACHE_BYTES

    def place(self, number: int) -> tuple[int, int, int]:
        """The dataset, record and animal of a crop. Golden-ratio steps cover them more evenly than chance would."""
        index = np.searchsorted(self.ends, number * _GOLDEN % 1 * self.ends[-1], side="right")
        return tuple(self.places[index].tolist())

    def records(self, numbers: Iterable[int]) -> set[Record]:
        """The pictures that some crops are cut from."""
        return {self.parts[part].records[record] for part, record, _ in map(self.place, numbers)}

    def make(self, number: int) -> tuple[Array, Array, Array]:
        """One row of a `Batch`."""
        part_index, record_index, animal = self.place(number)
        part, size, rng = self.parts[part_index], self.config.crop_size, stream(self.seed, number, self.stage)
        record = part.records[record_index]
        settings = self.augmentations[self.kinds[part_index]]
        to_crop = random_framing(record.keypoints.boxes[animal], size, self.config.padding, settings, rng)
        xy = record.keypoints.xy[animal]
        if self.mirrored[part_index] and rng.random() < 0.5:
            to_crop, xy = scale_then_shift((-1, 1), (size[0], 0)) @ to_crop, xy[part.skeleton.mirror_order]
        near = self._surroundings(record, animal, keep=not part.synthetic)
        crop = random_look(near.crop(to_crop, size), settings, rng)
        ours, theirs = self.skeleton.shared_with(part.skeleton)
        cells = np.full((len(self.skeleton), 2), np.nan, np.float32)
        cells[ours] = move_points(self.to_cells @ to_crop, xy[theirs])
        inside = ((cells >= -0.5) & (cells <= np.array(self.config.heatmap_size) - 0.5)).all(axis=1)
        return crop, np.where(inside[:, None], cells, 0), inside

    def batch(self, numbers: range) -> Batch:
        return Batch(*(torch.from_numpy(np.stack(column)) for column in zip(*map(self.make, numbers), strict=True)))

    def _surroundings(self, record: Record, animal: int, keep: bool) -> Surroundings:
        """Photos are large and come round often, so their surroundings are kept while there is room."""
        if found := self._kept.get((record, animal)):
            return found
        size = self.config.crop_size
        to_crop = box_to_crop(record.keypoints.boxes[animal], size, self.config.padding)
        found = Surroundings.of(read_image(record.image), to_crop, size)
        if keep and self._room > 0:
            self._kept[record, animal] = found
            self._room -= found.patch.nbytes
        return found


class _Batches(data.Dataset):
    def __init__(self, maker: CropMaker, rank: int, ranks: int) -> None:
        self.maker, self.rank, self.ranks = maker, rank, ranks

    def __getitem__(self, number: int) -> Batch | SpacError:
        size, shrink = self.maker.recipe.batch_size, self.maker.recipe.shrink or 1
        first = (number * self.ranks + self.rank) * size
        try:
            batch = self.maker.batch(range(first, first + size))
        except SpacError as error:
            return error  # raised in a worker, it would arrive wrapped in a traceback
        return batch if number % 2 or shrink == 1 else batch.resized(self.maker.config.shrunk(shrink).crop_size)


def _fresh_processes() -> Any:
    """A fork can inherit another thread's lock and hang. loky starts afresh, and needs no `__main__` guard."""
    from loky.backend import get_context

    return get_context("loky")


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)


def batches(maker: CropMaker, numbers: Iterable[int], workers: int, rank: int = 0, ranks: int = 1) -> Iterator[Batch]:
    """One process's share of the batches with these numbers, made ahead by `workers` processes."""
    loader = data.DataLoader(
        _Batches(maker, rank, ranks),
        batch_size=None,
        sampler=numbers,
        num_workers=workers,
        worker_init_fn=_start_worker,
        multiprocessing_context=_fresh_processes() if workers else None,
        pin_memory=torch.cuda.is_initialized(),
        generator=torch.Generator(),  # leaves the caller's random state alone
    )
    for batch in loader:
        if isinstance(batch, SpacError):
            raise batch
        yield batch


@dataclass(frozen=True)
class Rounds:
    """Each round takes `size` new batches, and goes through them `repeats` times."""

    size: int
    repeats: int

    @classmethod
    def fitting(cls, steps: int | None, repeats: int) -> "Rounds":
        """Rounds that fill each half of a run, as the training photos may change halfway."""
        size = _MOST_KEPT if steps is None else min(_MOST_KEPT, -(-steps // (2 * repeats)))
        return cls(size if repeats > 1 else 1, repeats)

    def repeat(self, make: Callable[[Iterable[int]], Iterator[Item]], first_step: int) -> Iterator[Item]:
        """Each step's batch from `first_step` on. `make` turns numbers into batches, and is given each number once."""
        made = make(self.number(step) for step in count(first_step) if self._is_new(step, first_step))
        kept: dict[int, Item] = {}
        for step in count(first_step):
            if self._is_new(step, first_step):
                kept[step % self.size] = next(made)
            yield kept[step % self.size]

    def number(self, step: int) -> int:
        """The batch that a step takes."""
        return step // (self.size * self.repeats) * self.size + step % self.size

    def _is_new(self, step: int, first_step: int) -> bool:
        return step - self.size < first_step or self.number(step) != self.number(step - self.size)
