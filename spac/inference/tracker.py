"""The first pass over a video: each animal is followed from its last keypoints, and the detector finds newcomers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from spac.core.arrays import Array
from spac.inference.predictor import SPARE_BOXES, Predictor
from spac.inference.sightings import SURE_POSE, Scene, Sighting, believable, with_arrays
from spac.inference.stillness import glance, have_changed
from spac.inference.video import VideoFrame
from spac.metrics.boxes import best_pairs, box_overlaps

DETECT_SECONDS = 0.5
FAST_SECONDS = 0.1  # with `fast`, the frames that the model sees lie up to this far apart
MOST_WAITING = 30  # frames, which stay in memory until the detector has seen the last of them
MOST_WAITING_BYTES = 400_000_000
MEMORY_SECONDS = 2.0  # for which a lost animal keeps its number

_SEARCH_SECONDS = 4.0  # how often the detector follows up faint signs of small animals beside near ones
_BLENDED_SECONDS = 0.11  # frames this close are smoothed together, so mirroring every other one is a flip test
_AHEAD_SECONDS = 0.11  # frames this close pass the network together, with the boxes that are expected in them
_COASTING_SECONDS = 0.7  # for which a lost animal is taken to keep moving
_SURE = 0.5  # the score of a keypoint that moves the box
_MARGIN = 0.03  # of the animal's size, between a sure keypoint and the box's edge
_OUTGROWN = 0.08  # of its size: a box that the keypoints move this far is looked at again
_SAME_BOX = 0.5
_REACH = 0.5  # boxes grow by this share on each side, so that a fast animal still meets its track
_MIN_NEARNESS = 0.05
# The cosine between appearances. Scenery gives under 0.65, two of one kind 0.8 to 0.9, and one animal more.
# One that is entering the frame gives as little as 0.7.
_MIN_LIKENESS, _SURE_LIKENESS = 0.7, 0.92
_LIKENESS_WEIGHT = 10.0


class Shot(NamedTuple):
    """A frame, and how the model is to look at it."""

    frame: VideoFrame
    mirrored: bool
    flip_test: bool


@dataclass(frozen=True, eq=False)
class _Track:
    """An animal as it was last seen."""

    number: int
    time: float
    box: Array
    box_score: float
    points: Array  # (K, 2), NaN where unsure
    appearance: Array
    velocity: Array  # pixels a second; empty until the animal has been seen twice

    @classmethod
    def of(cls, sighting: Sighting, time: float) -> "_Track":
        box, score = sighting.box, sighting.box_score
        return cls(sighting.track, time, box, score, _sure_points(sighting), sighting.appearance, np.empty(0))

    def expected(self, time: float) -> Array:
        if not self.velocity.size:
            return self.box
        seconds = np.clip(time - self.time, -_COASTING_SECONDS, _COASTING_SECONDS)
        return _shifted(self.box, self.velocity * seconds)

    def shift_to(self, sighting: Sighting) -> Array:
        """How far the body has moved. Legs swing, so it is the keypoints' median."""
        moves = _sure_points(sighting) - self.points
        moves = moves[np.isfinite(moves[:, 0])]
        return np.median(moves, axis=0) if len(moves) else _centre(sighting.box) - _centre(self.box)

    def moved(self, sighting: Sighting, time: float, alone: bool) -> "_Track":
        """Its looks are learnt only where the detector agrees, and no other animal is in its box."""
        velocity = self.shift_to(sighting) / (time - self.time)
        appearance = self.appearance
        if alone and sighting.detected and sighting.appearance.size:
            both = sighting.appearance + (appearance if appearance.size else 0)
            appearance = both / (np.linalg.norm(both) or 1)
        steady = 0.7 * self.velocity + 0.3 * velocity if self.velocity.size else velocity
        return replace(_Track.of(sighting, time), appearance=appearance, velocity=steady)

    def likeness(self, sighting: Sighting) -> float:
        return (
            float(self.appearance @ sighting.appearance) if self.appearance.size and sighting.appearance.size else 1.0
        )


