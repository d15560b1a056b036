"""Grass, bushes, trees, rocks and fences, painted with their depth so that they can hide an animal."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from spac.core.arrays import Array
from spac.rendering.camera import Camera
from spac.rendering.landscape import Habitat, dyed, tinted

_BARK, _STONE = (88, 72, 56), (135, 128, 118)


@dataclass(frozen=True, eq=False)
class Strokes:
    """Lines of one colour and thickness that stand about equally far from the camera."""

    lines: Array  # (N, P, 3) in the world
    thickness: float  # metres
    color: Array


def paint_props(image: Array, props: list[Strokes], camera: Camera, light: Array) -> Array:
    """Paint onto `image`, farthest first. Gives the props' (H, W) depth, infinite where there is none."""
    depth = np.full(image.shape[:2], np.inf, np.float32)
    projected = [(*camera.project(strokes.lines), strokes) for strokes in props]
    for pixels, depths, strokes in sorted(projected, key=lambda entry: -entry[1].mean()):
        distance = float(depths.mean())
        if depths.min() < 0.15 * camera.distance:
            continue
        lines = list(pixels.clip(-2e4, 2e4).astype(np.int32))
        thickness = int(np.clip(strokes.thickness * camera.focal / distance, 1, max(camera.size) / 3))
        cv2.polylines(image, lines, False, (strokes.color * light).tolist(), thickness)
        cv2.polylines(depth, lines, False, distance, thickness)
    return depth


def scatter_props(
    camera: Camera, habitat: Habitat, subject: Array, rng: np.random.Generator, *, in_front: bool | None
) -> list[Strokes]:
    """Props round the (V, 3) `subject`. `in_front` forces or forbids those that can hide it."""
    tall, near, far = subject[:, 1].max(), subject[:, 2].max(), subject[:, 2].min()
    span = max(camera.size) / camera.focal * camera.distance * 0.7
    props: list[Strokes] = []
    if habitat.indoors:
        for _ in range(rng.poisson(2.5)):
            props += _furniture(np.array([rng.uniform(-span, span), 0, far - tall * rng.uniform(0.2, 1.5)]), tall, rng)
        if in_front or (in_front is None and rng.random() < 0.25):
            props += _furniture(np.array([rng.uniform(-0.7, 0.7) * span, 0, near + 0.1 * tall]), 0.45 * tall, rng)
        return props
    for _ in range(rng.poisson(1 + 4 * habitat.woods)):
        place = np.array([rng.uniform(-span, span), 0, far - tall * rng.uniform(0.5, 5)])
        props += (_bush, _tree, _rock)[rng.choice(3, p=(0.45, 0.35, 0.2))](place, tall, habitat, rng)
    if rng.random() < habitat.built:
        props += _fence(far - tall * rng.uniform(0.3, 3), span * 2, tall, rng)
    if in_front is False:
        return props
    if rng.random() < habitat.grass or in_front:
        props += _grass((far - 2 * tall, near + 1.5 * tall), span, tall, habitat, rng)
    if rng.random() < (0.6 if in_front else 0.04 + 0.12 * habitat.built):
        props += _fence(near + tall * rng.uniform(0.05, 0.4), span, tall, rng)
    if rng.random() < (0.6 if in_front else 0.14):
        place = np.array([rng.uniform(-0.6, 0.6) * span, 0, near + tall * rng.uniform(0.1, 0.5)])
        props += (_bush, _tree, _rock)[rng.choice(3, p=(0.55, 0.2, 0.25))](place, 0.55 * tall, habitat, rng)
    return props


def perch(grip: Array, scale: float, upright: bool, rng: np.random.Generator) -> Strokes:
    """The trunk that a climber holds, or the branch that it hangs from."""
    direction = np.array([0, 1, 0] if upright else [1, 0, 0]) + rng.normal(0, 0.05, 3) * (1, 1, 0)
    ends = grip + np.array([[-6], [6]]) * scale * direction
    return Strokes(ends[None], scale * rng.uniform(0.04, 0.09), tinted(_BARK, rng))


def bough(seat: Array, scale: float, rng: np.random.Generator) -> Strokes:
    """The branch under an animal that sits or crouches at `seat`."""
    girth = scale * rng.uniform(0.05, 0.2)
    ends = seat - (0, 0.5 * girth, 0) + np.array([[-4], [4]]) * scale * np.array([1, rng.normal(0, 0.1), 0])
    return Strokes(ends[None], girth, tinted(_BARK, rng, 0.4))


def _furniture(place: Array, tall: float, rng: np.random.Generator) -> Iterator[Strokes]:
    """A cushion, or the legs and rail of a chair."""
    color, half = dyed(rng), np.array([tall * rng.uniform(0.3, 1), 0, 0])
    if rng.random() < 0.6:
        girth = tall * rng.uniform(0.3, 0.9)
        for layer, shade in enumerate((0.65, 0.85, 1)):
            middle = place + girth * np.array([0, 0.3 + 0.07 * layer, 0.01 * layer])
            yield Strokes(np.array([[middle - half, middle + half]]), girth * (1 - 0.2 * layer), color * shade)
    else:
        top = np.array([0, tall * rng.uniform(1, 3), 0])
        frame = [place - half, place - half + top, place + half + top, place + half]
        yield Strokes(np.array([frame]), tall * rng.uniform(0.05, 0.15), color)


