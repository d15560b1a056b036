"""Generated backgrounds: ground in the camera's perspective, sky, and far hills, woods and walls."""

from dataclasses import dataclass

import cv2
import numpy as np

from spac.core.animal import BODY_PLANS
from spac.core.arrays import Array
from spac.rendering.camera import Camera

Rgb = tuple[int, int, int]


@dataclass(frozen=True)
class Habitat:
    ground: tuple[Rgb, Rgb]
    plants: Rgb
    grass: float  # the chance of standing grass
    woods: float  # the chance of trees close behind
    built: float  # the chance of walls, and of fences
    odds: tuple[float, float, float]  # for each of BODY_PLANS
    indoors: bool = False


HABITATS = {
    "savanna": Habitat(((196, 170, 118), (150, 128, 84)), (92, 104, 56), 0.8, 0.4, 0.05, (3, 2, 1.5)),
    "meadow": Habitat(((112, 146, 60), (84, 112, 48)), (58, 88, 42), 0.8, 0.45, 0.3, (3, 2.5, 1.5)),
    "forest": Habitat(((92, 78, 52), (66, 90, 44)), (52, 84, 40), 0.5, 1.0, 0.03, (1.5, 1.5, 3)),
    "desert": Habitat(((200, 164, 122), (166, 112, 74)), (116, 116, 76), 0.2, 0.2, 0.05, (1.2, 0.7, 0.6)),
    "farmyard": Habitat(((160, 146, 126), (116, 104, 90)), (70, 98, 52), 0.1, 0.4, 0.85, (1.6, 1.6, 1)),
    "snowfield": Habitat(((232, 235, 240), (196, 204, 216)), (62, 70, 62), 0.1, 0.5, 0.15, (0.4, 0.4, 0.3)),
    "canopy": Habitat(((70, 104, 44), (34, 54, 28)), (74, 116, 48), 0, 1.0, 0, (0, 0, 4)),
    "indoors": Habitat(((168, 132, 96), (132, 100, 72)), (70, 98, 52), 0, 0, 0, (0, 6, 0.4), indoors=True),
}


def draw_habitat(plan: str, rng: np.random.Generator) -> str:
    odds = np.array([habitat.odds[BODY_PLANS.index(plan)] for habitat in HABITATS.values()])
    return list(HABITATS)[rng.choice(len(odds), p=odds / odds.sum())]


def clouds(size: tuple[int, int], rng: np.random.Generator, *, coarsest: int = 4, roughness: float = 0.6) -> Array:
    """(H, W) fractal noise of deviation about 1."""
    noise: Array = rng.standard_normal((coarsest, coarsest), np.float32)
    cells, strength = coarsest, 1.0
    while cells * 3 < max(size) and cells < 128:
        cells, strength = cells * 2, strength * roughness
        detail = strength * rng.standard_normal((cells, cells), np.float32)
        noise = cv2.resize(noise, (cells, cells), interpolation=cv2.INTER_CUBIC) + detail
    return cv2.resize(noise / noise.std(), size)


def tinted(color: Rgb | Array, rng: np.random.Generator, spread: float = 0.15) -> Array:
    return np.clip(np.array(color) * np.exp(rng.normal(0, spread) + rng.normal(0, spread / 5, 3)), 0, 255)


def gradient(values: Array, low: Array, high: Array) -> Array:
    """uint8 RGB that runs from one colour to another as `values` runs from 0 to 1."""
    table = np.linspace(low, high, 256).clip(0, 255).astype(np.uint8)[:, None]
    return cv2.applyColorMap((values.clip(0, 1) * 255).astype(np.uint8), table)


def paint_landscape(
    camera: Camera, habitat: Habitat, scale: float, rng: np.random.Generator, *, back: float = 0
) -> Array:
    """(H, W, 3) uint8. Details keep pace with `scale`, the animal's size in metres. The ground runs past z = `back`."""
    width, height = camera.size
    if habitat.indoors:
        return _room(camera, habitat, scale, back, rng)
    if habitat is HABITATS["canopy"]:
        return _foliage(camera.size, habitat, rng)
    first, second = (tinted(color, rng) for color in habitat.ground)
    image = _ground(camera, gradient(0.5 + 0.3 * clouds((256, 256), rng, roughness=0.8), first, second), scale, rng)
    # The ground ends some way behind the animal, and whatever stands there rises from that line.
    edge = np.array([0, 0, back - scale * np.exp(rng.uniform(0.7, 4.5))])
    line = int(np.clip(camera.project(edge)[0][1] + 0.03 * height, 0, height))
    if line < 2:
        return image
    rows, size = np.arange(line, dtype=np.float32)[:, None], (width, line)
    blue, haze = (
        tinted(((105, 150, 215), (170, 190, 220), (200, 202, 206))[rng.integers(3)], rng),
        tinted((228, 230, 232), rng, 0.07),
    )
    far = gradient(rows / height + rng.uniform(0, 0.3) * clouds(size, rng) + 0.1, blue, haze)

    def layer(picture: Array, tallness: float, raggedness: float) -> None:
        top = line - height * tallness * (1 + raggedness * clouds(size, rng, roughness=0.4 + raggedness / 2))
        cv2.copyTo(picture, (rows > top).astype(np.uint8), far)

    plants = tinted(habitat.plants, rng, 0.25)
    if rng.random() < 0.5:
        hill = 0.55 * plants + 0.45 * blue
        layer(gradient(0.5 + 0.25 * clouds(size, rng), 0.85 * hill, 1.1 * hill), rng.uniform(0.03, 0.3), 0.2)
    tallness = rng.uniform(0.15, 0.9) if rng.random() < habitat.woods else rng.uniform(0, 0.07)
    layer(gradient(0.45 + 0.28 * clouds(size, rng, roughness=0.95), 0.2 * plants, 1.7 * plants), tallness, 0.45)
    if rng.random() < habitat.built * 0.7:
        _wall(far, rng)
    image[:line] = far
    return image


