"""The second pass over a video, with hindsight: which tracks are animals, and each one's steady keypoints."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from spac.core.arrays import Array
from spac.core.keypoints import HIDDEN, UNLABELLED, VISIBLE
from spac.inference.sightings import SURE_POSE, Scene, Sighting
from spac.inference.smoothing import choose_peaks, smooth

FLICKER_SECONDS = 0.3  # a track that is seen for less is dropped
BRIDGED_SECONDS = 0.3  # the longest time between two sightings that is filled in

_FAIR = 1.5  # a whole track must score this many times what one sighting must
_SAME_LOOKS = 0.95  # the cosine between appearances at which an animal that returns is known again
_WINDOW, _CONTEXT = 200, 40  # frames that are steadied at once, and those on each side that inform them


@dataclass
class Evidence:
    """What speaks for one track."""

    frames: int = 0
    detections: int = 0
    weight: float = 0.0  # the sum of its sightings' credence
    primate: float = 0.0  # the sum of their chances
    end: float = 0.0
    looks: Array = field(default_factory=lambda: np.zeros(1))  # the sum of its appearances

    def likeness(self, other: "Evidence") -> float:
        lengths = np.linalg.norm(self.looks) * np.linalg.norm(other.looks)
        return float(self.looks @ other.looks / lengths) if lengths else 0.0


def believable_tracks(scenes: Iterable[Scene], min_pose_score: float) -> dict[int, Evidence]:
    """The tracks that do more than flicker, and have a sure pose or else a fair one that is detected again.

    In a very short video, half of its frames are more than a flicker. A `min_pose_score` of 0 keeps every track.
    """
    tracks: defaultdict[int, Evidence] = defaultdict(Evidence)
    frames, seconds = 0, 0.0
    for scene in scenes:
        frames, seconds = frames + (not scene.skipped), scene.time
        for one in scene.sightings:
            track = tracks[one.track]
            track.frames, track.weight, track.end = track.frames + 1, track.weight + one.credence, scene.time
            track.detections, track.primate = track.detections + one.detected, track.primate + one.primate
            track.looks = track.looks + (one.appearance if one.appearance.size else 0)
    needed = min(frames / 2, FLICKER_SECONDS * (frames - 1) / seconds) if seconds else 0

    def is_animal(track: Evidence) -> bool:
        credence = track.weight / track.frames
        fair = credence >= _FAIR * min_pose_score and track.detections >= min(2, frames)
        return track.frames >= needed - 0.001 and (fair or credence >= SURE_POSE)

    return {number: track for number, track in tracks.items() if not min_pose_score or is_animal(track)}


def numbered(scenes: Iterable[Scene], tracks: dict[int, Evidence], animals: int | None) -> Iterator[Scene]:
    """Only these tracks, numbered from 1 as they appear. Given the number of `animals`, they share that many."""
    numbers: dict[int, int] = {}
    holders: dict[int, int] = {}  # each number's latest track

    def choose(track: int, time: float, taken: set[int]) -> int:
        if animals:
            fits = {
                number: (tracks[holder].end < time, tracks[track].likeness(tracks[holder]))
                for number, holder in holders.items()
                if number not in taken
            }
            if fits and (len(holders) == animals or max(fits.values()) >= (True, _SAME_LOOKS)):
                return max(fits, key=fits.__getitem__)
        return len(holders) + 1

    for scene in scenes:
        kept = [one for one in scene.sightings if one.track in tracks]
        heaviest = sorted(kept, key=lambda one: -tracks[one.track].weight)[:animals]
        kept = [one for one in kept if one in heaviest]
        holding = {one.track for one in kept if holders.get(numbers.get(one.track, 0)) == one.track}
        for one in kept:
            if one.track not in holding:
                numbers[one.track] = choose(one.track, scene.time, {numbers[track] for track in holding})
                holders[numbers[one.track]] = one.track
                holding.add(one.track)
        plans = {one.track: tracks[one.track].primate / tracks[one.track].frames for one in kept}
        yield _with(scene, [replace(one, track=numbers[one.track], primate=plans[one.track]) for one in kept])


def steadied(scenes: Iterable[Scene], mirror_order: list[int]) -> Iterator[Scene]:
    """The scenes with each track's keypoints chosen over time and smoothed, and its short gaps bridged."""
    remaining, before = iter(scenes), list[Scene]()
    waiting = list(islice(remaining, _WINDOW + _CONTEXT))
    while waiting:
        window = before + waiting
        found: list[list[Sighting]] = [[] for _ in window]
        for first, stretch in _stretches(window):
            for place, one in enumerate(_steady(window[first : first + len(stretch)], stretch, mirror_order), first):
                found[place].append(one)
        yield from map(_with, waiting[:_WINDOW], found[len(before) :])
        before, waiting = waiting[_WINDOW - _CONTEXT : _WINDOW], [*waiting[_WINDOW:], *islice(remaining, _WINDOW)]


