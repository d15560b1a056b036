"""Coats painted in the resting body's own coordinates, so that they follow the skin in any pose.

A pattern is a smooth number at each vertex that a texture cuts into marks, which keeps edges sharp on a coarse mesh.
"""

import numpy as np
from PIL import ImageColor
from scipy.spatial import KDTree

from spac.animals.frame import Frame
from spac.animals.species import Markings
from spac.animals.surface import Piece, Tissue
from spac.core.animal import Coat
from spac.core.arrays import Array
from spac.core.pose import FORELEG, HIND_LEG, JOINTS, TAIL

_WHITE = np.array([0.93, 0.91, 0.87])
_MUD = np.array([[0.5, 0.4, 0.3], [0.58, 0.38, 0.25], [0.62, 0.57, 0.48], [0.25, 0.21, 0.18]])
_STRIPES_A_TEXTURE = 16


def _noise(points: Array, size: float | tuple[float, float, float], rng: np.random.Generator) -> Array:
    """Smooth noise of deviation about 1, with blobs about `size` across."""
    waves = (rng.normal(0, 2.2, (3, 12)) / np.reshape(size, (-1, 1))).astype(np.float32)
    return np.full(12, 6**-0.5, np.float32) @ np.sin(waves.T @ points.T + rng.uniform(0, 7, (12, 1)).astype(np.float32))


def _ramp(values: Array, zero: float, one: float) -> Array:
    return np.clip((values - zero) / (one - zero), 0, 1)


def _mix(colors: Array, other: Array, amount: Array) -> Array:
    return colors + amount[:, None].astype(np.float32) * (other.astype(np.float32) - colors)


def _pick(colors: tuple[str, ...], rng: np.random.Generator) -> Array:
    color = np.array(ImageColor.getrgb(colors[rng.integers(len(colors))])) / 255
    return np.clip(color * rng.uniform(0.85, 1.12) * rng.normal(1, 0.02, 3), 0.02, 1)


def _share(body: Piece, joints: tuple[str, ...]) -> Array:
    """How much of each vertex the named joints carry, on either side."""
    return body.weights @ np.array([name.endswith(joints) for name in JOINTS], np.float32)


