"""Animals' boxes, from any object detector that transformers can load."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.outputs import file_digest
from spac.core.sources import hub_id
from spac.metrics.boxes import box_overlaps

DETECTOR = "facebook/detr-resnet-50"
SIZES, FAST_SIZES, LARGEST_SIZE = (256, 416, 800), (320,), 2048
MIN_SCORE = 0.7

_LONGEST_ASPECT = 5 / 3
_AVERAGED = 3  # pixels across for each one shown: enough against aliasing, and far quicker than all of a large photo
_CPU_BATCH_PIXELS = 512**2  # larger batches take more memory and no less time
_ENLARGED = 1.6  # a look that enlarges a picture this much is its last, as a larger one finds nothing more
_DUPLICATE_OVERLAP = 0.7
_DISTANT = 0.3  # an animal's longer side over the picture's shorter one
_FAINT_SCORE = 0.01  # an animal that is too small for the first look still leaves this much
_TINY = 75  # pixels of a later look: where animals this small are found, there may be smaller ones
# The animal classes of COCO, Objects365 and Open Images that have limbs to find.
_ANIMALS = frozenset({
    "animal", "antelope", "bear", "bird", "bull", "camel", "cat", "cattle", "cheetah", "chicken", "cow", "deer", "dog",
    "donkey", "duck", "elephant", "fox", "giraffe", "goat", "goose", "horse", "kangaroo", "leopard", "lion", "mammal",
    "monkey", "panda", "penguin", "pig", "rabbit", "rhinoceros", "seal", "sheep", "tiger", "wild bird", "yak", "zebra",
})  # fmt: skip
_NOT_ANIMALS = frozenset({"person", "human", "vehicle", "car", "empty", "background", "n/a"})


class Detector:
    """Finds animals without naming them: a general detector calls a rhino an elephant or a cow."""

    def __init__(
        self,
        source: str | Path = DETECTOR,
        *,
        sizes: Sequence[int] = SIZES,
        min_score: float = MIN_SCORE,
        classes: Collection[str] = (),
        device: str | None = None,
    ) -> None:
        """Pictures are scaled to a shorter side of `sizes[0]`, unless the detector takes one fixed size.

        One that shows signs of small animals beside near ones is looked at again at the next size. One that shows no
        near animal is looked at again at the last size that adds detail.
        """
        from spac.models.detectors import DefaultDetector, TransformersDetector  # torch

        if not sizes or not all(64 <= size <= LARGEST_SIZE for size in sizes):
            raise SpacError(f"The detector's size must be from 64 to {LARGEST_SIZE} pixels.")
        if not 0 < min_score < 1:
            raise SpacError(f"The detector's lowest score must lie between 0 and 1, not {min_score}.")
        self.min_score = min_score
        kind = DefaultDetector if hub_id(source) == DETECTOR else TransformersDetector
        self._network = kind(source, device)
        self._animals = animal_classes(self._network.labels, classes)
        self._sizes: Sequence[int | None] = sizes if self._network.takes_any_size else [None]

    @property
    def fingerprint(self) -> str:
        """Text that changes with anything that the boxes depend on."""
        return repr([self._digest, self._sizes, self._animals, self.min_score])

    @cached_property
    def _digest(self) -> str:
        return file_digest(self._network.weights).hex()

    def __call__(self, images: Sequence[Array]) -> list[Array]:
        """(N, 4) boxes for each RGB picture, the surest first."""
        return [boxes[:, :4] for boxes in self.scored(images)]

    def scored(self, images: Sequence[Array], thorough: bool = True) -> list[Array]:
        """(N, 5) for each RGB picture: each box's left, top, width and height in pixels, and its score from 0 to 1.

        Unless it is `thorough`, a picture with a near animal gets a second look only for a sure distant one.
        """
        found, due = [np.empty((0, 5))] * len(images), [0] * len(images)
        for look, size in enumerate(self._sizes):
            for batch in self._batches([n for n in range(len(images)) if due[n] == look], images, size):
                for n, boxes in zip(batch, self._detect([images[n] for n in batch], size), strict=True):
                    # A larger look is better for distant animals, but can break up or lose a near one.
                    sure, earlier = boxes[boxes[:, 4] > self.min_score], found[n]
                    kept = earlier[_are_near(images[n], earlier)] if len(sure) else earlier
                    both = np.vstack([kept, sure[box_overlaps(sure[:, :4], kept[:, :4]).max(axis=1, initial=0) < 0.5]])
                    found[n] = without_duplicates(both[:, :4], both[:, 4])
                    due[n] = self._next_look(look, images[n], found[n], boxes, thorough)
        return found

    def _next_look(self, look: int, image: Array, found: Array, candidates: Array, thorough: bool) -> int:
        """The index of the size at which to look next, or `look` itself for none."""
        enlarged = (n for n, size in enumerate(self._sizes) if (size or 0) >= _ENLARGED * min(image.shape[:2]))
        last = next(enlarged, len(self._sizes) - 1)
        if look == last or not _are_near(image, found).any():
            return last
        distant = candidates[~_are_near(image, candidates)]
        if look == 0:
            return int((distant[:, 4] > (_FAINT_SCORE if thorough else self.min_score)).any())
        shown = distant[:, 2:4].max(axis=1) * (self._sizes[look] or 0) / min(image.shape[:2])
        return look + (thorough and bool((distant[shown < _TINY, 4] > self.min_score).any()))

    def _batches(self, indices: list[int], images: Sequence[Array], size: int | None) -> list[list[int]]:
        on_cpu = self._network.device.type == "cpu"
        most = max(1, _CPU_BATCH_PIXELS // (size or LARGEST_SIZE) ** 2) if on_cpu else len(images)
        # Padding changes a detector's answer, so only pictures of one shape share a batch.
        groups = [list(alike) for _, alike in groupby(indices, key=lambda n: images[n].shape)]
        return [group[start : start + most] for group in groups for start in range(0, len(group), most)]

    def _detect(self, images: list[Array], size: int | None) -> list[Array]:
        sides = np.tile(images[0].shape[1::-1], 2)
        found, scaled = [], [_scaled(image, size) if size else image for image in images]
        for corners, scores in self._network.detect(scaled, self._animals):
            corners = corners.clip(0, 1) * sides
            boxes = np.column_stack([corners[:, :2], corners[:, 2:] - corners[:, :2], scores])
            found.append(boxes[scores > min(self.min_score, _FAINT_SCORE)])
        return found


def whole_frames(images: Sequence[Array]) -> list[Array]:
    """One box round each whole picture, in a detector's place."""
    return [np.array([[0.0, 0.0, image.shape[1], image.shape[0]]]) for image in images]


