"""Steady identities for the animals of one video."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from spac.core.arrays import Array
from spac.inference.predictor import BoxFinder
from spac.metrics.boxes import best_pairs, box_overlaps

Boxes = dict[int, Array]  # by track number

MEMORY = 60  # frames for which a lost animal keeps its number
_REACH = 0.5  # boxes grow by this share on each side, so that a fast animal still meets its track
_MIN_AFFINITY = 0.05
_MOST_COASTING = 15  # frames for which a lost animal is taken to keep moving


@dataclass
class _Track:
    box: Array
    frame: int
    velocity: Array | None = None  # of the box's centre, in pixels a frame

    def expected(self, frame: int) -> Array:
        if self.velocity is None:
            return self.box
        return self.box + np.pad(self.velocity * min(frame - self.frame, _MOST_COASTING), (0, 2))

    def move(self, box: Array, frame: int) -> None:
        step = box - self.box
        velocity = (step[:2] + step[2:] / 2) / (frame - self.frame)
        self.velocity = velocity if self.velocity is None else 0.7 * self.velocity + 0.3 * velocity
        self.box, self.frame = box, frame


class Tracker:
    """Numbers animals from 1, by where each is heading. It does not know them by sight."""

    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._numbers = count(1)

    def update(self, boxes: Array, frame: int) -> Boxes:
        """Number the (N, 4) boxes of a later frame."""
        numbers = list(self._tracks)
        expected = np.reshape([track.expected(frame) for track in self._tracks.values()], (-1, 4))
        affinity = box_overlaps(boxes, expected) + box_overlaps(_grown(boxes), _grown(expected))
        known = dict(best_pairs(np.where(affinity >= _MIN_AFFINITY, affinity, 0)))
        found = {}
        for row, box in enumerate(boxes):
            number = numbers[known[row]] if row in known else next(self._numbers)
            if row in known:
                self._tracks[number].move(box, frame)
            else:
                self._tracks[number] = _Track(box, frame)
            found[number] = box
        self._tracks = {number: track for number, track in self._tracks.items() if frame - track.frame < MEMORY}
        return dict(sorted(found.items()))


def follow(frames: Iterable[Array], detector: BoxFinder, detect_every: int = 1) -> Iterator[tuple[Array, Boxes]]:
    """Each frame with its animals. Between the frames that the detector sees, boxes are interpolated."""
    remaining, tracker, seen = iter(frames), Tracker(), 0
    before: Boxes = {}
    while run := list(islice(remaining, detect_every if seen else 1)):
        seen += len(run)
        after = tracker.update(detector(run[-1:])[0], seen)
        for position, frame in enumerate(run, 1):
            yield frame, _between(before, after, position / len(run))
        before = after


def _between(before: Boxes, after: Boxes, share: float) -> Boxes:
    """An animal seen at only one end stands still for the nearer half."""
    nearer = after if share > 0.5 else before
    return {
        number: (1 - share) * before.get(number, box) + share * after.get(number, box) for number, box in nearer.items()
    }


def _grown(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2] - _REACH * boxes[:, 2:], (1 + 2 * _REACH) * boxes[:, 2:]])