def paint_coat(frame: Frame, body: Piece, normals: Array, rng: np.random.Generator) -> Coat:
    species, skin, points = frame.species, frame.species.skin, body.vertices
    odds = np.array([coat.weight for coat in species.coats])
    markings = species.coats[rng.choice(len(odds), p=odds / odds.sum())]
    ground, mark = _pick(markings.colors, rng), _pick(markings.pattern_colors, rng)
    height, on_head = points[:, 1], _share(body, ("head",))
    along, up, right = ((points - frame.points["poll"]) @ frame.head_axes.T / species.head.length).T
    underside = _ramp(normals[:, 1], -0.3, -0.9) * _share(body, ("spine", "chest", "pelvis", "neck"))
    ragged = _noise(points, 0.06, rng)

    colors = np.tile(ground.astype(np.float32), (len(points), 1))
    bare = np.zeros(len(points), np.float32)  # 1 where the pattern is kept off

    def cover(color: Array, amount: Array) -> None:
        touched = np.flatnonzero(amount)
        colors[touched] = _mix(colors[touched], color, amount[touched])
        np.maximum(bare, amount, out=bare)

    colors[:] = _mix(colors, _WHITE, underside * skin.pale_belly * rng.uniform(0.4, 1))
    if skin.head_colors and rng.random() < 0.5:
        reach = species.head.length * rng.uniform(0.6, 1.6)
        cover(
            _pick(skin.head_colors, rng),
            _ramp(np.linalg.norm(points - frame.points["head"], axis=1), reach, 0.7 * reach),
        )
    if skin.limb_colors and rng.random() < 0.5:
        top = rng.uniform(0.3, 0.75)
        cover(_pick(skin.limb_colors, rng), _ramp(height, top, top - 0.2) * _share(body, FORELEG + HIND_LEG))
    if rng.random() < skin.dark_legs:
        colors *= 1 - 0.75 * _ramp(height, rng.uniform(0.4, 0.6), 0.3)[:, None]
    if rng.random() < skin.white_marks:
        socks = rng.uniform(-0.15, 0.3, 4)[2 * (points[:, 0] > 0) + (points[:, 2] > 0)]
        blaze = _ramp(np.abs(right) + 0.015 * ragged - rng.uniform(0, 0.14), 0.02, -0.02) * (up > -0.2) * (along > 0.15)
        cover(_WHITE, np.maximum(_ramp(height + 0.01 * ragged - socks, 0.01, -0.01), blaze * on_head))
    if skin.face_colors:
        brow = rng.uniform(0.1, 0.3) if species.plan == "primate" else 0.3
        face = _ramp(along + 0.6 * np.minimum(-up - brow, 0) - 0.3 * np.abs(right), 0.36, 0.5) * on_head
        cover(_pick(skin.face_colors, rng), np.maximum(face, _ramp(height, 0.1, 0.05)))
    if skin.muzzle_colors:
        cover(_pick(skin.muzzle_colors, rng), _ramp(along, rng.uniform(0.68, 0.82), 0.88) * on_head)
    if species.legs.hoof:
        cover(np.array([1, 0.92, 0.8]) * rng.uniform(0.12, 0.5), _ramp(height - species.legs.hoof, 0.008, -0.008))
    if rng.random() < skin.tack:
        straps = (np.abs(along - 0.68) < 0.035) | (np.abs(along - 0.16) < 0.03)
        cover(rng.random(3) ** 2, straps * on_head)
        if rng.random() < 0.4:
            blanket = (np.abs(points[:, 0] - 0.05) < rng.uniform(0.12, 0.22)) & (height > rng.uniform(0.6, 0.8))
            cover(rng.random(3) ** 2, blanket * (1 - _share(body, ("neck", "head"))))
    mouth = np.abs(up + (species.head.stop + 0.68 * species.head.muzzle_depth) / species.head.length) < 0.02
    colors *= (1 - 0.45 * mouth * (along > 0.75) * on_head)[:, None]

    hair = _pick(skin.hair_colors, rng) if skin.hair_colors and rng.random() < 0.75 else ground * rng.uniform(0.3, 1)
    cover(hair, body.tissue == Tissue.HAIR)
    if markings.pattern != "stripes":
        cover(hair, body.tissue == Tissue.MANE)
    cover(ground * rng.uniform(0.35, 0.8), body.tissue == Tissue.INNER_EAR)
    cover(np.full(3, rng.uniform(0.7, 1.2)), body.tissue == Tissue.HORN)

    mottle = rng.uniform(0.02, 0.1) * _noise(points, 0.3, rng) + rng.uniform(0.01, 0.06) * ragged
    mottle += (0.015 + 0.5 * min(skin.fur, 0.1)) * rng.standard_normal(len(points), np.float32)
    if skin.fleece:  # locks
        mottle += min(1.5 * skin.fleece, 0.09) * _noise(points, (0.05, 0.08, 0.05), rng) * (1 - on_head)
    if skin.wrinkles:
        limb = _share(body, FORELEG[2:] + HIND_LEG[1:])
        folds = (1 - limb) * _noise(points, (0.09, 0.6, 0.6), rng) + limb * _noise(points, (0.4, 0.07, 0.4), rng)
        mottle -= 0.2 * skin.wrinkles * rng.random() * _ramp(np.abs(folds), 0.35, 0)
    # The inside of a leg sees little sky, which is how a far leg is told from a near one.
    inward = _ramp(-normals[:, 2] * np.sign(points[:, 2]), -0.2, 0.8) * _share(body, FORELEG[1:] + HIND_LEG)
    mottle -= rng.uniform(0.05, 0.35) * inward * _ramp(height, -0.1, 0.45)
    dirt = _ramp(_noise(points, 0.35, rng) + 0.4 * ragged - 2 * height, -1.2, 0.4) * rng.random() ** 2
    colors = _mix(colors, _MUD[rng.integers(len(_MUD))], dirt * (0.25 + 0.5 * skin.wrinkles))
    colors *= body.tint * (1 + mottle[:, None])
    cover(np.array([0.05, 0.04, 0.035]), body.tissue == Tissue.EYE)
    if skin.eye_colors:
        facing = np.radians(species.head.eye_facing)
        gaze = np.sin(facing) * normals @ frame.head_axes[0] + np.cos(facing) * np.abs(normals[:, 2])
        cover(_pick(skin.eye_colors, rng), (body.tissue == Tissue.EYE) * _ramp(gaze, 0.95, 0.8))
    cover(np.minimum(ground * 0.4, 0.13), body.tissue == Tissue.NOSTRIL)

    uv, marked = _pattern(frame, body, markings, bare, underside, rng)
    # A texture can only darken, so the vertices carry the lighter of the two colours.
    lighter = np.maximum(ground, mark) if marked.any() else ground
    texture = (ground + marked[..., None] * (mark - ground)) / lighter
    texture[:4] = 1
    colors = _mix(colors * (lighter / ground).astype(np.float32), colors, bare)
    return Coat(
        colors.clip(0, 1), uv.astype(np.float32), (255 * texture).astype(np.uint8), skin.gloss * rng.uniform(0.3, 1.5)
    )