def _grass(
    rows: tuple[float, float], span: float, tall: float, habitat: Habitat, rng: np.random.Generator
) -> Iterator[Strokes]:
    length = tall * (rng.uniform(0.015, 0.06) if rng.random() < 0.72 else rng.uniform(0.08, 0.28))
    color, count = tinted(habitat.ground[0], rng), int(rng.uniform(25, 130))
    step, wind = (rows[1] - rows[0]) / 14, rng.normal(0, 0.15)
    for row in np.arange(*rows, step):
        for shade in (0.62, 0.95, 1.2):
            roots = rng.uniform((-span, 0, row), (span, 0, row + step), (count, 1, 3))
            lean = rng.normal((wind, 0, 0), (0.3, 0, 0.2), (count, 1, 3))
            run = np.array([[0], [0.6], [1]])
            blades = roots + length * rng.uniform(0.3, 1.2, (count, 1, 1)) * (run * (0, 1, 0) + run**2 * lean)
            yield Strokes(blades, 0.004 * tall, tinted(color * shade, rng, 0.06))


def _leaves(centre: Array, radius: float, color: Array, rng: np.random.Generator) -> Iterator[Strokes]:
    clumps, leaf = rng.normal(0, 0.42 * radius, (7, 3)) * (1.2, 0.8, 0), radius * rng.uniform(0.025, 0.06)
    for layer, shade in enumerate((0.5, 0.9, 1.4)):
        spots = centre + clumps[rng.integers(7, size=110)] + rng.normal(0, 0.2 * radius, (110, 3)) * (1, 1, 0)
        spots += np.array([0, 0.06, 0.01]) * radius * layer
        yield Strokes(spots[:, None] + rng.normal(0, leaf, (110, 2, 3)) * (1, 1, 0), leaf, color * shade)


def _branches(root: Array, length: float, count: int, thickness: float, rng: np.random.Generator) -> Strokes:
    steps = rng.normal((0, 1, 0), (0.5, 0.2, 0), (count, 1, 3)) + rng.normal(0, (0.3, 0.2, 0), (count, 4, 3))
    return Strokes(root + (np.cumsum(steps, axis=1) - steps[:, :1]) * length / 3, thickness, tinted(_BARK, rng, 0.3))


def _bush(place: Array, tall: float, habitat: Habitat, rng: np.random.Generator) -> Iterator[Strokes]:
    radius = tall * rng.uniform(0.25, 0.6)
    yield _branches(place, 1.5 * radius, 14, 0.008 * tall, rng)
    if rng.random() < 0.8:
        yield from _leaves(place + np.array([0, 0.7 * radius, 0]), radius, tinted(habitat.plants, rng, 0.25), rng)


def _tree(place: Array, tall: float, habitat: Habitat, rng: np.random.Generator) -> Iterator[Strokes]:
    fork, girth = place + tall * np.array([rng.normal(0, 0.12), rng.uniform(1, 2.2), 0]), tall * rng.uniform(0.03, 0.16)
    bark = tinted(_BARK, rng, 0.35)
    yield Strokes(np.array([[place, fork]]), girth, bark * 0.7)
    yield Strokes(np.array([[place, fork]]) + np.array([0.2, 0, 0.01]) * girth, 0.5 * girth, bark * 1.15)
    yield _branches(fork, tall, 5, 0.4 * girth, rng)
    yield from _leaves(fork + np.array([0, 0.7 * tall, 0]), tall, tinted(habitat.plants, rng, 0.25), rng)


def _rock(place: Array, tall: float, habitat: Habitat, rng: np.random.Generator) -> Iterator[Strokes]:
    radius, color = tall * rng.uniform(0.06, 0.25), tinted(np.add(_STONE, habitat.ground[1]) / 2, rng, 0.25)
    for layer, shade in enumerate((0.55, 0.8, 1.05)):
        lumps = rng.normal((0, 0.3 + 0.15 * layer, 0.01 * layer), (0.6, 0.15, 0), (3, 2, 3))
        yield Strokes(place + radius * lumps, radius * (1 - 0.27 * layer), color * shade)


def _fence(row: float, span: float, tall: float, rng: np.random.Generator) -> Iterator[Strokes]:
    color = tinted(((232, 230, 224), (122, 98, 72), (120, 124, 128))[rng.integers(3)], rng)
    top, wire = tall * rng.uniform(0.45, 0.9), rng.random() < 0.35
    posts = np.arange(-span, span, tall * rng.uniform(0.7, 1.6)) + tall * rng.random()
    yield Strokes(
        np.array([[(x, 0, row), (x, top * 1.06, row)] for x in (*posts, -2 * span)]),
        tall * rng.uniform(0.02, 0.05),
        color * 0.85,
    )
    rails = np.linspace(top, 0, rng.integers(5, 9) if wire else rng.integers(2, 5), endpoint=False)
    thickness = tall * (0.003 if wire else rng.uniform(0.015, 0.05))
    yield Strokes(np.array([[(-span, y, row), (span, y, row)] for y in rails]), thickness, color)
