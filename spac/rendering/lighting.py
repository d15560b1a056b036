"""Sun, sky and shadows, worked out at the vertices: software OpenGL is several times slower at it."""

from dataclasses import dataclass

import cv2
import numpy as np

from spac.core.animal import Coat
from spac.core.arrays import Array
from spac.core.meshes import unit, vertex_normals
from spac.rendering.camera import Camera

_SHADOW_CELLS = 64
_SHADE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Light:
    """Colours are linear RGB, where 1 shows a coat as it is."""

    toward_sun: Array
    sun: Array
    sky: Array
    night: bool  # a camera trap's lamp, seen in grey

    @property
    def on_ground(self) -> Array:
        """What level ground is multiplied by, in sRGB."""
        return (self.sky + self.sun * max(self.toward_sun[1], 0.4)) ** 0.35 * 0.95


def draw_light(
    rng: np.random.Generator, camera: Camera, *, night: bool, azimuth: float | None, elevation: float | None
) -> Light:
    """Azimuth 0 puts the sun behind the camera. Angles are degrees, and random where they are None."""
    drawn = rng.normal(0, 70), rng.uniform(8, 80)
    turn, height = np.radians([drawn[0] if azimuth is None else azimuth, drawn[1] if elevation is None else elevation])
    if night:
        return Light(unit(camera.position), np.full(3, rng.uniform(0.8, 1.8)), np.full(3, 0.06), night)
    toward = np.array([np.sin(turn) * np.cos(height), np.sin(height), np.cos(turn) * np.cos(height)])
    warmth = rng.uniform(0, 0.5) * np.cos(height) ** 2
    clear = rng.uniform(0.5, 1) if rng.random() < 0.65 or azimuth is not None else rng.uniform(0, 0.3)
    exposure = np.exp(rng.normal(0.1, 0.22)) * (rng.uniform(0.3, 0.7) if rng.random() < _SHADE_SHARE else 1)
    sun = exposure * 1.35 * clear * np.array([1 + 0.3 * warmth, 1 - 0.15 * warmth, 1 - warmth])
    sky = exposure * (1.05 - 0.78 * clear) * np.array([1 - 0.12 * clear, 1, 1 + 0.18 * clear])
    return Light(toward, sun, sky, night)


def shade(vertices: Array, faces: Array, coat: Coat, light: Light, camera: Camera) -> Array:
    """(V, 3) sRGB colours of a posed animal, before its texture."""
    normals, toward = vertex_normals(vertices, faces), light.toward_sun.astype(np.float32)
    facing = np.maximum(normals @ toward, 0)
    sunlit = facing * _unshadowed(vertices, normals, toward)
    view = unit(camera.position - vertices.mean(axis=0)).astype(np.float32)
    open_sky = 0.6 + 0.42 * normals[:, 1] + 0.12 * (normals @ view)
    bounce = 0.07 * (1 - normals[:, 1])
    sun, sky = light.sun.astype(np.float32), light.sky.astype(np.float32)
    received = (sunlit + bounce)[:, None] * sun + open_sky[:, None] * sky
    highlight = np.maximum(normals @ unit(toward + view), 0) ** 24 * sunlit * sun.mean()
    sheen = np.maximum(normals @ unit(view + np.array([0, 1.3, 0], np.float32)), 0) ** 10 * sky.mean()
    linear = coat.colors**2.2 * received + (coat.gloss * (0.3 * highlight + 0.12 * sheen))[:, None]
    return np.clip(linear, 0, 1) ** (1 / 2.2)


def _unshadowed(vertices: Array, normals: Array, toward: Array) -> Array:
    """From 0 to 1: a coarse depth map, seen from the sun, tells which vertices have others in front."""
    across = unit(np.cross(toward, (0.01, 1, 0.02)))
    u, v, height = np.array([across, np.cross(toward, across), toward], np.float32) @ vertices.T
    cell = max(np.ptp(u), np.ptp(v)) / (_SHADOW_CELLS - 1)
    cells = ((u - u.min()) / cell).astype(int) * _SHADOW_CELLS + ((v - v.min()) / cell).astype(int)
    nearest = np.full(_SHADOW_CELLS**2, -np.inf, np.float32)
    np.maximum.at(nearest, cells, height)
    slack = cell * (1.5 + 1.5 / np.maximum(normals @ toward, 0.2))
    return np.clip(1 - (nearest[cells] - height - slack) / (2 * cell), 0, 1)


def ground_shadow(animals: list[Array], light: Light, camera: Camera) -> Array:
    """(H, W) multiplier for the ground: the sun's cast shadow, and a soft one under the bodies and feet."""
    width, height = camera.size
    fill = (np.ptp(camera.project(animals[0][::5])[0], axis=0) / camera.size).max()
    shrink = max(1, round(max(camera.size) // 128 * min(2 * fill, 1)))  # a small animal needs finer cells
    points = np.concatenate(animals)

    def footprint(positions: Array, blur: float) -> Array:
        pixels = camera.project(positions * (1, 0, 1))[0] / shrink
        inside = ((pixels >= 0) & (pixels < (width // shrink, height // shrink))).all(axis=1)
        canvas = np.zeros((height // shrink, width // shrink), np.float32)
        canvas[*pixels[inside, ::-1].astype(int).T] = 1
        return cv2.GaussianBlur(cv2.morphologyEx(canvas, cv2.MORPH_CLOSE, np.ones((3, 3))), (0, 0), blur)

    cast = points - points[:, 1:2] * light.toward_sun / max(light.toward_sun[1], 0.15)
    darkness = 1 - (light.sky.mean() / (light.sky.mean() + light.sun.mean() * light.toward_sun[1])) ** (1 / 2.2)
    touching = points[points[:, 1] < 0.03 * points[:, 1].max()]
    shadow = (1 - darkness * footprint(cast, 0.7)) * (1 - 0.3 * footprint(points[::2], 3.5))
    return cv2.resize(shadow * (1 - 0.5 * footprint(touching, 1.0)), camera.size)
