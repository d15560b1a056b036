"""The background of a view from above: a plan of the ground and what lies on it, in the camera's perspective."""

import cv2
import numpy as np

from spac.core.arrays import Array
from spac.rendering.camera import Camera
from spac.rendering.landscape import Habitat, clouds, floor_texture, gradient, multiplied, tinted
from spac.rendering.props import BARK, STONE

_EARTH, _STRAW = (146, 118, 88), (200, 176, 112)
_MOST_THINGS = 120


def paint_ground(
    camera: Camera, habitat: Habitat, scale: float, animals: Array, toward_sun: Array, rng: np.random.Generator
) -> Array:
    """(H, W, 3) uint8, for a camera that `sees_only_ground`. Bushes keep clear of the (V, 3) `animals`."""
    seen = camera.ground_corners()
    corner, metres = seen.min(axis=0), np.ptp(seen, axis=0).max()
    side = round(1.3 * max(camera.size))
    body = side * scale / metres  # the animal's size in the plan's pixels
    if habitat.indoors:
        plan = _floor(side, body, habitat, rng)
    else:
        plan = _open_ground(side, body, habitat, rng)
        shadow = -toward_sun[::2] / max(toward_sun[1], 0.4)
        _scatter(plan, body, habitat, (animals[:, ::2] - corner) * side / metres, shadow, rng)
    to_ground = np.array([[metres / side, 0, corner[0]], [0, metres / side, corner[1]], [0, 0, 1]])
    return cv2.warpPerspective(plan, camera.ground_to_pixels @ to_ground, camera.size, borderMode=cv2.BORDER_REFLECT)


def _patches(side: int, across: float, rng: np.random.Generator, roughness: float) -> Array:
    """Noise whose largest features are `across` pixels."""
    return clouds((side, side), rng, coarsest=int(np.clip(side / across, 2, side / 2)), roughness=roughness)


def _floor(side: int, body: float, habitat: Habitat, rng: np.random.Generator) -> Array:
    """A room's or a pen's floor, which may be strewn with bedding."""
    turn = cv2.getRotationMatrix2D((0, 0), rng.choice((0, rng.uniform(0, 90))), body * rng.uniform(0.01, 0.03))
    plan = cv2.warpAffine(floor_texture(habitat, rng), turn, (side, side), borderMode=cv2.BORDER_REFLECT)
    if rng.random() < 0.4:
        _strew(plan, _patches(side, 2 * body, rng, 0.6), 0.07 * body, tinted(_STRAW, rng), rng)
    return multiplied(plan, 1 + rng.uniform(0.01, 0.05) * _patches(side, 3, rng, 1))


def _open_ground(side: int, body: float, habitat: Habitat, rng: np.random.Generator) -> Array:
    """Patches of growth and of bare earth, worn paths, and blades or litter."""
    first, second = (tinted(color, rng) for color in habitat.ground)
    growth = _patches(side, 3 * body, rng, 0.75)
    plan = gradient(0.5 + 0.3 * growth, first, second)
    bare = (-growth - rng.uniform(0.3, 2) + 0.4 * _patches(side, 0.1 * body, rng, 1)).clip(0, 0.8)
    for _ in range(rng.poisson(0.6)):
        path, steps = np.zeros_like(bare), rng.normal(0, 0.25, 40).cumsum() + rng.uniform(0, 7)
        line = np.column_stack([np.cos(steps), np.sin(steps)]).cumsum(axis=0) * side / 20
        line += rng.uniform(0, side, 2) - line[20]
        cv2.polylines(path, [line.astype(np.int32)], False, 0.6, int(np.clip(0.2 * body, 1, side / 4)))
        bare = np.maximum(bare, cv2.blur(path, (int(np.clip(0.15 * body, 1, side)),) * 2))
    earth = np.full_like(plan, tinted(np.add(_EARTH, first) / 2, rng))
    plan = cv2.blendLinear(earth, plan, bare, 1 - bare)
    if rng.random() < habitat.grass + habitat.built:
        color = tinted(_STRAW if habitat.built > 0.5 else first, rng, 0.08)
        _strew(plan, growth - 3 * bare, body * rng.uniform(0.015, 0.05), color, rng)
    lumps = rng.uniform(0.02, 0.07) * _patches(side, 0.12 * body, rng, 0.9)
    return multiplied(plan, 1 + lumps + rng.uniform(0.02, 0.08) * _patches(side, 2, rng, 1))


def _strew(plan: Array, density: Array, length: float, color: Array, rng: np.random.Generator) -> None:
    """Blades of grass or straw, most where `density` is high."""
    side = len(plan)
    for shade in (0.6, 0.85, 1.15):
        roots = rng.uniform(0, side, (int(min(side**2 / (6 * length + 20), 12_000)), 2))
        roots = roots[density[*roots.astype(int).T[::-1]] > rng.normal(-0.3, 0.8, len(roots))]
        _dashes(plan, roots, length, 1 + int(length / 14), color * shade, rng)


def _dashes(plan: Array, starts: Array, length: float, width: float, color: Array, rng: np.random.Generator) -> None:
    lines = np.stack([starts, starts + rng.normal(0, 0.7 * length, starts.shape)], axis=1)
    cv2.polylines(plan, list(lines.astype(np.int32)), False, color.tolist(), int(np.clip(width, 1, len(plan))))


def _scatter(plan: Array, body: float, habitat: Habitat, taken: Array, shadow: Array, rng: np.random.Generator) -> None:
    """Stones, fallen branches, shrubs and crowns, with their shadows. `shadow` is the offset for a unit of height."""
    side, shade, things = len(plan), np.zeros(plan.shape[:2], np.float32), []
    count = rng.poisson(
        min((side / body + 2) ** 2 * (0.15 + 0.5 * habitat.woods) * rng.uniform(0.3, 1.3), _MOST_THINGS)
    )
    for place in rng.uniform(-0.1, 1.1, (count, 2)) * side:
        kind = rng.choice(("stone", "branch", "shrub"), p=(0.35, 0.1, 0.55))
        radius = body * np.exp(rng.normal(-3 if kind == "stone" else -1.5, 0.6))
        if np.linalg.norm(taken - place, axis=1).min() < 1.3 * radius:
            continue
        if kind == "shrub":
            clumps = rng.normal(0, 0.4 * radius, (9, 2))
            spots = place + clumps[rng.integers(9, size=260)] + rng.normal(0, 0.17 * radius, (260, 2))
            length, width, color = 0.07 * radius, 0.07 * radius, tinted(habitat.plants, rng, 0.25)
        elif kind == "stone":
            spots = place + rng.normal(0, 0.3 * radius, (4, 2))
            length, width, color = 0.4 * radius, radius, tinted(np.add(STONE, habitat.ground[1]) / 2, rng, 0.2)
        else:
            spots = place + rng.normal(0, 0.04 * radius, (3, 2))
            length, width, color = radius, 0.06 * radius, tinted(BARK, rng, 0.3)
        _dashes(shade, spots + shadow * radius * 0.6 * (kind != "branch"), length, 1.3 * width, np.ones(1), rng)
        things.append((spots, length, width, color, radius))
    plan[:] = multiplied(plan, 1 - 0.4 * cv2.GaussianBlur(shade, (0, 0), 0.6 + min(body, side) / 80))
    for spots, length, width, color, radius in things:
        for layer, light in enumerate((0.6, 0.95, 1.3)):  # each layer is smaller, and nearer the sun
            lit = spots[:: layer + 1] - 0.06 * layer * radius * shadow
            _dashes(plan, lit, length, width * (1 - 0.2 * layer), color * light, rng)
