"""A pinhole camera, and how one is aimed at an animal."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from spac.core.arrays import Array

CUT_SHARE = 0.12  # of pictures, where the frame cuts the animal
CLOSE_UP_SHARE = 0.08  # more, which show only the head or half of the body


@dataclass(frozen=True, eq=False)
class Camera:
    """Camera space has x right, y down and z ahead. The centre of the first pixel is (0.5, 0.5)."""

    size: tuple[int, int]  # width, height
    intrinsics: Array  # (3, 3)
    world_to_camera: Array  # (4, 4)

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
    subject: Array, head: Array, elevation: float, size: tuple[int, int], rng: np.random.Generator, *, whole: bool
) -> Camera:
    """Look from +z at the (V, 3) `subject`. Unless it must be `whole`, the frame sometimes cuts it, sparing `head`."""
    low, high = subject.min(axis=0), subject.max(axis=0)
    distance = np.linalg.norm(high - low) * np.exp(rng.uniform(np.log(1.1), np.log(7)))
    target = (low + high) / 2
    pitch = max(np.radians(elevation), np.arcsin(-0.8 * target[1] / distance))  # never from under the ground
    rotation = np.diag([1.0, -1, -1]) @ Rotation.from_euler("xz", (pitch, rng.normal(0, 0.03))).as_matrix()
    world_to_camera = np.eye(4)
    world_to_camera[:3, :3], world_to_camera[:3, 3] = rotation, (0, 0, distance) - rotation @ target

    unzoomed = Camera(size, np.eye(3), world_to_camera)
    outline, frame = unzoomed.project(subject)[0], np.array(size)
    start, span = outline.min(axis=0), np.ptp(outline, axis=0)
    luck = rng.random()
    close, cut = (luck < share and not whole for share in (CLOSE_UP_SHARE, CLOSE_UP_SHARE + CUT_SHARE))
    focal = (frame / span).min() * rng.uniform(*((1.6, 2.8) if close else (1.05, 1.7) if cut else (0.6, 0.97)))
    centre = (frame - focal * span) * rng.uniform(0.1, 0.9, 2) - focal * start
    if close or (cut and rng.random() < 0.8):
        head_at = focal * unzoomed.project(head)[0] + centre
        margin = 0.3 if close else 0.15
        centre += head_at.clip(margin * frame, (1 - margin) * frame) - head_at
    return Camera(size, np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]]), world_to_camera)