def dyed(rng: np.random.Generator) -> Array:
    """The colour of some cloth or paint: of any lightness, and more often dull than bright."""
    return np.clip(rng.uniform(25, 225) * np.exp(rng.normal(0, 0.5 * rng.random(), 3)), 0, 255)


def _foliage(size: tuple[int, int], habitat: Habitat, rng: np.random.Generator) -> Array:
    """Leaves all round, with the sky in their gaps."""
    plants = tinted(habitat.plants, rng, 0.35)
    image = gradient(0.45 + 0.28 * clouds(size, rng, roughness=rng.uniform(0.4, 0.95)), 0.15 * plants, 1.9 * plants)
    image[clouds(size, rng, roughness=0.85) > rng.uniform(0.3, 3)] = tinted((205, 220, 235), rng, 0.1)
    return image


def floor_texture(habitat: Habitat, rng: np.random.Generator) -> Array:
    """Boards, tiles, a rug or bedding."""
    first = tinted(habitat.ground[0], rng, 0.35) if rng.random() < 0.35 else dyed(rng)
    second = dyed(rng) if rng.random() < 0.3 else first * rng.uniform(0.5, 0.9)
    floor = gradient(
        0.5 + rng.uniform(0.1, 0.8) * clouds((256, 256), rng, roughness=rng.uniform(0.6, 1.3)), first, second
    )
    for seams in (floor, floor.swapaxes(0, 1))[: rng.integers(3)]:
        seams[:: rng.integers(6, 24)] //= 2
    return floor


def _room(camera: Camera, habitat: Habitat, scale: float, back: float, rng: np.random.Generator) -> Array:
    """A floor, and a wall with things against it."""
    image, (width, height) = _ground(camera, floor_texture(habitat, rng), 0.6 * scale, rng), camera.size
    line = int(np.clip(camera.project(np.array([0, 0, back - scale * rng.uniform(0.5, 2.5)]))[0][1], 0, height))
    if line >= 2:
        paint = dyed(rng)
        wall = gradient(0.5 + 0.25 * clouds((width, line), rng, roughness=0.3), 0.7 * paint, 1.1 * paint)
        for _ in range(rng.integers(7)):
            corners = (rng.uniform(-0.2, 1.3, (2, 2)) * (width, line)).astype(int).tolist()
            cv2.rectangle(wall, corners[0], corners[1], dyed(rng).tolist(), cv2.FILLED)
        image[:line] = wall
    return image


def _ground(camera: Camera, texture: Array, scale: float, rng: np.random.Generator) -> Array:
    metres = scale * rng.uniform(0.015, 0.05)
    to_pixels = camera.ground_to_pixels @ np.diag([metres, metres, 1])
    to_texture = np.linalg.inv(to_pixels)
    x, y = np.arange(camera.size[0], dtype=np.float32), np.arange(camera.size[1], dtype=np.float32)[:, None]
    u, v, w = (a * x + (b * y + c) for a, b, c in to_texture.tolist())
    w = np.maximum(w, 1 / (camera.distance * 60))
    # The texture repeats with its mirror images. Wrapping here is far quicker than OpenCV's border.
    period = 2 * len(texture)
    tile = cv2.copyMakeBorder(texture, 0, len(texture) + 2, 0, len(texture) + 2, cv2.BORDER_REFLECT)
    u, v = ((along / w).clip(-2e3, 2e3) for along in (u, v))
    image = cv2.remap(tile, u - period * np.floor(u / period), v - period * np.floor(v / period), cv2.INTER_LINEAR)
    grain = rng.standard_normal(
        (camera.size[1] // rng.integers(2, 4), camera.size[0] // rng.integers(2, 6)), np.float32
    )
    return multiplied(image, 1 + rng.uniform(0.02, 0.14) * cv2.resize(grain, camera.size))


def multiplied(image: Array, factor: Array) -> Array:
    """A uint8 RGB picture times an (H, W) float32 factor."""
    return cv2.multiply(image, cv2.merge([factor] * 3), dtype=cv2.CV_8U)


def _wall(image: Array, rng: np.random.Generator) -> None:
    height, width = image.shape[:2]
    left, right = sorted(rng.uniform(-0.7, 1.7, 2) * width)
    top, step = int(height * rng.uniform(-0.3, 0.8)), max(3, int(width * rng.uniform(0.02, 0.1)))
    color = tinted(((150, 80, 60), (200, 196, 186), (110, 90, 70), (120, 124, 130))[rng.integers(4)], rng, 0.25)
    upright = rng.random() < 0.5
    for start in range(int(left), int(right), step) if upright else range(top, height, step):
        first, last = (
            ((start, top), (start + step, height)) if upright else ((int(left), start), (int(right), start + step))
        )
        cv2.rectangle(image, first, last, tinted(color, rng, 0.07).tolist(), cv2.FILLED)
        cv2.rectangle(image, first, last, (0.6 * color).tolist(), 1)