class Tracker:
    """Numbers the animals of one video from 1, by where each is heading and how it looks."""

    def __init__(
        self, predictor: Predictor, detect_every: int | None, *, fast: bool, raw: bool, state: Any = None
    ) -> None:
        """`detect_every` is in frames, or None for twice a second. `state` is one that `follow` gave, to go on from."""
        self._predictor, self._detect_every, self._fast, self._raw = predictor, detect_every, fast, raw
        state = state or [[], 0, None, 0.0, False]
        tracks, self._numbers, self._time, self._searched, self._mirrored = state
        self._tracks = {saved["number"]: _Track(**with_arrays(saved)) for saved in tracks}
        self._empty: Array | None = None  # a glance at the frame in which the detector last found nothing

    def follow(self, frames: Iterable[VideoFrame]) -> Iterator[tuple[list[Scene], list[Any]]]:
        """The scenes of one run of frames after another, each run with the state after it, as JSON values."""
        for run in self._runs(frames):
            shots, scenes = self._shots(self._worth_seeing(run)), list[Scene]()
            while batch := self._next_batch(shots[len(scenes) : -1]):
                scenes += map(self._step, batch, self._glimpse(batch, self._followed()))
            scenes.append(self._step(shots[-1], {}, detect=True))
            for sighting in scenes[-1].sightings:
                self._trace_back(sighting, shots, scenes)
            found = {scene.frame: scene for scene in scenes}
            tracks = list(map(vars, self._tracks.values()))
            yield (
                [found.get(frame.number) or replace(_scene(frame, []), skipped=True) for frame in run],
                [tracks, self._numbers, self._time, self._searched, self._mirrored],
            )

    def _runs(self, frames: Iterable[VideoFrame]) -> Iterator[list[VideoFrame]]:
        """Each ends with a frame for the detector."""
        run: list[VideoFrame] = []
        for frame in frames:
            run.append(frame)
            if self._is_due(run):
                yield run
                run = []
        if run:
            yield run

    def _is_due(self, run: list[VideoFrame]) -> bool:
        if self._time is None or self._detect_every:
            return self._time is None or len(run) == self._detect_every
        full = len(run) == MOST_WAITING or len(run) * run[-1].image.nbytes >= MOST_WAITING_BYTES
        return full or run[-1].time - self._time > DETECT_SECONDS - 0.001

    def _followed(self) -> list[_Track]:
        return [track for track in self._tracks.values() if track.time == self._time]

    def _worth_seeing(self, run: list[VideoFrame]) -> list[VideoFrame]:
        if not self._fast or self._raw or self._time is None:
            return run
        step = max(1, int(1.01 * FAST_SECONDS * len(run) / (run[-1].time - self._time)))
        return run[::-step][::-1]

    def _shots(self, frames: list[VideoFrame]) -> list[Shot]:
        shots, before = [], self._time
        alternates = not self._raw and getattr(self._predictor.model, "mirrorable", False)
        for frame in frames:
            blended = alternates and before is not None and frame.time - before <= _BLENDED_SECONDS
            self._mirrored, before = blended and not self._mirrored, frame.time
            shots.append(Shot(frame, self._mirrored, self._predictor.flip_test and not blended))
        return shots

    def _next_batch(self, shots: list[Shot]) -> list[Shot]:
        """The first few. Until an animal's speed is known, its box can be told only one frame ahead."""
        seconds = _AHEAD_SECONDS * all(track.velocity.size for track in self._followed())

        def fits(shot: Shot) -> bool:
            return shot.frame.time - shots[0].frame.time <= seconds and shot.flip_test == shots[0].flip_test

        return list(takewhile(fits, shots))

    def _step(self, shot: Shot, glimpses: dict[int, Sighting], detect: bool = False) -> Scene:
        frame, followed, sightings = shot.frame, self._followed(), []
        if detect:
            boxes = self._detect(frame)
            sightings = self._checked(shot, look_at(self._predictor, [shot], [boxes])[0])
            expected = np.reshape([track.expected(frame.time) for track in followed], (-1, 4))
            met = {row for row, _ in best_pairs((box_overlaps(expected, boxes[:, :4]) - _SAME_BOX).clip(min=0))}
            # An animal that the detector misses is kept only on its looks and a sure pose.
            trusted = self._detect_every != 1
            followed = [one for row, one in enumerate(followed) if row not in met and trusted and one.appearance.size]
        pursued = self._pursue(shot, followed, glimpses)
        sightings += [one for one in pursued if not detect or one.pose_score >= SURE_POSE]
        self._time = frame.time
        return _scene(frame, self._identified(believable(sightings, self._predictor.min_pose_score), frame.time))

    def _detect(self, frame: VideoFrame) -> Array:
        """An empty scene is not searched again until something in it changes, unless `detect_every` asks for that."""
        if self._empty is not None and not have_changed(self._empty, glance(frame.image)):
            return np.empty((0, 5))
        thorough = self._time is None or frame.time // _SEARCH_SECONDS > self._searched // _SEARCH_SECONDS
        [boxes], self._searched = self._predictor.detect([frame.image], thorough), frame.time
        self._empty = None if len(boxes) or self._tracks or self._detect_every else glance(frame.image)
        return boxes

    def _checked(self, shot: Shot, seen: list[Sighting]) -> list[Sighting]:
        """Every look that is used passes here."""
        return seen

    def _glimpse(self, shots: Sequence[Shot], tracks: Sequence[_Track]) -> list[dict[int, Sighting]]:
        """For each shot, what lies where each track is expected, by the track's number."""
        aims = [{track: _within(track.expected(one.frame.time), one.frame) for track in tracks} for one in shots]
        return self._look(shots, aims)

    def _look(self, shots: Sequence[Shot], aims: list[dict[_Track, Array]]) -> list[dict[int, Sighting]]:
        aims = [{track: box for track, box in aim.items() if box[2:].min() >= 2} for aim in aims]
        boxes = [np.reshape([[*box, track.box_score] for track, box in aim.items()], (-1, 5)) for aim in aims]
        seen = zip(aims, look_at(self._predictor, shots, boxes), strict=True)
        return [{track.number: one for track, one in zip(aim, found, strict=True)} for aim, found in seen]

    def _pursue(self, shot: Shot, tracks: Sequence[_Track], glimpses: dict[int, Sighting]) -> list[Sighting]:
        """Each animal where it is expected, and once more if it turns out to have moved on.

        A glimpse from an earlier batch stands for the first look, if the animal is still expected in its box.
        """
        frame, found = shot.frame, []
        aims = {track: _within(track.expected(frame.time), frame) for track in tracks}
        seen = {
            track.number: one
            for track, box in aims.items()
            if (one := glimpses.get(track.number)) and not _has_left(one, box)
        }
        for last_try in (False, True):
            if not aims:
                break
            seen |= self._look([shot], [{track: box for track, box in aims.items() if track.number not in seen}])[0]
            tried = [track for track in aims if track.number in seen]
            sightings, aims, seen = self._checked(shot, [seen[track.number] for track in tried]), {}, {}
            for track, sighting in zip(tried, sightings, strict=True):
                fitted = _shifted(track.box, track.shift_to(sighting))
                fitted = _within(_around(fitted, sighting) if sighting.pose_score >= SURE_POSE else fitted, frame)
                if _has_left(sighting, fitted) and not last_try:
                    aims[track] = fitted
                elif track.likeness(sighting) >= _MIN_LIKENESS:
                    found.append(replace(sighting, box=fitted.round(2), detected=False))
        return found

    def _identified(self, sightings: list[Sighting], time: float) -> list[Sighting]:
        """The sightings with their track numbers. Only the detector can start a track."""
        tracks = list(self._tracks.values())
        boxes = np.reshape([one.box for one in sightings], (-1, 4))
        expected = np.reshape([track.expected(time) for track in tracks], (-1, 4))
        overlaps = box_overlaps(boxes, expected)
        nearness = overlaps + box_overlaps(_grown(boxes), _grown(expected))
        likeness = np.reshape([[track.likeness(one) for track in tracks] for one in sightings], nearness.shape)
        # The further an animal is from where it was expected, the more it must look the same.
        needed = np.interp(overlaps, (0, _SAME_BOX, 1), (_SURE_LIKENESS, _MIN_LIKENESS, 0))
        possible = (nearness >= _MIN_NEARNESS) & (likeness >= needed)
        known = dict(best_pairs(possible * (nearness + _LIKENESS_WEIGHT * likeness.clip(min=0))))
        crowded = (overlaps > 0.1).sum(axis=1) > 1
        most, found = self._predictor.animals, list[Sighting]()
        for row, one in enumerate(sightings):
            if row in known:
                track = tracks[known[row]]
                found.append(replace(one, track=track.number))
                self._tracks[track.number] = track.moved(found[-1], time, alone=not crowded[row])
            elif one.detected and (not most or len(known.keys() | range(row)) < most + SPARE_BOXES):
                self._numbers += 1
                found.append(replace(one, track=self._numbers))
                self._tracks[self._numbers] = _Track.of(found[-1], time)
        self._tracks = {number: track for number, track in self._tracks.items() if time - track.time < MEMORY_SECONDS}
        return found

    def _trace_back(self, sighting: Sighting, shots: list[Shot], scenes: list[Scene]) -> None:
        """Add an animal that the last frame shows to the frames before it, back to where it came into sight."""
        track = _Track.of(sighting, scenes[-1].time)
        for shot, scene in zip(shots[-2::-1], scenes[-2::-1], strict=True):
            if any(other.track == track.number for other in scene.sightings):
                return
            pursued = self._pursue(shot._replace(flip_test=False), [track], {})
            earlier = believable(pursued, self._predictor.min_pose_score)
            if not earlier or any(map(earlier[0].is_part_of, scene.sightings)):
                return
            scene.sightings.append(replace(earlier[0], track=track.number))
            track = track.moved(scene.sightings[-1], scene.time, alone=False)


