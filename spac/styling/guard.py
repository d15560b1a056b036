"""The label guard: does a painted picture still show what its labels say?"""

from collections.abc import Callable, Sequence

import numpy as np

from spac.core.arrays import Array
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.sample import Sample
from spac.styling.layers import layer
from spac.styling.outlines import lost_outline

# Pictures and their (N, 4) boxes in, keypoints out.
Predict = Callable[[Sequence[Array], Sequence[Array]], list[Keypoints]]

OUTLINE, KEYPOINTS = "outline", "keypoints"

_MOST_LOST_OUTLINE = 0.45
# Shares of the box's longer side.
_FOUND_WITHIN = 0.08
_STRAYED_BEYOND = 0.2
_MOST_STRAYS = 1


class LabelGuard:
    """Compares each painting with its render, so a check counts only where it worked on the render."""

    def __init__(self, predict: Predict) -> None:
        self._predict = predict

    def faults(self, renders: Sequence[Sample], pictures: Sequence[Array]) -> list[str | None]:
        """For each picture, the check that one of its animals fails: OUTLINE, KEYPOINTS or None."""
        faults = [_outline_fault(render, picture) for render, picture in zip(renders, pictures, strict=True)]
        if undecided := [index for index, fault in enumerate(faults) if fault is None]:
            images = [image for index in undecided for image in (renders[index].image, pictures[index])]
            found = self._predict(images, [renders[index].keypoints.boxes for index in undecided for _ in range(2)])
            for index, before, after in zip(undecided, found[::2], found[1::2], strict=True):
                if (count_strays(renders[index].keypoints, before, after) > _MOST_STRAYS).any():
                    faults[index] = KEYPOINTS
        return faults


def count_strays(labels: Keypoints, before: Keypoints, after: Keypoints) -> Array:
    """For each animal, the visible keypoints that a model finds on the render but far away on the painting.

    Left and right may change places, because models confuse them on faithful pictures too.
    """
    sizes = labels.boxes[:, 2:].max(axis=1, keepdims=True)

    def distance(predicted: Keypoints) -> Array:
        xy = predicted.on(labels.skeleton).xy
        direct, mirrored = (
            np.linalg.norm(side - labels.xy, axis=-1) for side in (xy, xy[:, labels.skeleton.mirror_order])
        )
        return np.fmin(direct, mirrored)

    found = (labels.visibility == VISIBLE) & (distance(before) < _FOUND_WITHIN * sizes)
    return (found & (distance(after) > _STRAYED_BEYOND * sizes)).sum(axis=1)


def _outline_fault(render: Sample, picture: Array) -> str | None:
    mask = layer(render, "mask")
    losses = (lost_outline(mask == animal + 1, render.image, picture) for animal in range(len(render.keypoints)))
    return OUTLINE if any(loss > _MOST_LOST_OUTLINE for loss in losses) else None
