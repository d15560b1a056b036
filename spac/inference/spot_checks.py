"""A distilled model under its teacher's eye. Where the two disagree, the teacher answers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spac.inference.predictor import UNFAMILIAR, Predictor
from spac.inference.sightings import MIN_POSE_SCORE, Scene, Sighting
from spac.inference.tracker import MOST_WAITING_BYTES, Shot, Tracker, look_at
from spac.inference.video import VideoFrame

CHECK_SECONDS = 2.0

_MOST_UNCHECKED = 240  # frames


def make_tracker(
    predictor: Predictor, detect_every: int | None = None, *, fast: bool = False, raw: bool = False, state: Any = None
) -> Tracker:
    """The tracker that suits the predictor's model."""
    return (CheckedTracker if predictor.teacher else Tracker)(predictor, detect_every, fast=fast, raw=raw, state=state)


class CheckedTracker(Tracker):
    """The student follows a stretch. The teacher checks its last frame, its first animal, and any that it loses.

    If they disagree, the teacher follows that stretch again, and goes on until the student agrees with it.
    Only the teacher tells animals by their looks: the student's features have never had to.
    """

    def __init__(
        self, predictor: Predictor, detect_every: int | None, *, fast: bool, raw: bool, state: Any = None
    ) -> None:
        state, agreed = state or (None, True)
        self._agreed = bool(agreed)
        super().__init__(predictor, detect_every, fast=fast, raw=raw, state=state)
        assert predictor.teacher
        self._student, self._teacher = predictor, predictor.teacher

    def follow(self, frames: Iterable[VideoFrame]) -> Iterator[tuple[list[Scene], list[Any]]]:
        for stretch in _stretches(frames):
            before = vars(self) | {"_tracks": dict(self._tracks)}
            runs = self._follow_with(self._student, stretch) if self._agreed else []
            if not self._agreed:
                vars(self).update(before)
                runs = self._follow_with(self._teacher, stretch)
            stretch.clear()  # or its frames would stay while the next ones are read
            yield [scene for scenes, _ in runs for scene in scenes], [runs[-1][1], self._agreed]

    def _follow_with(self, predictor: Predictor, stretch: list[VideoFrame]) -> list[tuple[list[Scene], list[Any]]]:
        self._predictor, self._last, self._agreed = predictor, stretch[-1], True
        return list(super().follow(stretch))

    def _is_due(self, run: list[VideoFrame]) -> bool:
        # The detector takes as long as twenty of the student's frames, so it waits for the end of the stretch.
        waits = self._predictor is self._student and self._followed() and not self._detect_every
        return not waits and super()._is_due(run)

    def _checked(self, shot: Shot, seen: list[Sighting]) -> list[Sighting]:
        by_teacher = self._predictor is self._teacher
        looks = [one.appearance if by_teacher else np.empty(0) for one in seen]
        losing = not by_teacher and any(one.pose_score < MIN_POSE_SCORE for one in seen)
        if shot.frame is self._last or not self._followed() or (losing and self._agreed):
            other, order = self._student if by_teacher else self._teacher, self._student.model.skeleton.mirror_order
            boxes = np.reshape([[*one.box, one.box_score] for one in seen], (-1, 5))
            [second] = look_at(other, [shot._replace(flip_test=False)], [boxes])
            self._agreed &= all(one.agrees_with(its, order) for one, its in zip(seen, second, strict=True))
            looks = looks if by_teacher else [one.appearance for one in second]
        return [replace(one, appearance=look, by_teacher=by_teacher) for one, look in zip(seen, looks, strict=True)]


def handover_note(scenes: Iterable[Scene], is_video: bool) -> str:
    """What to tell the user of an input's scenes. It is empty if the student answered in all of them."""
    taught = [scene.time for scene in scenes if any(one.by_teacher for one in scene.sightings)]
    if not taught:
        return ""
    return f"{UNFAMILIAR} That was in {len(taught)} frames, from {taught[0]:.1f} s." if is_video else UNFAMILIAR


def _stretches(frames: Iterable[VideoFrame]) -> Iterator[list[VideoFrame]]:
    stretch: list[VideoFrame] = []
    for frame in frames:
        stretch.append(frame)
        full = len(stretch) == _MOST_UNCHECKED or len(stretch) * frame.image.nbytes >= MOST_WAITING_BYTES
        if full or frame.time - stretch[0].time > CHECK_SECONDS - 0.001:
            yield stretch
            stretch = []
    if stretch:
        yield stretch
