"""The nose, eyes and crown of a head at rest."""

from dataclasses import dataclass

import numpy as np

from spac.animals.gltf.coats import material_of, texels
from spac.animals.gltf.geometry import FORWARD, MIRROR, RIGHT, UP, distances, pitched, unit
from spac.animals.gltf.model import Model, even_sampler
from spac.core.animal import Coat
from spac.core.arrays import Array
from spac.core.pose import JOINT_INDEX

_EYE_WORDS = ("eye", "auge", "oeil", "ojo", "olho", "occhi", "глаз", "目", "眼")
# The pitch along which the muzzle sticks out farthest, and how far back from it toward the skull the eyes are.
_MUZZLES = {"hoofed": (-35, 0.62), "pawed": (-5, 0.5), "primate": (8, 0.0)}


@dataclass(frozen=True, eq=False)
class Face:
    nose: Array
    left_eye: Array
    right_eye: Array
    crown: Array
    size: float


def find_face(model: Model, plan: str, vertices: Array, weights: Array, joints: Array, coat: Coat) -> Face:
    shares = weights[:, JOINT_INDEX["head"]]
    on_head = shares >= min(0.5, shares.max())
    sampler = even_sampler(vertices, model.faces[on_head[model.faces].any(axis=1)])
    # Work on the head's right half, with the left folded over.
    midline = np.median((sampler @ vertices)[:, 2]) * RIGHT
    points, corners = (
        np.column_stack([xyz[:, :2], np.abs(xyz[:, 2] - midline[2])]) for xyz in (sampler @ vertices, vertices)
    )
    joint = joints[JOINT_INDEX["head"]] * (1, 1, 0)
    central = points[points[:, 2] <= np.percentile(points[:, 2], 25)] * (1, 1, 0)
    nose = central[(central @ pitched(_MUZZLES[plan][0])).argmax()]
    if plan == "primate":
        crown = central[(central @ pitched(85)).argmax()]
        size = float(np.ptp(central[:, 1]))
        eye = _forward_eye(points, nose, crown, size)
    else:
        size = float(distances(nose, joint))
        along = unit(nose - joint)
        above = np.cross(RIGHT, along)
        eye = _side_eye(points, nose - _MUZZLES[plan][1] * size * along, along, above, size)
        top = central[np.abs((central - nose) @ along + 0.85 * size).argsort()[:60]]
        crown = top[(top @ above).argmax()]
        nose = nose + (0.05 * above - 0.03 * along) * size * (plan == "hoofed")
    shades = (texels(coat.texture, sampler @ coat.uv) * (sampler @ coat.colors)).mean(axis=1)
    seen = (_modelled_eye(model, corners, on_head, eye, size), _painted_eye(points, shades, eye, size))
    eye = next((found for found in seen if found is not None), eye)
    return Face(nose + midline, eye * MIRROR + midline, eye + midline, crown + midline, size)


def _side_eye(points: Array, station: Array, along: Array, above: Array, size: float) -> Array:
    """High on the side of the skull. Horns and antlers stand far out of the ring of skin, and are passed over."""
    ring = points[np.abs((points - station) @ along).argsort()[:300]]
    gaps = distances(ring, np.median(ring, axis=0))
    ring = ring[gaps <= min(2.2 * np.median(gaps), 0.6 * size) + gaps.min()]
    heights = ring @ above
    low, high = np.percentile(heights[ring[:, 2] >= 0.35 * np.percentile(ring[:, 2], 90)], (2, 95))
    band = ring[np.abs(heights - low - 0.78 * (high - low)).argsort()[:15]]
    return band[band[:, 2].argmax()]


def _forward_eye(points: Array, nose: Array, crown: Array, size: float) -> Array:
    aim = nose + 0.33 * (crown[1] - nose[1]) * UP + 0.15 * size * RIGHT
    column = points[distances(points[:, 1:], aim[1:]).argsort()[:25]]
    return column[(column @ FORWARD).argmax()]


def _modelled_eye(model: Model, corners: Array, on_head: Array, guess: Array, size: float) -> Array | None:
    """Skin whose material, mesh or bone is called an eye, or else a small round patch of its own near the guess."""
    names = [
        f"{material_of(model.document, piece).get('name')} {model.nodes.names[piece.node]}".lower()
        for piece in model.pieces
    ]
    called = [any(word in name for word in _EYE_WORDS) for name in names]
    named = np.repeat(called, [len(piece.rows) for piece in model.pieces])[model.kept]
    named |= model.weights @ model.hinted(*_EYE_WORDS).astype(float) > 0.5
    islands, sizes = np.unique(model.islands[on_head], return_counts=True)
    patches = [corners[model.islands == island] for island in islands[np.argsort(-sizes)[:50]]]
    for candidates, reach in (([corners[named & on_head]], 0.6), (patches, 0.22)):
        small = [patch for patch in candidates if len(patch) > 5 and np.ptp(patch, axis=0).max() < reach * size * 1.2]
        # The pupil is on the outside of the eyeball.
        outward = unit(guess - corners[on_head].mean(axis=0) * (1, 1, 0))
        spots = [patch[patch @ outward >= np.median(patch @ outward)].mean(axis=0) for patch in small]
        if near := [spot for spot in spots if distances(spot, guess) < reach * size and spot[2] > 0.05 * size]:
            return min(near, key=lambda spot: distances(spot, guess))
    return None


def _painted_eye(points: Array, shades: Array, guess: Array, size: float) -> Array | None:
    """A small dark spot near the guess."""
    near = (distances(points, guess) < 0.2 * size) & (points[:, 2] > 0.4 * guess[2])
    if near.sum() < 20:
        return None
    dark = points[near & (shades < 0.45 * np.median(shades[near]))]
    if len(dark) < 3 or np.median(distances(dark, np.median(dark, axis=0))) > 0.05 * size:
        return None
    return np.median(dark, axis=0)
