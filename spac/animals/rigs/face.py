"""The nose, eyes and crown of a head at rest."""

from dataclasses import dataclass

import numpy as np

from spac.animals.frame import FORWARD, RIGHT, UP, heading
from spac.animals.gltf.coats import material_of, texels
from spac.animals.gltf.skinned_mesh import SkinnedMesh, even_sampler
from spac.animals.rigs.bones import Bones
from spac.core.animal import Coat
from spac.core.arrays import Array
from spac.core.meshes import MIRROR, distances, elevation_of
from spac.core.pose import JOINT_INDEX

_EYE_WORDS = ("eye", "auge", "oeil", "ojo", "olho", "occhi", "глаз", "目", "眼")
_MUZZLE_PITCHES = {"hoofed": -35, "pawed": -5}  # the direction in which the muzzle sticks out farthest


@dataclass(frozen=True, eq=False)
class Face:
    nose: Array
    left_eye: Array
    right_eye: Array
    crown: Array
    size: float


def find_face(bones: Bones, plan: str, vertices: Array, weights: Array, joints: Array, coat: Coat) -> Face:
    model = bones.model
    shares = weights[:, JOINT_INDEX["head"]]
    on_head = shares >= min(0.5, shares.max())
    # Ears and antlers with bones of their own would mislead.
    skull = on_head & (model.weights @ bones.twinned.astype(float) < 0.5)
    sampler = even_sampler(vertices, model.faces[(skull if skull.any() else on_head)[model.faces].any(axis=1)])
    # Work on the head's right half, with the left folded over.
    midline = np.median((sampler @ vertices)[:, 2]) * RIGHT
    points, corners = (
        np.column_stack([xyz[:, :2], np.abs(xyz[:, 2] - midline[2])]) for xyz in (sampler @ vertices, vertices)
    )
    joint = joints[JOINT_INDEX["head"]] * (1, 1, 0)
    central = points[points[:, 2] <= np.percentile(points[:, 2], 25)] * (1, 1, 0)
    if plan == "primate":
        # The brow or the chin may stand out farther than the nose.
        chin, crown = np.percentile(central[:, 1], 2), central[(central @ heading(85)).argmax()]
        size = float(crown[1] - chin)
        band = central[np.abs(central[:, 1] - chin - 0.36 * size).argsort()[: len(central) // 4]]
        nose = band[band[:, 0].argmax()]
        eye = _forward_eye(points, nose + size * (0.16 * UP + 0.12 * RIGHT))
    else:
        nose = central[(central @ heading(_MUZZLE_PITCHES[plan])).argmax()]
        size = float(distances(nose, joint))
        along = heading(min(elevation_of(nose - joint), -5))
        above = np.cross(RIGHT, along)
        setback = 0.62 * size if plan == "hoofed" else (0.42 * size + _muzzle_length(points, nose, along)) / 2
        eye = _side_eye(points, nose - setback * along, along, above, size)
        top = central[np.abs((central - nose) @ along + 0.85 * size).argsort()[:60]]
        crown = top[(top @ above).argmax()]
        nose = nose + (0.05 * above - 0.03 * along) * size * (plan == "hoofed")
    shades = (texels(coat.texture, sampler @ coat.uv) * (sampler @ coat.colors)).mean(axis=1)
    seen = (
        _eyeball([corners[on_head & _called_eye(model)]], eye, 0.6 * size),
        _painted_eye(points, shades, eye, size),
        _eyeball(_patches(model, corners, on_head), eye, 0.28 * size),
    )
    eye = next((found for found in seen if found is not None), eye)
    if plan == "primate":
        nose = nose + 0.3 * (eye - nose) * (1, 1, 0)  # up from the lips
    return Face(nose + midline, eye * MIRROR + midline, eye + midline, crown + midline, size)


def _muzzle_length(points: Array, nose: Array, along: Array) -> float:
    """How far behind the nose the head widens into the skull."""
    wide = points[points[:, 2] >= 0.75 * np.percentile(points[:, 2], 90)]
    return float(np.percentile((nose - wide) @ along, 3))


def _side_eye(points: Array, station: Array, along: Array, above: Array, size: float) -> Array:
    """High on the side of the skull. Horns and antlers stand far out of the ring of skin, and are passed over."""
    ring = points[np.abs((points - station) @ along).argsort()[:300]]
    gaps = distances(ring, np.median(ring, axis=0))
    ring = ring[gaps <= min(2.2 * np.median(gaps), 0.6 * size) + gaps.min()]
    heights = ring @ above
    low, high = np.percentile(heights[ring[:, 2] >= 0.35 * np.percentile(ring[:, 2], 90)], (2, 95))
    band = ring[np.abs(heights - low - 0.78 * (high - low)).argsort()[:15]]
    return band[band[:, 2].argmax()]


def _forward_eye(points: Array, aim: Array) -> Array:
    column = points[distances(points[:, 1:], aim[1:]).argsort()[:25]]
    return column[(column @ FORWARD).argmax()]


def _called_eye(model: SkinnedMesh) -> Array:
    """(V,) true where the material, mesh or bone is named as an eye."""
    names = [
        f"{material_of(model.document, piece).get('name')} {model.nodes.names[piece.node]}" for piece in model.pieces
    ]
    called = [any(word in name.lower() for word in _EYE_WORDS) for name in names]
    by_piece = np.repeat(called, [len(piece.rows) for piece in model.pieces])[model.kept]
    return by_piece | (model.weights @ model.hinted(*_EYE_WORDS).astype(float) > 0.5)


def _patches(model: SkinnedMesh, corners: Array, on_head: Array) -> list[Array]:
    islands, sizes = np.unique(model.islands[on_head], return_counts=True)
    return [corners[model.islands == island] for island in islands[np.argsort(-sizes)[:50]]]


def _eyeball(patches: list[Array], guess: Array, reach: float) -> Array | None:
    """The outer side of the small patch, off the midline, that is nearest the guess."""
    small = [patch for patch in patches if len(patch) > 5 and np.ptp(patch, axis=0).max() < 1.2 * reach]
    outward = FORWARD + RIGHT
    spots = [patch[patch @ outward >= np.median(patch @ outward)].mean(axis=0) for patch in small]
    near = [spot for spot in spots if distances(spot, guess) < reach and spot[2] > 0.3 * guess[2]]
    return min(near, key=lambda spot: distances(spot, guess), default=None)


def _painted_eye(points: Array, shades: Array, guess: Array, size: float) -> Array | None:
    """A small dark spot with lighter skin all round it, near the guess."""
    near = (distances(points, guess) < 0.4 * size) & (points[:, 2] > 0.3 * guess[2])
    if near.sum() < 20:
        return None
    points, dark = points[near], shades[near] < 0.45 * np.median(shades[near])
    spots = points[dark][:: dark.sum() // 300 + 1]
    gaps = distances(spots[:, None], points) / size
    core, ring = gaps < 0.025, (gaps > 0.06) & (gaps < 0.1)
    contrast = (core & dark).sum(axis=1) / (core.sum(axis=1) + 1) - 4 * (ring & dark).sum(axis=1) / (
        ring.sum(axis=1) + 1
    )
    scores = contrast - 2 * (distances(spots, guess) / size) ** 2
    if scores.max(initial=0) < 0.2:
        return None
    return points[dark & (gaps[scores.argmax()] < 0.06)].mean(axis=0)
