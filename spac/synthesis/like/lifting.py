"""Where on the body each of a user's keypoints sits: the consensus of a model's guesses on many renders."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from spac.animals.places import Placer
from spac.animals.rigs.landmarks import Anchor
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.keypoints import Keypoints
from spac.core.meshes import MIRROR, distances
from spac.core.places import BODY_SIDES, PARTS, Place, mirrored_name
from spac.core.pose import JOINTS
from spac.core.skeleton import Skeleton
from spac.synthesis.like.probes import Probe, landmarks

# Distances in a picture are shares of the box's longer side.
_NOISE, _NEAR = 0.03, 0.07
_STIFFNESS = 0.1  # holds a shift near zero along any direction that the views leave open
_NAMESAKE = 0.8  # multiplies the cost of the built-in keypoint of the same name
_LEAST_SCORE = 0.2


class Lifted(NamedTuple):
    place: Place
    agreement: float  # the share of the guesses that lie near it


def lift(guesses: Keypoints, probes: Sequence[Probe], animal: Animal, *, mirrorable: bool) -> dict[str, Lifted]:
    """By keypoint name, for one of each mirror pair. `guesses` has one animal, like `animal`, for each probe."""
    assert guesses.scores is not None
    skeleton, names, sides = guesses.skeleton, animal.anchors.names, guesses.boxes[:, 2:].max(axis=1)[:, None]
    xy = guesses.xy.swapaxes(0, 1) / sides
    pixels = np.stack([probe.pixels for probe in probes], axis=1) / sides
    slopes = np.stack([probe.slopes for probe in probes], axis=1) / sides[..., None]
    opposite = [names.index(mirrored_name(name)) for name in names]
    opposite += [len(names) + JOINTS.index(mirrored_name(name)) for name in JOINTS]
    namesakes = dict(zip(*skeleton.shared_with(Skeleton.from_names(names)), strict=True))
    body, (points, weights), found = Placer(animal), landmarks(animal), {}
    locate = cache(body.anchor)
    for index, partner in enumerate(skeleton.mirror_order):
        if partner < index:
            continue
        gaps, moves, scores = xy[index] - pixels, slopes, guesses.scores[:, index]
        midline = mirrorable and partner == index
        if midline or partner != index:  # the other side's guesses tell of the same place
            gaps = np.hstack([gaps, xy[partner] - pixels[opposite]])
            moves = np.hstack([moves, slopes[opposite] * MIRROR])
            scores = np.hstack([scores, guesses.scores[:, partner]])
        shifts, errors = _fit_shifts(gaps, moves, scores)
        costs = np.average(np.log1p((errors / _NOISE) ** 2), axis=1, weights=scores + 1e-6) + np.linalg.norm(
            shifts, axis=-1
        )
        costs[midline & (opposite != np.arange(len(opposite)))] = np.inf
        if index in namesakes:
            costs[namesakes[index]] *= _NAMESAKE
        best = int(costs.argmin())
        choices = [Place(keypoint=names[best])] if best == namesakes.get(index) else _grid(names, midline)
        place = _described(points[best] + body.height * shifts[best], weights[best], choices, locate, body.height)
        agreement = float(np.mean((errors[best] < _NEAR) & (scores > _LEAST_SCORE)))
        found[skeleton.names[index]] = Lifted(place, agreement)
    return found


def _fit_shifts(gaps: Array, slopes: Array, scores: Array) -> tuple[Array, Array]:
    """For each landmark, the (L, 3) shift that best closes its (L, N, 2) gaps, and the (L, N) errors that remain."""
    errors = np.linalg.norm(gaps, axis=-1)
    for tolerance in np.geomspace(10 * _NOISE, _NOISE, 8):  # wrong guesses count for less and less
        weights = scores / (1 + (errors / tolerance) ** 2)
        normal = np.einsum("ln,lnia,lnib->lab", weights, slopes, slopes) + _STIFFNESS * np.eye(3)
        shifts = np.linalg.solve(normal, np.einsum("ln,lnia,lni->la", weights, slopes, gaps)[..., None])[..., 0]
        errors = distances(gaps, np.einsum("lnia,la->lni", slopes, shifts))
    return shifts, errors


def _grid(keypoints: tuple[str, ...], midline: bool) -> list[Place]:
    spots = product(PARTS, np.linspace(0, 1, 11).round(1).tolist(), BODY_SIDES)
    places = [*(Place(keypoint=name) for name in keypoints), *(Place(*spot) for spot in spots)]
    return [place for place in places if not midline or place == place.mirrored()]


def _described(
    point: Array, weights: Array, choices: list[Place], locate: Callable[[Place], Anchor], height: float
) -> Place:
    """The nearest of the choices that move as the point does, shifted onto it."""
    spots, carriers, _ = map(np.array, zip(*map(locate, choices), strict=True))
    shifts = (point - spots) / height
    best = np.argmin(np.linalg.norm(shifts, axis=-1) + 0.1 * np.abs(carriers - weights).sum(axis=1))
    return replace(choices[best], shift=tuple((shifts[best].clip(-2, 2).round(3) + 0.0).tolist()))
