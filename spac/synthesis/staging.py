"""All of a scene but its animals: the view, the camera, the light and the scenery."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from spac.animals.gaits import ROLLED
from spac.animals.stance import ALOFT
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.pose import JOINT_INDEX, TAIL
from spac.core.sample import Sample
from spac.core.seeds import stream
from spac.core.skeleton import Skeleton
from spac.rendering.backgrounds import photo_background
from spac.rendering.camera import Camera, aim_camera, draw_view
from spac.rendering.compositing import Actor, compose
from spac.rendering.ground_plan import paint_ground
from spac.rendering.landscape import HABITATS, draw_habitat, paint_landscape
from spac.rendering.lighting import Light, draw_light
from spac.rendering.props import Strokes, bough, cover_props, perch, scatter_props
from spac.synthesis.scene_ranges import FRAMING, several
from spac.synthesis.scene_settings import SceneSettings, load_inputs

NIGHT_SHARE, HERD_SHARE = 0.06, 0.18
STEEP = 35  # degrees of elevation, from which scenery is painted as seen from above
_LOW = ROLLED | {"lying", "loafing", "sprawling"}


@dataclass(frozen=True, eq=False)
class Scenery:
    """What stays the same while animals move."""

    camera: Camera
    light: Light
    backdrop: Array
    props: list[Strokes]
    skeleton: Skeleton
    rng: np.random.Generator

    def render(self, herd: list[Actor]) -> Sample:
        return compose(herd, self.camera, self.light, self.backdrop, self.props, self.skeleton, deepcopy(self.rng))


class Stage:
    """One scene's choices. The camera stays on +z, and the `main` animal turns to its `heading` at the origin."""

    def __init__(self, settings: SceneSettings, index: int, actor: Actor, behaviour: str) -> None:
        self._settings, self._index, self._behaviour = settings, index, behaviour
        share = 1 if settings.background_share is None else settings.background_share
        self._photos = load_inputs(settings).photos * (stream(settings.seed, index, "background").random() < share)
        self._view, self.layout = self._stream("view"), self._stream("scene")
        self._night = bool(self.layout.random() < self.drawn("night", NIGHT_SHARE))
        usual_herd = 1 + int(self.layout.random() < HERD_SHARE) * int(self.layout.integers(1, 3))
        self.herd_size = int(self.drawn("herd", usual_herd))
        self._habitat = self.drawn("habitat", draw_habitat(actor.animal.plan, self.layout))
        if self._habitat not in HABITATS:
            raise SpacError(f"Unknown habitat {self._habitat!r}. Choose from {', '.join(HABITATS)}.")
        gaze = None if actor.animal.plan == "hoofed" else _gaze(actor)
        usual_view = draw_view(self._view, gaze=gaze, low=behaviour in _LOW)
        azimuth, self._elevation = map(self.drawn, ("azimuth", "elevation"), usual_view)
        self.scale, self.heading = float(np.ptp(actor.vertices[::20], axis=0).max()), -90 - azimuth
        self.main = moved(actor, self.heading, np.array([0, 0.5 * self.scale * (behaviour in ALOFT), 0]))
        self._anchors = dict(zip(actor.animal.anchors.names, self.main.anchors, strict=True))

    @property
    def origin(self) -> dict[str, Any]:
        told = {"seed": self._settings.seed, "index": self._index, "behaviour": self._behaviour, "night": self._night}
        return told | {"habitat": None if self._photos else self._habitat}

    def drawn(self, name: str, usual: Any = None) -> Any:
        """A value from the range of this name, or else the `usual` one.

        Each range has a stream of its own, so setting one leaves the other random choices as they were.
        """
        values, rng = several(getattr(self._settings.overrides, name)), self._stream(f"range {name}")
        if len(values) < 2:
            return values[0] if values else usual
        if name == "habitat":
            return values[rng.integers(len(values))]
        return rng.integers(values[0], values[1] + 1) if name == "herd" else rng.uniform(*values)

    def camera(self, subject: Array, everyone: Array) -> Camera:
        """`subject` is every fifth vertex of the main animal, or of all that must be whole. `everyone` may be cut."""
        whole = self._settings.overrides.occluders is not None
        if not whole:  # photographers let a long tail leave the frame
            on_tail = self.main.animal.weights[::5, [JOINT_INDEX[name] for name in TAIL[1:]]]
            subject = subject[on_tail.sum(axis=1) < 0.5]
        head, framing = (self._anchors["head"] + self._anchors["nose"]) / 2, {one: self.drawn(one) for one in FRAMING}
        size, rng = self._settings.size, deepcopy(self._view)
        return aim_camera(subject, head, self._elevation, size, rng, whole=whole, herd=everyone, **framing)

    def scenery(self, camera: Camera, subject: Array, everyone: Array, *, roaming: bool = False) -> Scenery:
        """With `roaming`, nothing solid stands on the ground that `everyone` covers."""
        ranges, habitat, rng = self._settings.overrides, HABITATS[self._habitat], self._stream("scenery")
        sun = {"azimuth": self.drawn("sun_azimuth"), "elevation": self.drawn("sun_elevation")}
        light = draw_light(self._stream("light"), camera, night=self._night, **sun)
        cover, clear = self.drawn("cover"), everyone if roaming else subject
        above = ranges.elevation is not None and self._elevation >= STEEP and camera.sees_only_ground
        if above:
            camera, props = replace(camera, deep_focus=True), []
            cover = 0.2 if cover is None and ranges.occluders else cover
        else:
            planting = rng if ranges.occluders is None else self._stream("props")  # so that they change nothing else
            props = scatter_props(
                camera, habitat, clear, planting, in_front=ranges.occluders if cover is None else False
            )
        if self._photos:
            # The photo is the scenery: keep only the props that stand among the animals.
            props = [strokes for strokes in props if strokes.lines[..., 2].mean() > clear[:, 2].min()]
            backdrop = photo_background(self._photos, camera.size, rng)
        elif above and self._habitat != "canopy":
            backdrop = paint_ground(camera, habitat, self.scale, everyone, light.toward_sun, rng)
        else:
            backdrop = paint_landscape(camera, habitat, self.scale, rng, back=float(clear[:, 2].min()) * roaming)
        if cover:
            props += cover_props(camera, habitat, subject, cover, self._stream("cover"))
        return Scenery(camera, light, backdrop, props + self._support(rng), self._settings.skeleton, rng)

    def _support(self, rng: np.random.Generator) -> list[Strokes]:
        at = self._anchors
        if self._behaviour in ("perching", "crouching"):
            return [bough(min(at["left_back_paw"], at["right_back_paw"], key=lambda foot: foot[1]), self.scale, rng)]
        if self._behaviour in ALOFT:
            grip = max(at["left_front_paw"], at["right_front_paw"], key=lambda hand: hand[1])
            return [perch(grip, self.scale, self._behaviour == "climbing", rng)]
        return []

    def _stream(self, name: str) -> np.random.Generator:
        return stream(self._settings.seed, self._index, name)


def moved(actor: Actor, heading: float, place: Array) -> Actor:
    turn = Rotation.from_euler("y", heading, degrees=True).as_matrix().T.astype(np.float32)
    return replace(
        actor, vertices=actor.vertices @ turn + place.astype(np.float32), anchors=actor.anchors @ turn + place
    )


def _gaze(actor: Actor) -> float:
    """The azimuth from which a camera sees the face squarely."""
    at = dict(zip(actor.animal.anchors.names, actor.anchors, strict=True))
    across = at["right_eye"] - at["left_eye"]
    return float(np.degrees(np.arctan2(across[0], across[2])))
