"""A pinhole camera, and how one is aimed at an animal."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from spac.core.arrays import Array
from spac.core.meshes import unit

CUT_SHARE = 0.12  # of pictures, where the frame cuts the animal
CLOSE_UP_SHARE = 0.08  # more, which show only the head or half of the body
_PLACING = (0.1, 0.9)  # the least and most of the spare room that lies before the subject
_NEAREST = 0.7  # in diagonals of the subject: a camera any nearer might be inside it
_WIDE_LENS, _ZOOM_ROUNDS = 30, 8


@dataclass(frozen=True, eq=False)
class Camera:
    """Camera space has x right, y down and z ahead. The centre of the first pixel is (0.5, 0.5)."""

    size: tuple[int, int]  # width, height
    intrinsics: Array  # (3, 3)
    world_to_camera: Array  # (4, 4)
    deep_focus: bool = False  # sharp all the way back, as with a wide lens

    @property
    def position(self) -> Array:
        return -self.world_to_camera[:3, :3].T @ self.world_to_camera[:3, 3]

    @property
    def focal(self) -> float:
        return float(self.intrinsics[0, 0])

    @property
    def distance(self) -> float:
        """How far ahead the world's origin, where the main animal stands, lies."""
        return float(self.world_to_camera[2, 3])

    @property
    def ground_to_pixels(self) -> Array:
        """The homography from (x, z, 1) on the ground."""
        return self.intrinsics @ self.world_to_camera[:3, [0, 2, 3]]

    @property
    def sees_only_ground(self) -> bool:
        """Whether even the top of the frame looks down, by 3 degrees or more."""
        return bool((unit(self._corner_rays())[:, 1] < -0.05).all())

    def ground_corners(self) -> Array:
        """(4, 2): the x and z of the ground at the frame's corners, if it `sees_only_ground`."""
        rays = self._corner_rays()
        return (self.position - rays * self.position[1] / rays[:, 1:2])[:, ::2]

    def _corner_rays(self) -> Array:
        corners = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]]) * (*self.size, 1)
        return corners @ np.linalg.inv(self.intrinsics).T @ self.world_to_camera[:3, :3]

    def to_camera(self, points: Array) -> Array:
        return points @ self.world_to_camera[:3, :3].T + self.world_to_camera[:3, 3]

    def project(self, points: Array) -> tuple[Array, Array]:
        """Pixels (..., 2) and depths (...) of world points. Points behind the camera land far outside the frame."""
        seen = self.to_camera(points)
        flat = seen[..., :2] / np.maximum(seen[..., 2:], 1e-4)
        return flat * self.focal + self.intrinsics[:2, 2], seen[..., 2]


def draw_view(rng: np.random.Generator, *, gaze: float | None = None, low: bool = False) -> tuple[float, float]:
    """Azimuth (0 faces the animal, 90 is at its left) and elevation, in degrees, as photographers choose them.

    They often wait for the face, which looks toward the azimuth `gaze`, and they look down on a `low` animal.
    """
    azimuth = (rng.normal(85, 17), rng.normal(45, 25), rng.uniform(0, 180))[rng.choice(3, p=(0.4, 0.3, 0.3))]
    elevation = (rng.normal(3, 4), rng.uniform(6, 28), rng.uniform(28, 88))[
        rng.choice(3, p=(0.3, 0.42, 0.28) if low else (0.68, 0.25, 0.07))
    ]
    if gaze is not None and rng.random() < 0.5:
        return gaze + rng.normal(0, 35), elevation
    return azimuth * rng.choice((-1, 1)), elevation


def aim_camera(
    subject: Array, head: Array, elevation: float, size: tuple[int, int], rng: np.random.Generator, *, whole: bool,
    distance: float | None = None, fill: float | None = None, lens: float | None = None, herd: Array | None = None,
) -> Camera:  # fmt: skip
    """Look from +z at the (V, 3) `subject`. Unless it must be `whole`, the frame sometimes cuts it, sparing `head`.

    Any two of `distance` (metres), `fill` (of the frame) and `lens` (degrees) decide the third, and others are drawn.
    If they set the subject's size, the frame also takes in what it can of the points of its `herd`.
    """
    low, high, frame = subject.min(axis=0), subject.max(axis=0), np.array(size)
    diagonal, target = np.linalg.norm(high - low), (low + high) / 2
    away, roll, luck = diagonal * np.exp(rng.uniform(np.log(1.1), np.log(7))), rng.normal(0, 0.03), rng.random()
    close, cut = (luck < share and not whole for share in (CLOSE_UP_SHARE, CLOSE_UP_SHARE + CUT_SHARE))
    drawn_fill = rng.uniform(*((1.6, 2.8) if close else (1.05, 1.7) if cut else (0.6, 0.97)))

    for _ in range(_ZOOM_ROUNDS if lens and not distance else 1):  # step back or forth until the lens gives the fill
        away = max(distance or away, _NEAREST * diagonal)
        pitch = max(np.radians(elevation), np.arcsin(max(-0.8 * target[1] / away, -1)))  # never from under the ground
        rotation = np.diag([1.0, -1, -1]) @ Rotation.from_euler("xz", (pitch, roll)).as_matrix()
        world_to_camera = np.eye(4)
        world_to_camera[:3, :3], world_to_camera[:3, 3] = rotation, (0, 0, away) - rotation @ target
        unzoomed = Camera(size, np.eye(3), world_to_camera)
        outline = unzoomed.project(subject)[0]
        start, span = outline.min(axis=0), np.ptp(outline, axis=0)
        filling = (frame / span).min() * (fill or drawn_fill)
        focal = max(size) / 2 / np.tan(np.radians(lens) / 2) if lens else filling
        away *= (focal / filling) ** 0.8

    placing = rng.uniform(*_PLACING, 2)
    centre = (frame - focal * span) * placing - focal * start
    if fill or (lens and distance):
        close, cut = ((focal * span / frame).max() > least for least in (1.6, 1))
        if herd is not None and not cut:
            everyone = focal * unzoomed.project(herd)[0]
            centre = (frame - np.ptp(everyone, axis=0)) * placing - everyone.min(axis=0)
            centre = centre.clip(*((frame - focal * span) * share - focal * start for share in _PLACING))
    if close or (cut and rng.random() < 0.8):
        head_at = focal * unzoomed.project(head)[0] + centre
        margin = 0.3 if close else 0.15
        centre += head_at.clip(margin * frame, (1 - margin) * frame) - head_at
    intrinsics = np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]])
    return Camera(size, intrinsics, world_to_camera, deep_focus=(lens or 0) >= _WIDE_LENS)