def animal_classes(labels: Mapping[int, str], wanted: Collection[str] = ()) -> list[int]:
    """The classes that count: those `wanted`, or a general detector's animals, or all that a wildlife one knows."""
    names = {index: name.lower().replace("_", " ") for index, name in labels.items()}
    chosen = {name.lower().replace("_", " ") for name in wanted}
    if unknown := chosen - set(names.values()):
        known = ", ".join(sorted(set(names.values()) - {"n/a"}))
        raise SpacError(f"The detector has no class named {', '.join(sorted(unknown))}. It has: {known}.")
    if not chosen:
        general = "chair" in names.values()
        chosen = set(_ANIMALS) if general else set(names.values()) - _NOT_ANIMALS
    if indices := [index for index, name in names.items() if name in chosen]:
        return indices
    raise SpacError("The detector knows no animal class. Name the classes to take with --detector-class.")


def without_duplicates(boxes: Array, scores: Array) -> Array:
    """(N, 5) boxes with their scores, from the surest down, less those that repeat a surer one or have no area."""
    ranked = np.column_stack([boxes, scores])[np.argsort(-scores, kind="stable")]
    repeats = box_overlaps(ranked[:, :4], ranked[:, :4]) > _DUPLICATE_OVERLAP
    kept: list[int] = []
    for index, box in enumerate(ranked):
        if box[2:4].min() >= 1 and not repeats[index, kept].any():
            kept.append(index)
    return ranked[kept]


def _are_near(image: Array, boxes: Array) -> Array:
    return boxes[:, 2:4].max(axis=1) >= _DISTANT * min(image.shape[:2])


def _scaled(image: Array, size: int) -> Array:
    sides = np.array(image.shape[1::-1])
    scale = min(size / sides.min(), _LONGEST_ASPECT * size / sides.max())
    target = np.maximum((sides * scale).round().astype(int), 32).tolist()
    step = max(1, int(1 / (_AVERAGED * scale)))
    return cv2.resize(
        image[::step, ::step],
        target,
        interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR,
    )
