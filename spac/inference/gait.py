"""Speed, joint angles and footfalls of one animal, from its keypoints through time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.skeleton import AP10K, OPENMONKEY, Skeleton, canonical_name

Angle = tuple[int, int, int]  # three keypoints, with the joint in the middle

DOUBTFUL_SCORE = 0.5

# The first of these that a skeleton has marks each end of the trunk, and the feet.
_FRONTS = (("shoulder",), ("withers",), ("neck",), ("head",), ("nose",))
_REARS = (("hip",), ("root_of_tail",))
_FEET = (("paw", "hoof", "foot"), ("wrist", "ankle"))
_LEAST_SWING = 0.2  # of the trunk's length: a foot that moves less has not stepped
_LEAST_TRUNK = 0.2  # of the box's longer side: with a shorter trunk, the animal faces the camera
_LEAST_FRAMES = 6  # in a stride
_MOST_DOUBT = 0.3  # the share of a stride's frames in which the foot may be doubtful
_AVERAGED_SECONDS = 0.5  # over which the trunk's direction and speed are taken


class Stride(NamedTuple):
    """One foot's cycle, in seconds."""

    foot: int  # the keypoint
    touchdown: float
    liftoff: float
    end: float  # the next touchdown

    @property
    def frequency(self) -> float:
        return 1 / (self.end - self.touchdown)

    @property
    def duty_factor(self) -> float:
        return (self.liftoff - self.touchdown) * self.frequency


