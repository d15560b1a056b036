"""The first pass over a video: each animal is followed from its last keypoints, and the detector finds newcomers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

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
            seen = self._worth_seeing(run)
            scenes = [self._step(frame, detect=frame is run[-1]) for frame in seen]
            for sighting in scenes[-1].sightings:
                self._trace_back(sighting, seen, scenes)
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

    def _step(self, frame: VideoFrame, detect: bool) -> Scene:
        blended = self._time is not None and frame.time - self._time <= _BLENDED_SECONDS and not self._raw
        can_mirror = getattr(self._predictor.model, "mirrorable", False)
        self._mirrored = blended and can_mirror and not self._mirrored
        predictor = replace(self._predictor, flip_test=False) if blended and can_mirror else self._predictor
        followed, sightings = self._followed(), []
        if detect:
            boxes = self._detect(frame)
            sightings = self._look(predictor, frame, boxes)
            expected = np.reshape([track.expected(frame.time) for track in followed], (-1, 4))
            met = {row for row, _ in best_pairs((box_overlaps(expected, boxes[:, :4]) - _SAME_BOX).clip(min=0))}
            # An animal that the detector misses is kept only on its looks and a sure pose.
            trusted = self._detect_every != 1
            followed = [one for row, one in enumerate(followed) if row not in met and trusted and one.appearance.size]
        pursued = self._pursue(predictor, frame, followed)
        sightings += [one for one in pursued if not detect or one.pose_score >= SURE_POSE]
        self._time = frame.time
        return _scene(frame, self._identified(believable(sightings, predictor.min_pose_score), frame.time))

    def _detect(self, frame: VideoFrame) -> Array:
        """An empty scene is not searched again until something in it changes, unless `detect_every` asks for that."""
        if self._empty is not None and not have_changed(self._empty, glance(frame.image)):
            return np.empty((0, 5))
        thorough = self._time is None or frame.time // _SEARCH_SECONDS > self._searched // _SEARCH_SECONDS
        [boxes], self._searched = self._predictor.detect([frame.image], thorough), frame.time
        self._empty = None if len(boxes) or self._tracks or self._detect_every else glance(frame.image)
        return boxes

    def _look(self, predictor: Predictor, frame: VideoFrame, boxes: Array) -> list[Sighting]:
        if not len(boxes):
            return []
        if self._mirrored:
            return predictor.look_mirrored(frame.image, boxes)
        return predictor.look([frame.image], [boxes])[0]

    def _pursue(self, predictor: Predictor, frame: VideoFrame, tracks: Sequence[_Track]) -> list[Sighting]:
        """Each animal where it is expected, and once more if it turns out to have moved on."""
        found = []
        aims = [(track, _within(track.expected(frame.time), frame)) for track in tracks]
        for last_try in (False, True):
            if not (aims := [(track, box) for track, box in aims if box[2:].min() >= 2]):
                break
            seen = self._look(predictor, frame, np.reshape([[*box, track.box_score] for track, box in aims], (-1, 5)))
            tried, aims = aims, []
            for (track, box), sighting in zip(tried, seen, strict=True):
                fitted = _shifted(track.box, track.shift_to(sighting))
                fitted = _within(_around(fitted, sighting) if sighting.pose_score >= SURE_POSE else fitted, frame)
                if abs(fitted - box).max() > _OUTGROWN * sighting.size and not last_try:
                    aims.append((track, fitted))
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

    def _trace_back(self, sighting: Sighting, frames: list[VideoFrame], scenes: list[Scene]) -> None:
        """Add an animal that the last frame shows to the frames before it, back to where it came into sight."""
        predictor, track = replace(self._predictor, flip_test=False), _Track.of(sighting, frames[-1].time)
        for frame, scene in zip(frames[-2::-1], scenes[-2::-1], strict=True):
            if any(other.track == track.number for other in scene.sightings):
                return
            earlier = believable(self._pursue(predictor, frame, [track]), predictor.min_pose_score)
            if not earlier or any(map(earlier[0].is_part_of, scene.sightings)):
                return
            scene.sightings.append(replace(earlier[0], track=track.number))
            track = track.moved(scene.sightings[-1], frame.time, alone=False)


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
