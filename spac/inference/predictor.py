"""A detector and a keypoint model, loaded once and used on pictures in memory."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count
from pathlib import Path

import cv2
import numpy as np

from spac.core.arrays import Array
from spac.core.keypoints import Keypoints
from spac.inference.detector import DETECTOR, Detector
from spac.inference.sightings import MIN_POSE_SCORE, SURE_POSE, Sighting, as_keypoints, believable
from spac.models import KeypointModel, load_model

log = logging.getLogger(__name__)

BoxFinder = Callable[[Sequence[Array]], list[Array]]

SPARE_BOXES = 2  # looked at beyond the stated number of animals, since the surest box may hold none
UNFAMILIAR = "Unlike what the model learned from, so its slower teacher answered."


@dataclass(frozen=True)
class Predictor:
    """Finds the animals in pictures, and their keypoints.

    Args:
        model: A model from `load_model`, or any `KeypointModel`.
        detector: A `Detector`, `whole_frames`, or any function from RGB pictures to their (N, 4) boxes in pixels:
            left, top, width and height, the surest first.
        flip_test: Look again, in a mirror, at each animal with a doubtful keypoint.
        min_pose_score: The mean score that the better half of a box's keypoints need, once the detector's doubt
            is taken off. Boxes that repeat an animal, or hold only a part of one, go too. 0 keeps every box.
        animals: Keep at most this many animals in a picture.
    """

    model: KeypointModel
    detector: BoxFinder
    flip_test: bool = True
    min_pose_score: float = MIN_POSE_SCORE
    animals: int | None = None

    @classmethod
    def load(
        cls, model: str | Path = "starter", detector: str | Path = DETECTOR, device: str | None = None
    ) -> "Predictor":
        """Load both networks.

        Args:
            model: "starter", a folder from `train`, a file from `export`, another library's checkpoint, or a Hub id.
            detector: The folder or Hub id of a transformers object detector.
            device: "cpu", "cuda" or "mps"; by default the best one here.
        """
        return cls(load_model(model, device), Detector(detector, device=device))

    @property
    def teacher(self) -> "Predictor | None":
        """The same with a distilled model's teacher in its place."""
        teacher = getattr(self.model, "teacher", None)
        return teacher and replace(self, model=teacher)

    def predict(self, images: Sequence[Array]) -> list[Keypoints]:
        """Every animal in some pictures.

        Args:
            images: (H, W, 3) uint8 RGB pictures, of any sizes.

        Returns:
            For each picture, its N animals, the surest box first: `xy` (N, K, 2) and `boxes` (N, 4) in pixels,
            `scores` (N, K), `box_scores` (N,) if the detector is a `Detector`, and `in_view` (N, K) and `primate` (N,)
            if the model tells them. `by_body_plan()` leaves out the points that an animal does not have.
        """
        found = self.find(images)
        if any(one.by_teacher for sightings in found for one in sightings):
            log.warning(UNFAMILIAR)
        return [as_keypoints(sightings, self.model.skeleton) for sightings in found]

    def find(self, images: Sequence[Array]) -> list[list[Sighting]]:
        """`predict`, as sightings."""
        found = []
        for sightings in self.look_checked(images, self.detect(images)):
            kept = believable(sightings, self.min_pose_score)
            surest = sorted(kept, key=lambda one: -one.credence)[: self.animals]
            found.append([one for one in kept if one in surest])
        return found

    def detect(self, images: Sequence[Array], thorough: bool = True) -> list[Array]:
        """(N, 5) for each picture: the boxes with their scores, which are NaN if the detector gives none."""
        if isinstance(self.detector, Detector):
            found = self.detector.scored(images, thorough)
        else:
            found = [unscored(boxes) for boxes in self.detector(images)]
        most = self.animals and self.animals + SPARE_BOXES
        return [np.column_stack([boxes[:, :4].round(2), boxes[:, 4]])[:most] for boxes in found]

    def look(self, images: Sequence[Array], boxes: Sequence[Array]) -> list[list[Sighting]]:
        """What the model sees in each picture's (N, 5) scored boxes, believable or not."""
        plain = [found[:, :4] for found in boxes]
        if inspect := getattr(self.model, "inspect", None):
            seen = inspect(images, plain, flip_test=self.flip_test)
        else:
            seen = [
                (found, np.empty((*found.visibility.shape, 0, 3)), np.empty((len(found), 0)))
                for found in self.model.predict(images, plain, flip_test=self.flip_test)
            ]
        return [_sightings(scored, *one) for one, scored in zip(seen, boxes, strict=True)]

    def look_checked(self, images: Sequence[Array], boxes: Sequence[Array]) -> list[list[Sighting]]:
        """`look`. Where a distilled model is unsure, as it is of anything strange, its teacher may overrule it."""
        found, order = self.look(images, boxes), self.model.skeleton.mirror_order
        if teacher := self.teacher:
            for image, scored, sightings in zip(images, boxes, found, strict=True):
                unsure = [n for n, one in enumerate(sightings) if one.pose_score < SURE_POSE]
                second = teacher.look([image], [scored[unsure]])[0] if unsure else []
                for n, theirs in zip(unsure, second, strict=True):
                    if not sightings[n].agrees_with(theirs, order):
                        sightings[n] = replace(theirs, by_teacher=True)
        return found

    def look_mirrored(
        self, images: Sequence[Array], boxes: Sequence[Array], mirrored: Sequence[bool]
    ) -> list[list[Sighting]]:
        """`look`, with some of the pictures in a mirror. Their answers are turned back."""
        shown, aims, order = list(images), [found.copy() for found in boxes], self.model.skeleton.mirror_order
        for n in compress(count(), mirrored):
            shown[n], aims[n][:, 0] = cv2.flip(images[n], 1), images[n].shape[1] - boxes[n][:, 0] - boxes[n][:, 2]
        found = self.look(shown, aims)
        for n in compress(count(), mirrored):
            width = images[n].shape[1]
            found[n] = [_turned(one, box, width, order) for one, box in zip(found[n], boxes[n], strict=True)]
        return found


def unscored(boxes: Array) -> Array:
    """(N, 4) boxes as (N, 5), with NaN for their scores."""
    return np.pad(np.asarray(boxes, float).reshape(-1, 4), ((0, 0), (0, 1)), constant_values=np.nan)


def _turned(one: Sighting, box: Array, width: int, order: list[int]) -> Sighting:
    peaks = one.peaks[order] * (-1, 1, 1) + (width, 0, 0)
    in_view = one.in_view[order] if one.in_view.size else one.in_view
    return replace(one, box=box[:4], peaks=peaks, visibility=one.visibility[order], in_view=in_view)


def _sightings(boxes: Array, found: Keypoints, rivals: Array, features: Array) -> list[Sighting]:
    answers = np.dstack([found.xy, found.labelled if found.scores is None else found.scores])
    peaks = np.concatenate([answers[:, :, None], rivals], axis=2).astype(float).round(5)
    looks = (features / np.linalg.norm(features, axis=1, keepdims=True)).astype(float).round(4)
    in_view = np.empty((len(found), 0)) if found.in_view is None else found.in_view.astype(float).round(3)
    primate = np.full(len(found), np.nan) if found.primate is None else found.primate.astype(float).round(3)
    return [
        Sighting(
            box[:4], peaks[n], found.visibility[n], looks[n], float(box[4]), in_view=in_view[n], primate=primate[n]
        )
        for n, box in enumerate(boxes)
    ]
