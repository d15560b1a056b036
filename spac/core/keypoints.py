"""Keypoints of the animals in one picture: labels and predictions alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spac.core.arrays import Array, require_shape
from spac.core.errors import SpacError
from spac.core.skeleton import FOUR_FOOTED_ONLY, PRIMATE_ONLY, Skeleton

UNLABELLED, HIDDEN, VISIBLE = 0, 1, 2
ESTIMATES = ("scores", "box_scores", "in_view", "primate")  # the fields that only predictions have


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
    in_view: Array | None = None  # (N, K): the chance that each point can be seen, where the model tells
    primate: Array | None = None  # (N,): the chance of a primate, where the model has keypoints for both body plans

    def __post_init__(self) -> None:
        require_shape("xy", self.xy, (None, len(self.skeleton), 2))
        require_shape("visibility", self.visibility, self.xy.shape[:2])
        require_shape("boxes", self.boxes, (len(self), 4))
        for name, values in self.estimates.items():
            require_shape(name, values, self.xy.shape[: 2 if name in ("scores", "in_view") else 1])
        if (np.isfinite(self.xy).all(axis=-1) != self.labelled).any():
            raise SpacError("Keypoints must have finite coordinates where labelled, and NaN where not.")

    @classmethod
    def unlabelled(cls, skeleton: Skeleton, boxes: Array) -> "Keypoints":
        """Animals of which only the boxes are known."""
        shape = (len(boxes), len(skeleton))
        return cls(skeleton, np.full((*shape, 2), np.nan), np.zeros(shape, np.int8), boxes.reshape(-1, 4))

    @classmethod
    def concatenate(cls, parts: Sequence["Keypoints"]) -> "Keypoints":
        """The animals of one or more sets that share a skeleton. An estimate is kept if every set has it."""
        shared = [name for name in ESTIMATES if all(getattr(part, name) is not None for part in parts)]
        return cls(
            parts[0].skeleton,
            np.concatenate([part.xy for part in parts]),
            np.concatenate([part.visibility for part in parts]),
            np.concatenate([part.boxes for part in parts]),
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in shared},
        )

    def __len__(self) -> int:
        return len(self.xy)

    @property
    def estimates(self) -> dict[str, Array]:
        """Those of the `ESTIMATES` that it has."""
        return {name: values for name in ESTIMATES if (values := getattr(self, name)) is not None}

    @property
    def labelled(self) -> Array:
        """(N, K), true for hidden and visible points."""
        return self.visibility > UNLABELLED

    @property
    def predicted(self) -> Array:
        """(N,), true for animals that have scores: a model placed their points, and nobody has accepted them."""
        return np.zeros(len(self), bool) if self.scores is None else np.any(~np.isnan(self.scores), axis=1)

    @property
    def seen(self) -> Array:
        """(N, K), true for visible points, less those that the model takes to be out of view."""
        return (self.visibility == VISIBLE) & (True if self.in_view is None else self.in_view >= 0.5)

    def take(self, animals: Sequence[int] | Array | slice) -> "Keypoints":
        """Some of the animals, by indices, mask or slice."""
        rows = np.arange(len(self))[animals]
        estimates = {name: values[rows] for name, values in self.estimates.items()}
        return Keypoints(self.skeleton, self.xy[rows], self.visibility[rows], self.boxes[rows], **estimates)

    def as_likelihoods(self) -> "Keypoints":
        """For formats with one number a point: scores become the chance that a point is both right and in view."""
        if self.scores is None or self.in_view is None:
            return self
        return replace(self, scores=(self.scores * self.in_view).round(5), in_view=None)

    def by_body_plan(self) -> "Keypoints":
        """Without the points that each animal's body does not have, such as a zebra's wrists and a monkey's paws."""
        if self.primate is None:
            return self
        keys = self.skeleton.keys
        lacking = np.where(self.primate[:, None] >= 0.5, np.isin(keys, FOUR_FOOTED_ONLY), np.isin(keys, PRIMATE_ONLY))
        return replace(self, xy=np.where(lacking[..., None], np.nan, self.xy), visibility=self.visibility * ~lacking)

    def on(self, skeleton: Skeleton) -> "Keypoints":
        """The same points in another skeleton's order. Names that only it has are unlabelled."""
        target, source = skeleton.shared_with(self.skeleton)

        def moved(values: Array, blank: float) -> Array:
            result = np.full((len(self), len(skeleton), *values.shape[2:]), blank, np.result_type(values, blank))
            result[:, target] = values[:, source]
            return result

        scores = None if self.scores is None else np.where(self.predicted[:, None], moved(self.scores, 0.0), np.nan)
        xy, visibility = moved(self.xy, np.nan), moved(self.visibility, UNLABELLED)
        in_view = None if self.in_view is None else moved(self.in_view, 0.0)
        return replace(self, skeleton=skeleton, xy=xy, visibility=visibility, scores=scores, in_view=in_view)


def predicted_keypoints(skeleton: Skeleton, points: Array, boxes: Array, chances: Array | None) -> Keypoints:
    """From a model's (N, K, 3) x, y and score, and its classifier's (N, K + 1) chances, if it has one."""
    found = Keypoints(skeleton, points[..., :2], np.full(points.shape[:2], VISIBLE, np.int8), boxes, points[..., 2])
    if chances is None:
        return found
    # A user's own skeleton suits their animal already.
    return replace(found, in_view=chances[:, :-1], primate=chances[:, -1] if skeleton.has_both_plans else None)