@dataclass(frozen=True, eq=False)
class Motion:
    """One track in T frames. Each measure is NaN where the animal was not seen."""

    skeleton: Skeleton
    frames: Array  # (T,)
    times: Array  # (T,) seconds
    xy: Array  # (T, K, 2) pixels
    scores: Array  # (T, K)
    boxes: Array  # (T, 4)

    @property
    def doubtful(self) -> Array:
        """(T, K), true for points that are unsure, out of view, bridged or missing."""
        return ~(self.scores >= DOUBTFUL_SCORE)

    @cached_property
    def feet(self) -> list[int]:
        return self._named(_FEET)

    @cached_property
    def centre(self) -> Array:
        """(T, 2) pixels: the middle of the trunk, or of the box if no keypoints mark the trunk."""
        return self.boxes[:, :2] + self.boxes[:, 2:] / 2 if self._ends is None else self._ends.mean(axis=0)

    @cached_property
    def speed(self) -> Array:
        """(T,) pixels a second, across the picture."""
        return np.linalg.norm(self._change(self.centre), axis=1)

    @cached_property
    def reach(self) -> Array:
        """(T, K): how far each keypoint is ahead of the trunk's middle, in trunk lengths. NaN in a head-on view."""
        if self._ends is None:
            return np.full(self.scores.shape, np.nan)
        trunk = self._averaged(self._ends[0] - self._ends[1])
        length = np.linalg.norm(trunk, axis=1)
        length[~(length >= _LEAST_TRUNK * self.boxes[:, 2:].max(axis=1))] = np.nan
        return np.einsum("tkd,td->tk", self.xy - self.centre[:, None], trunk / length[:, None] ** 2)

    @cached_property
    def strides(self) -> list[Stride]:
        """A foot is on the ground while it moves backward under the trunk at over half of its usual pace there.

        That holds whether the camera stands still or follows the animal, and on a treadmill.
        """
        from scipy.signal import find_peaks  # slow to import

        strides = []
        for foot in self.feet:
            for part in _runs(np.isfinite(self.reach[:, foot])):
                reach, times, doubtful = self.reach[part, foot], self.times[part], self.doubtful[part, foot]
                cycles = pairwise([*find_peaks(reach, prominence=_LEAST_SWING)[0], len(reach)])
                stances = [(start, end, _stance(times, reach, start, end)) for start, end in cycles]
                for (start, end, (touchdown, liftoff)), (_, _, (following, _)) in pairwise(stances):
                    landing = doubtful[end : end + (end - start) // 2 + 1]  # which ends the stride
                    frames = min(end - start, np.ptp(times.searchsorted([touchdown, following])))
                    if frames >= _LEAST_FRAMES and max(doubtful[start:end].mean(), landing.mean()) <= _MOST_DOUBT:
                        strides.append(Stride(foot, touchdown, liftoff, following))
        return strides

    def angle(self, points: Angle) -> Array:
        """(T,) degrees in the picture's plane, where 180 is straight."""
        first, second = ((self.xy[:, end] - self.xy[:, points[1]]) @ (1, 1j) for end in points[::2])
        return abs(np.angle(first * second.conj(), deg=True))

    @cached_property
    def limb_angles(self) -> list[Angle]:
        """Those at the joints in the middle of each limb."""
        plans = (known for known in (AP10K, OPENMONKEY) if set(known.keys) <= self._present.keys())
        return _indexed(self.skeleton, _limb_joints(next(plans, self.skeleton)))

    @cached_property
    def _present(self) -> dict[str, int]:
        """The keypoints that this animal has."""
        return {key: index for index, key in enumerate(self.skeleton.keys) if np.isfinite(self.xy[:, index]).any()}

    def _named(self, choices: Sequence[tuple[str, ...]]) -> list[int]:
        found = ([index for key, index in self._present.items() if key.endswith(names)] for names in choices)
        return next(filter(None, found), [])

    @cached_property
    def _ends(self) -> Array | None:
        """(2, T, 2): the trunk's front and rear."""
        ends = [self._named(names) for names in (_FRONTS, _REARS)]
        return np.array([self.xy[:, end].mean(axis=1) for end in ends]) if all(ends) else None

    def _averaged(self, values: Array) -> Array:
        """(T, 2) means over a short time round each frame, within each unbroken stretch."""
        result = np.full(values.shape, np.nan)
        for part in _runs(np.isfinite(values[:, 0])):
            first, last = _windows(self.times[part])
            sums = np.cumsum(np.pad(values[part], ((1, 0), (0, 0))), axis=0)
            result[part] = (sums[last + 1] - sums[first]) / (last + 1 - first)[:, None]
        return result

    def _change(self, values: Array) -> Array:
        """(T, 2) rates of change, over the same times."""
        result = np.full(values.shape, np.nan)
        for part in _runs(np.isfinite(values[:, 0])):
            times, (first, last) = self.times[part], _windows(self.times[part])
            if len(times) > 1:
                result[part] = (values[part][last] - values[part][first]) / (times[last] - times[first])[:, None]
        return result


def choose_angles(skeleton: Skeleton, wanted: Sequence[str]) -> list[Angle]:
    """The angles named as "A,B,C"."""
    chosen = [[canonical_name(name.strip()) for name in text.split(",")] for text in wanted]
    for text, keys in zip(wanted, chosen, strict=True):
        if len(keys) != 3 or len(set(keys) & set(skeleton.keys)) != 3:
            known = ", ".join(skeleton.names)
            raise SpacError(f"An angle is three keypoints with commas between, not {text}. Choose from: {known}.")
    return _indexed(skeleton, chosen)


def _indexed(skeleton: Skeleton, angles: Iterable[list[str]]) -> list[Angle]:
    index = skeleton.keys.index
    return [(index(first), index(joint), index(last)) for first, joint, last in angles]


def _limb_joints(limbs: Skeleton) -> Iterator[list[str]]:
    for joint, key in enumerate(limbs.keys):
        side = key.partition("_")[0]
        ends = [limbs.keys[sum(edge) - joint] for edge in limbs.edges if joint in edge]
        if side in ("left", "right") and len(ends) == 2 and all(end.startswith(side) for end in ends):
            yield [ends[0], key, ends[1]]


def _runs(mask: Array) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(map(slice, edges[::2], edges[1::2]))


def _windows(times: Array) -> tuple[Array, Array]:
    """The first and last frame near each one in time, with at least its neighbours."""
    first, last = (np.searchsorted(times, times + sign * _AVERAGED_SECONDS / 2) for sign in (-1, 1))
    return np.minimum(first, np.arange(len(times)) - 1).clip(0), last.clip(max=len(times) - 1)


def _stance(times: Array, reach: Array, start: int, end: int) -> tuple[float, float]:
    """The seconds at which a foot lands and lifts, between two frames in which it is furthest forward."""
    part = slice(start - 1, start + int(reach[start:end].argmin()) + 2)
    pace, moments = -np.diff(reach[part]) / np.diff(times[part]), (times[part][:-1] + times[part][1:]) / 2
    excess = pace - np.quantile(pace[pace > 0], 0.75) / 2
    first, last = np.flatnonzero(excess > 0)[[0, -1]]
    # Between frames, where the excess passes through zero.
    landing, lifting = [first - 1, first], [min(last + 1, len(pace) - 1), last]
    return float(np.interp(0, excess[landing], moments[landing])), float(
        np.interp(0, excess[lifting], moments[lifting])
    )