def _with(scene: Scene, sightings: list[Sighting]) -> Scene:
    return replace(scene, sightings=sorted(sightings, key=lambda one: one.track))


def _stretches(scenes: Sequence[Scene]) -> list[tuple[int, list[Sighting | None]]]:
    """Where each unbroken stretch of a track starts, and its sighting in each scene from there on, if it has one."""
    stretches: list[tuple[int, list[Sighting | None]]] = []
    latest: dict[int, tuple[int, list[Sighting | None]]] = {}
    for place, scene in enumerate(scenes):
        for one in scene.sightings:
            last, stretch = latest.get(one.track, (place, []))
            if stretch and scene.time - scenes[last].time <= BRIDGED_SECONDS + 0.001:
                stretch += [*[None] * (place - last - 1), one]
            else:
                stretch = [one]
                stretches.append((place, stretch))
            latest[one.track] = place, stretch
    return stretches


def _steady(scenes: Sequence[Scene], stretch: Sequence[Sighting | None], mirror_order: list[int]) -> list[Sighting]:
    sightings = [one for one in stretch if one]
    if len(sightings) == 1:
        return sightings
    times, seen = np.array([scene.time for scene in scenes]), np.array([one is not None for one in stretch])

    def between(values: Array) -> Array:
        return np.apply_along_axis(lambda column: np.interp(times, times[seen], column), 0, values)

    peaks = np.array([one.peaks for one in sightings])
    boxes = between(np.array([[*one.box, one.box_score] for one in sightings]))
    sizes = boxes[:, 2:4].max(axis=1)
    chosen = choose_peaks(times[seen], peaks, sizes[seen], mirror_order)
    # A point with no good peak is bridged, unless that lasts too long: then the frame's own answer stands.
    astray = np.isnan(chosen[..., 0])
    stands = astray & (_time_to_nearest(times[seen], ~astray) > BRIDGED_SECONDS / 2)
    chosen[stands] = peaks[:, :, 0][stands]
    points, weights = np.full((len(times), peaks.shape[1], 2), np.nan), np.zeros((len(times), peaks.shape[1]))
    points[seen], weights[seen] = chosen[..., :2], np.isfinite(chosen[..., 0]) * np.fmax(chosen[..., 2], 0.05)
    xy = smooth(times, points, weights, sizes)
    xy[_time_to_nearest(times, weights > 0) > BRIDGED_SECONDS] = np.nan

    visibility = np.full(weights.shape, HIDDEN)
    visibility[seen] = np.where((weights[seen] > 0) & [one.visibility == VISIBLE for one in sightings], VISIBLE, HIDDEN)
    visibility[np.isnan(xy[..., 0])] = UNLABELLED
    looked_for = seen | [scene.skipped for scene in scenes]
    scores, box_scores = between(np.nan_to_num(chosen[..., 2])) * looked_for[:, None], boxes[:, 4] * looked_for
    answers = np.dstack([xy, scores])[:, :, None]
    judged = all(one.in_view.size for one in sightings)
    in_view = between(np.array([one.in_view for one in sightings])) if judged else np.empty((len(times), 0))
    track, primate = sightings[0].track, sightings[0].primate
    return [
        Sighting(box[:4].round(2), answer, flags, np.empty(0), score, track=track, in_view=chances, primate=primate)
        for box, answer, flags, score, chances in zip(boxes, answers, visibility, box_scores, in_view, strict=True)
    ]


def _time_to_nearest(times: Array, known: Array) -> Array:
    """(T, K) seconds to the nearest time at which each keypoint is `known`."""
    before = np.maximum.accumulate(np.where(known, times[:, None], -np.inf))
    after = np.minimum.accumulate(np.where(known, times[:, None], np.inf)[::-1])[::-1]
    return np.minimum(times[:, None] - before, after - times[:, None])
