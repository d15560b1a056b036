"""One synthetic video from its index: animals go round ovals in front of a camera that stands still."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from spac.animals.gaits import draw_gait
from spac.animals.locomotion import STRIDE_RATES, Course, Locomotion
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.sample import Sample
from spac.core.seeds import stream
from spac.core.skinning import skin
from spac.rendering.camera import Camera
from spac.rendering.compositing import Actor
from spac.synthesis.scene_ranges import FRAMING, SceneOverrides, several
from spac.synthesis.scene_settings import SceneSettings
from spac.synthesis.scenes import herd_member
from spac.synthesis.staging import Stage

log = logging.getLogger(__name__)

# A photographer's framing leaves no room to move, and a gait shows best from the side.
_USUAL = {"azimuth": (65, 115), "elevation": (2, 14), "fill": (0.38, 0.5), "lens": (15, 30), "behaviour": "walking"}
_LANE = 0.55  # the width of each animal's own, in its sizes


@dataclass(frozen=True)
class Mover:
    """An animal on its course, which it is `start` metres along at first."""

    stride: Locomotion
    course: Course
    start: float

    def at(self, time: float) -> Actor:
        animal, (pose, transforms) = self.stride.animal, self.stride.posed(self.course, self.start, time)
        vertices = skin(animal.vertices, animal.weights, transforms)
        return Actor(animal, pose, vertices, skin(animal.anchors.points, animal.anchors.weights, transforms))


def clip_ranges(ranges: SceneOverrides) -> SceneOverrides:
    """These ranges, with only the behaviours that are gaits, and with what suits a clip where they say nothing."""
    gaits = tuple(name for name in several(ranges.behaviour) if name in STRIDE_RATES)
    if ranges.behaviour and not gaits:
        raise SpacError(f"Animals in a --clip move. Choose a --behaviour from {', '.join(STRIDE_RATES)}.")
    if gaits != several(ranges.behaviour):
        log.info("Animals in a clip move, so of the behaviours it shows only %s.", " and ".join(gaits))
    usual = SceneOverrides(**_USUAL)  # type: ignore[arg-type]
    if ranges.given.keys() & FRAMING == {"distance"}:
        usual = replace(usual, lens=None)
    return usual.but(**ranges.given | {"behaviour": gaits or None})


class Clip:
    """The first animal passes the origin as the scene's ranges ask. Others keep to lanes inside its own."""

    def __init__(self, settings: SceneSettings, index: int, seconds: float) -> None:
        first = herd_member(settings, index, 0)
        stage, rng = Stage(settings, index, *first), stream(settings.seed, index, "clip")
        herd = [first, *(herd_member(settings, index, member) for member in range(1, stage.herd_size))]
        strides = [
            Locomotion(actor.animal, draw_gait(actor.animal.plan, gait, rng), STRIDE_RATES[gait], rng)
            for actor, gait in herd
        ]
        size = max(float(np.ptp(actor.vertices[::20, 0])) for actor, _ in herd)
        tightest = max(0.8 * size, *(0.8 * stride.speed / stride.frequency for stride in strides))
        radii = tightest + _LANE * size * np.arange(len(herd))[::-1]

        subject, along = stage.main.vertices[::5], np.exp(-1j * np.radians(stage.heading))
        straight = _room_to_walk(stage.camera(subject, subject), along, size)
        left = bool(along.real > 0)  # the oval lies behind the origin
        course = Course(1j * along * radii[0] * (-1 if left else 1), along, straight, radii[0], left)
        self.movers = [Mover(strides[0], course, -min(straight, strides[0].speed * seconds) / 2)]
        for stride, radius in zip(strides[1:], radii[1:], strict=True):
            lane = replace(course, radius=radius, turns_left=bool(rng.integers(2)))
            self.movers.append(Mover(stride, lane, rng.uniform(0, lane.lap)))

        ground = np.concatenate([_ground_covered(mover, seconds, size, subject[:, 1].max()) for mover in self.movers])
        self._scenery = stage.scenery(stage.camera(subject, ground), subject, ground, roaming=True)

    def frames(self, times: Array) -> Iterator[tuple[Sample, tuple[int, ...]]]:
        """Each time's picture, and the track numbers of its animals. Call it only in a render worker."""
        for time in times:
            sample = self._scenery.render([mover.at(time) for mover in self.movers])
            yield sample, tuple(actor + 1 for actor in sample.origin["actors"])


def _room_to_walk(camera: Camera, along: complex, size: float) -> float:
    """The metres that an animal can go `along` through the origin, within the frame and well short of the camera."""
    across, down, ahead = abs(camera.world_to_camera[:3, :3] @ (along.real, 0, along.imag)) + 1e-9
    width, height = np.array(camera.size) / camera.focal * camera.distance
    return float(max(min(width / across, height / down, 0.6 * camera.distance / ahead) - size, 0))


def _ground_covered(mover: Mover, seconds: float, size: float, height: float) -> Array:
    """(V, 3) points round all the places that an animal passes."""
    steps = np.linspace(0, min(mover.stride.speed * seconds, mover.course.lap), 60)
    places, directions = np.array([mover.course.at(mover.start + step) for step in steps]).T
    outline = (places[:, None] + directions[:, None] * size * np.array([0.5, -0.5, 0.2j, -0.2j])).ravel()
    return np.array([(point.real, y, point.imag) for point in outline for y in (0, height)])