def _pattern(
    frame: Frame, body: Piece, markings: Markings, bare: Array, underside: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Texture coordinates, and the share of each texel that is marked. The top rows are for bare skin."""
    points, size = body.vertices, markings.pattern_size * rng.uniform(0.75, 1.3)
    across, down = np.linspace(0, 1, 512)[None], np.linspace(0, 1, 32)[:, None]
    cover = markings.pattern_cover * rng.uniform(0.8, 1.2)
    strength = 1 - bare
    if markings.pattern == "stripes":
        phase = _stripe_phase(frame, body, rng) / size + 0.22 * _noise(points, 2.5 * size, rng)
        widths = np.repeat(rng.uniform(0.8, 1.2, _STRIPES_A_TEXTURE), 512 // _STRIPES_A_TEXTURE)
        edge = cover * widths * down / 0.8 - np.abs(2 * (across * _STRIPES_A_TEXTURE % 1) - 1)
        fade = _ramp(points[:, 1], -rng.uniform(0, 1), 0.45) * (1 - 0.7 * underside)
        strength = strength * fade * (1 + 0.1 * _noise(points, size, rng))
        return np.stack([phase / _STRIPES_A_TEXTURE, (0.8 * strength).clip(0.05, 0.95)], axis=1), _ramp(edge, 0, 0.12)
    if markings.pattern == "plain":
        field = np.zeros(len(points))
    elif markings.pattern == "patches":
        field = 0.15 * _noise(points, size, rng) + 0.05 * _noise(points, size / 4, rng) + 0.5 * (cover - 0.5) + 0.5
    else:
        _, seeds = np.unique(np.round(points / size).astype(int) @ (1, 1000, 1000_000), return_inverse=True)
        centres = np.zeros((seeds.max() + 1, 3))
        order = rng.permutation(len(points))
        centres[seeds[order]] = points[order]
        near, next_near = KDTree(centres).query(points, 2)[0].T.clip(max=10) / size
        field = (
            0.5
            + {
                "spots": 0.6 * cover - near,
                "rosettes": 0.2 * cover - np.abs(near - 0.33) + 0.04 * _noise(points, size / 2, rng),
                "network": 0.6 * (next_near - near - 0.45 * (1 - cover)),
            }[markings.pattern]
        )
        field -= 0.2 * underside
    marked = _ramp(across + 0 * down, 0.49, 0.51) * (markings.pattern != "plain")
    return np.stack([field.clip(0.05, 0.95), 0.05 + 0.15 * strength], axis=1), marked


def _stripe_phase(frame: Frame, body: Piece, rng: np.random.Generator) -> Array:
    """Distance along the body: stripes ring the neck and legs, stand on the ribs and sweep round over the rump."""
    at, (x, y, _) = frame.points, body.vertices.T
    flank = np.array([at["left_stifle"][0] + rng.uniform(0.1, 0.25), at["left_stifle"][1]])
    behind, above = flank[0] - x, y - flank[1]
    rump = -0.4 * np.arctan2(behind, np.maximum(above, 0) + 0.14) + np.minimum(above, 0.1) * _ramp(behind, 0, 0.15)
    trunk = np.where(behind > 0, rump, -behind)
    along_neck = (body.vertices - at["neck"]) @ (at["head"] - at["neck"]) / frame.species.neck.length
    neck = at["neck"][0] - flank[0] + 1.1 * along_neck
    along_head = (body.vertices - at["head"]) @ frame.head_axes[0]
    head = (
        at["neck"][0] - flank[0] + 1.1 * frame.species.neck.length + 1.6 * along_head + 2 * np.abs(body.vertices[:, 2])
    )
    regions = (
        (("neck",), neck),
        (("head",), head),
        (FORELEG[2:], at["left_elbow"][0] - flank[0] + 1.7 * (y - at["left_elbow"][1])),
        (HIND_LEG[1:], -0.5 + 1.7 * above),
        (TAIL, -0.35 - np.linalg.norm(body.vertices - at["tail_base"], axis=1)),
    )
    return trunk + sum(_share(body, joints) * (phase - trunk) for joints, phase in regions)