def look_at(predictor: Predictor, shots: Sequence[Shot], boxes: Sequence[Array]) -> list[list[Sighting]]:
    """What a model sees in the (N, 5) scored boxes of some shots, which agree on the flip test."""
    if not any(map(len, boxes)):
        return [[] for _ in shots]
    images, mirrored = [one.frame.image for one in shots], [one.mirrored for one in shots]
    return replace(predictor, flip_test=shots[0].flip_test).look_mirrored(images, boxes, mirrored)


def _has_left(sighting: Sighting, box: Array) -> bool:
    return bool(abs(box - sighting.box).max() > _OUTGROWN * sighting.size)


def _scene(frame: VideoFrame, sightings: list[Sighting]) -> Scene:
    return Scene((frame.image.shape[1], frame.image.shape[0]), sightings, frame.number, frame.time)


def _sure_points(sighting: Sighting) -> Array:
    return np.where(sighting.scores[:, None] >= _SURE, sighting.xy, np.nan)


def _around(box: Array, sighting: Sighting) -> Array:
    """The box, slid to hold the sure keypoints, and grown only if it must be."""
    points, margin = _sure_points(sighting), _MARGIN * sighting.size
    low, high = np.fmin.reduce(points) - margin, np.fmax.reduce(points) + margin
    sides = np.fmax(box[2:], high - low)
    return np.concatenate([np.fmin(np.fmax(box[:2], high - sides), low), sides])


def _within(box: Array, frame: VideoFrame) -> Array:
    start, end = np.clip([box[:2], box[:2] + box[2:]], 0, frame.image.shape[1::-1])
    return np.concatenate([start, end - start])


def _shifted(box: Array, shift: Array) -> Array:
    return np.concatenate([box[:2] + shift, box[2:]])


def _centre(box: Array) -> Array:
    return box[:2] + box[2:] / 2


def _grown(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2] - _REACH * boxes[:, 2:], (1 + 2 * _REACH) * boxes[:, 2:]])
