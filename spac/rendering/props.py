"""Grass, bushes, trees, rocks and fences, painted with their depth so that they can hide an animal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from spac.core.arrays import Array
from spac.rendering.camera import Camera
from spac.rendering.landscape import Habitat, dyed, tinted

BARK, STONE = (88, 72, 56), (135, 128, 118)
_COVER_TRIES, _COVER_CELLS = 60, 30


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
    span = _half_width(camera)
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
        props += _grass(camera, subject, habitat, rng)
    if rng.random() < (0.6 if in_front else 0.04 + 0.12 * habitat.built):
        props += _fence(near + tall * rng.uniform(0.05, 0.4), span, tall, rng)
    if rng.random() < (0.6 if in_front else 0.14):
        place = np.array([rng.uniform(-0.6, 0.6) * span, 0, near + tall * rng.uniform(0.1, 0.5)])
        props += (_bush, _tree, _rock)[rng.choice(3, p=(0.55, 0.2, 0.25))](place, 0.55 * tall, habitat, rng)
    return props


def cover_props(
    camera: Camera, habitat: Habitat, subject: Array, share: float, rng: np.random.Generator
) -> list[Strokes]:
    """Props that hide about `share` of the (V, 3) `subject`. Each is kept if it brings that share nearer."""
    pixels, depths = camera.project(subject)
    inside = np.flatnonzero(((pixels >= 0) & (pixels < camera.size)).all(axis=1))
    # One point stands for each cell of the silhouette, since vertices crowd in faces and manes.
    cells = pixels[inside] // (np.ptp(pixels, axis=0).max() / _COVER_CELLS)
    probes = inside[np.unique(cells, axis=0, return_index=True)[1]]
    (column, row), depths = pixels[probes].astype(int).T, depths[probes]
    scratch, hidden = np.zeros((*camera.size[::-1], 3), np.uint8), np.zeros(len(depths), bool)
    props: list[Strokes] = []
    for attempt in range(_COVER_TRIES):
        if hidden.sum() >= (share - 0.02) * len(hidden):
            break
        if attempt == 0 and not camera.sees_only_ground and rng.random() < habitat.grass:
            prop = list(_grass(camera, subject, habitat, rng))
        else:
            prop = list(_screen(camera, habitat, subject, rng.choice(subject[probes[~hidden]]), rng))
        with_it = hidden | (paint_props(scratch, prop, camera, np.ones(3))[row, column] < depths)
        if abs(with_it.mean() - share) < abs(hidden.mean() - share):
            props, hidden = props + prop, with_it
    return props


def _screen(
    camera: Camera, habitat: Habitat, subject: Array, target: Array, rng: np.random.Generator
) -> Iterator[Strokes]:
    """Something between the camera and `target`: on the ground if it could reach so high, or else a bough or a rail."""
    size, ray = np.ptp(subject, axis=0).max(), camera.position - target
    crossing = target + ray * (subject[:, 2].max() + size * rng.uniform(0.03, 0.15) - target[2]) / max(ray[2], 1e-6)
    if crossing[1] < 0.8 * size:
        place, tall = crossing * (1, 0, 1), max(crossing[1], 0.15 * size)
        if habitat.indoors:
            yield from _furniture(place, tall, rng)
        elif rng.random() < habitat.grass:
            yield from _tussock(place, 1.3 * tall, habitat, rng)
        else:
            yield from _bush(place, 1.8 * tall, habitat, rng)
        return
    ahead = camera.to_camera(target)[2]
    centre = target + ray * (ahead - camera.to_camera(subject)[:, 2].min() + 0.05 * size) / ahead
    angle, facing = rng.uniform(0, 2 * np.pi), camera.world_to_camera[:3, :3]
    reach = np.array([np.cos(angle), np.sin(angle), 0]) * max(camera.size) / camera.focal * ahead
    if habitat.indoors:
        flat = [Strokes(np.array([[-1.5 * reach, 1.5 * reach]]), size * rng.uniform(0.02, 0.08), dyed(rng))]
    else:
        flat = [Strokes(np.array([[0 * reach, 1.5 * reach]]), size * rng.uniform(0.005, 0.02), tinted(BARK, rng))]
        flat += _leaves(np.zeros(3), size * rng.uniform(0.1, 0.3), tinted(habitat.plants, rng, 0.25), rng)
    for strokes in flat:
        yield replace(strokes, lines=centre + strokes.lines * (1, 1, -1) @ facing)


def _tussock(place: Array, tall: float, habitat: Habitat, rng: np.random.Generator) -> Iterator[Strokes]:
    color = tinted(habitat.ground[0], rng)
    for shade in (0.62, 0.95, 1.2):
        roots = place + rng.normal(0, 0.2 * tall, (25, 1, 3)) * (1, 0, 0)
        yield Strokes(_blades(roots, tall, 0, rng), 0.008 * tall, color * shade)


def perch(grip: Array, scale: float, upright: bool, rng: np.random.Generator) -> Strokes:
    """The trunk that a climber holds, or the branch that it hangs from."""
    direction = np.array([0, 1, 0] if upright else [1, 0, 0]) + rng.normal(0, 0.05, 3) * (1, 1, 0)
    ends = grip + np.array([[-6], [6]]) * scale * direction
    return Strokes(ends[None], scale * rng.uniform(0.04, 0.09), tinted(BARK, rng))


def bough(seat: Array, scale: float, rng: np.random.Generator) -> Strokes:
    """The branch under an animal that sits or crouches at `seat`."""
    girth = scale * rng.uniform(0.05, 0.2)
    ends = seat - (0, 0.5 * girth, 0) + np.array([[-4], [4]]) * scale * np.array([1, rng.normal(0, 0.1), 0])
    return Strokes(ends[None], girth, tinted(BARK, rng, 0.4))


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


def _half_width(camera: Camera) -> float:
    """Metres to either side of the animal over which props must be spread to fill the frame."""
    return max(camera.size) / camera.focal * camera.distance * 0.7


def _grass(camera: Camera, subject: Array, habitat: Habitat, rng: np.random.Generator) -> Iterator[Strokes]:
    tall, span = subject[:, 1].max(), _half_width(camera)
    rows = (subject[:, 2].min() - 2 * tall, subject[:, 2].max() + 1.5 * tall)
    length = tall * (rng.uniform(0.015, 0.06) if rng.random() < 0.72 else rng.uniform(0.08, 0.28))
    color, count = tinted(habitat.ground[0], rng), int(rng.uniform(25, 130))
    step, wind = (rows[1] - rows[0]) / 14, rng.normal(0, 0.15)
    for row in np.arange(*rows, step):
        for shade in (0.62, 0.95, 1.2):
            roots = rng.uniform((-span, 0, row), (span, 0, row + step), (count, 1, 3))
            yield Strokes(_blades(roots, length, wind, rng), 0.004 * tall, tinted(color * shade, rng, 0.06))


def _blades(roots: Array, length: float, wind: float, rng: np.random.Generator) -> Array:
    lean, run = rng.normal((wind, 0, 0), (0.3, 0, 0.2), roots.shape), np.array([[0], [0.6], [1]])
    return roots + length * rng.uniform(0.3, 1.2, (len(roots), 1, 1)) * (run * (0, 1, 0) + run**2 * lean)


def _leaves(centre: Array, radius: float, color: Array, rng: np.random.Generator) -> Iterator[Strokes]:
    clumps, leaf = rng.normal(0, 0.42 * radius, (7, 3)) * (1.2, 0.8, 0), radius * rng.uniform(0.025, 0.06)
    for layer, shade in enumerate((0.5, 0.9, 1.4)):
        spots = centre + clumps[rng.integers(7, size=110)] + rng.normal(0, 0.2 * radius, (110, 3)) * (1, 1, 0)
        spots += np.array([0, 0.06, 0.01]) * radius * layer
        yield Strokes(spots[:, None] + rng.normal(0, leaf, (110, 2, 3)) * (1, 1, 0), leaf, color * shade)


def _branches(root: Array, length: float, count: int, thickness: float, rng: np.random.Generator) -> Strokes:
    steps = rng.normal((0, 1, 0), (0.5, 0.2, 0), (count, 1, 3)) + rng.normal(0, (0.3, 0.2, 0), (count, 4, 3))
    return Strokes(root + (np.cumsum(steps, axis=1) - steps[:, :1]) * length / 3, thickness, tinted(BARK, rng, 0.3))


def _bush(place: Array, tall: float, habitat: Habitat, rng: np.random.Generator) -> Iterator[Strokes]:
    radius = tall * rng.uniform(0.25, 0.6)
    yield _branches(place, 1.5 * radius, 14, 0.008 * tall, rng)
    if rng.random() < 0.8:
        yield from _leaves(place + np.array([0, 0.7 * radius, 0]), radius, tinted(habitat.plants, rng, 0.25), rng)


def _tree(place: Array, tall: float, habitat: Habitat, rng: np.random.Generator) -> Iterator[Strokes]:
    fork, girth = place + tall * np.array([rng.normal(0, 0.12), rng.uniform(1, 2.2), 0]), tall * rng.uniform(0.03, 0.16)
    bark = tinted(BARK, rng, 0.35)
    yield Strokes(np.array([[place, fork]]), girth, bark * 0.7)
    yield Strokes(np.array([[place, fork]]) + np.array([0.2, 0, 0.01]) * girth, 0.5 * girth, bark * 1.15)
    yield _branches(fork, tall, 5, 0.4 * girth, rng)
    yield from _leaves(fork + np.array([0, 0.7 * tall, 0]), tall, tinted(habitat.plants, rng, 0.25), rng)


def _rock(place: Array, tall: float, habitat: Habitat, rng: np.random.Generator) -> Iterator[Strokes]:
    radius, color = tall * rng.uniform(0.06, 0.25), tinted(np.add(STONE, habitat.ground[1]) / 2, rng, 0.25)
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
