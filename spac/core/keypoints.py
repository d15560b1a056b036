"""Keypoints of the animals in one picture: labels and predictions alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spac.core.arrays import Array, require_shape
from spac.core.errors import SpacError
from spac.core.skeleton import Skeleton

UNLABELLED, HIDDEN, VISIBLE = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Keypoints:
    """N animals with K keypoints each, in pixels from the picture's top left corner.

    Coordinates are continuous, as in COCO: the centre of the first pixel is (0.5, 0.5).
    """

    skeleton: Skeleton
    xy: Array  # (N, K, 2); NaN exactly where unlabelled
    visibility: Array  # (N, K) of UNLABELLED, HIDDEN or VISIBLE
    boxes: Array  # (N, 4): left, top, width, height
    scores: Array | None = None  # (N, K) from 0 to 1, on predictions; a row of NaN for a labelled animal among them
    box_scores: Array | None = None  # (N,) from 0 to 1, where a detector scored the boxes

    def __post_init__(self) -> None:
        require_shape("xy", self.xy, (None, len(self.skeleton), 2))
        require_shape("visibility", self.visibility, self.xy.shape[:2])
        require_shape("boxes", self.boxes, (len(self), 4))
        if self.scores is not None:
            require_shape("scores", self.scores, self.xy.shape[:2])
        if self.box_scores is not None:
            require_shape("box_scores", self.box_scores, (len(self),))
        if (np.isfinite(self.xy).all(axis=-1) != self.labelled).any():
            raise SpacError("Keypoints must have finite coordinates where labelled, and NaN where not.")

    @classmethod
    def unlabelled(cls, skeleton: Skeleton, boxes: Array) -> "Keypoints":
        """Animals of which only the boxes are known."""
        shape = (len(boxes), len(skeleton))
        return cls(skeleton, np.full((*shape, 2), np.nan), np.zeros(shape, np.int8), boxes.reshape(-1, 4))

    @classmethod
    def concatenate(cls, parts: Sequence["Keypoints"]) -> "Keypoints":
        """The animals of one or more sets that share a skeleton. Scores are kept if every set has them."""
        scores = [part.scores for part in parts if part.scores is not None]
        box_scores = [part.box_scores for part in parts if part.box_scores is not None]
        return cls(
            parts[0].skeleton,
            np.concatenate([part.xy for part in parts]),
            np.concatenate([part.visibility for part in parts]),
            np.concatenate([part.boxes for part in parts]),
            np.concatenate(scores) if len(scores) == len(parts) else None,
            np.concatenate(box_scores) if len(box_scores) == len(parts) else None,
        )

    def __len__(self) -> int:
        return len(self.xy)

    @property
    def labelled(self) -> Array:
        """(N, K), true for hidden and visible points."""
        return self.visibility > UNLABELLED

    @property
    def predicted(self) -> Array:
        """(N,), true for animals that have scores: a model placed their points, and nobody has accepted them."""
        return np.zeros(len(self), bool) if self.scores is None else np.any(~np.isnan(self.scores), axis=1)

    def take(self, animals: Sequence[int] | Array | slice) -> "Keypoints":
        """Some of the animals, by indices, mask or slice."""
        rows = np.arange(len(self))[animals]
        scores, box_scores = (None if values is None else values[rows] for values in (self.scores, self.box_scores))
        return Keypoints(self.skeleton, self.xy[rows], self.visibility[rows], self.boxes[rows], scores, box_scores)

    def on(self, skeleton: Skeleton) -> "Keypoints":
        """The same points in another skeleton's order. Names that only it has are unlabelled."""
        target, source = skeleton.shared_with(self.skeleton)

        def moved(values: Array, blank: float) -> Array:
            result = np.full((len(self), len(skeleton), *values.shape[2:]), blank, np.result_type(values, blank))
            result[:, target] = values[:, source]
            return result

        scores = None if self.scores is None else np.where(self.predicted[:, None], moved(self.scores, 0.0), np.nan)
        visibility = moved(self.visibility, UNLABELLED)
        return Keypoints(skeleton, moved(self.xy, np.nan), visibility, self.boxes, scores, self.box_scores)
