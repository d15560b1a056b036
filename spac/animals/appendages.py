"""What is too thin for the skin's grid: eyes, ears, horns, tail and hair, each swept along a path."""

from dataclasses import replace

import numpy as np
from PIL import ImageColor

from spac.animals.frame import FORWARD, RIGHT, SIDE_SIGNS, UP, Frame
from spac.animals.masses import Mass
from spac.animals.species import Horn
from spac.animals.surface import Piece, Tissue, surface_along
from spac.core.arrays import Array
from spac.core.meshes import unit, vertex_normals
from spac.core.pose import JOINT_INDEX, JOINTS, NECK, TAIL

_ON_HEAD = np.eye(len(JOINTS))[JOINT_INDEX["head"]]


def _tubes(
    paths: Array, radii: Array, across: Array, weights: Array, tissue: Tissue, *, sides: int = 8, flat: float = 1
) -> Piece:
    """Sweep an ellipse, wide toward `across`, along each of (S, P, 3) paths. The rest broadcast to (S, P)."""
    count, length = paths.shape[:2]
    tangents = unit(np.gradient(paths, axis=1))
    thin = unit(np.cross(tangents, across))
    turn = np.linspace(0, 2 * np.pi, sides, endpoint=False)[:, None]
    ring = np.cos(turn) * np.cross(thin, tangents)[:, :, None] + flat * np.sin(turn) * thin[:, :, None]
    vertices = (paths[:, :, None] + np.broadcast_to(radii, (count, length))[..., None, None] * ring).reshape(-1, 3)
    grid = np.arange(len(vertices)).reshape(count, length, sides)
    turned = np.roll(grid, -1, axis=2)
    quads = np.stack([grid[:, :-1], turned[:, :-1], turned[:, 1:], grid[:, 1:]], axis=-1).reshape(-1, 4)
    weights = np.broadcast_to(weights, (count, length, len(JOINTS))).repeat(sides, axis=1).reshape(len(vertices), -1)
    faces = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    return Piece(vertices, faces, weights, np.full(len(vertices), tissue), np.ones_like(vertices))


def _bead(centre: Array, radius: float, axis: Array, tissue: Tissue) -> Piece:
    turn = np.linspace(0, np.pi, 6)
    path = centre - 1.25 * radius * np.cos(turn)[:, None] * axis
    return _tubes(path[None], radius * np.sin(turn), RIGHT, _ON_HEAD, tissue)


def eye_centres(frame: Frame, masses: list[Mass]) -> dict[str, Array]:
    head, facing = frame.species.head, np.radians(frame.species.head.eye_facing)
    inside = frame.on_head(head.eye_along * head.length, head.eye_drop * head.depth)
    gazes = {
        side: np.array([np.sin(facing), 0, sign * np.cos(facing)]) @ frame.head_axes
        for side, sign in SIDE_SIGNS.items()
    }
    return {side: surface_along(masses, inside, gaze) - 0.35 * head.eye_size * gaze for side, gaze in gazes.items()}


def ear_roots(frame: Frame, masses: list[Mass]) -> dict[str, Array]:
    head, seat = frame.species.head, np.radians(35 + 100 * frame.species.ears.drop)
    inside = frame.on_head(0.38 * min(head.width, head.depth), 0.5 * min(head.width, head.depth))
    return {
        side: surface_along(masses, inside, np.cos(seat) * _upward(frame) + sign * np.sin(seat) * RIGHT)
        for side, sign in SIDE_SIGNS.items()
    }


def ear_direction(frame: Frame, sign: int, spread: float, forward: float) -> Array:
    return np.cos(np.radians(spread)) * _upward(frame) + sign * np.sin(np.radians(spread)) * RIGHT + forward * FORWARD


def _upward(frame: Frame) -> Array:
    return unit(UP + 0.3 * frame.head_axes[1])


def head_parts(frame: Frame, masses: list[Mass], rng: np.random.Generator) -> list[Piece]:
    """`masses` are the head's own."""
    head, (along, out, _) = frame.species.head, frame.head_axes
    pieces = [_bead(centre, head.eye_size, along, Tissue.EYE) for centre in eye_centres(frame, masses).values()]
    snout = frame.on_head(head.length - 0.4 * head.muzzle_depth, head.stop + 0.38 * head.muzzle_depth)
    hoofed = frame.species.plan == "hoofed"
    for side, root in ear_roots(frame, masses).items():
        sign = SIDE_SIGNS[side]
        pieces.append(_ear(frame, root, sign, rng))
        if not head.proboscis:
            direction = (
                along + 0.35 * out + sign * RIGHT * (0.9 * head.muzzle_width / head.muzzle_depth if hoofed else 0.2)
            )
            size = 0.13 * head.muzzle_depth
            centre = surface_along(masses, snout, direction) - 0.55 * size * unit(direction)
            pieces.append(_bead(centre, size, out, Tissue.NOSTRIL))
    for horn in frame.species.horns:
        pieces += [_horn(frame, masses, horn, sign) for sign in ((-1, 1) if horn.paired else (0,))]
    return pieces


def _ear(frame: Frame, root: Array, sign: int, rng: np.random.Generator) -> Piece:
    ears = frame.species.ears
    direction = ear_direction(frame, sign, ears.spread + rng.normal(0, 5), rng.normal(-ears.sweep, 0.2))
    share = np.array([0, 0.15, 0.35, 0.55, 0.75, 0.9, 1])
    outline = np.interp(ears.roundness, (0, 1), (1, 0)) * np.array([0.6, 0.8, 1, 0.9, 0.6, 0.3, 0])
    outline += ears.roundness * np.array([0.55, 0.8, 0.97, 1, 0.88, 0.6, 0])
    path = root + (share[:, None] * 1.12 - 0.12) * ears.length * unit(direction)
    opening = unit(FORWARD + sign * rng.uniform(0.3, 1.3) * RIGHT)
    flat = min(0.55, 0.035 / ears.width)
    piece = _tubes(
        path[None], outline * ears.width / 2, np.cross(direction, opening), _ON_HEAD, Tissue.SKIN, sides=10, flat=flat
    )
    hollow = vertex_normals(piece.vertices, piece.faces) @ opening > 0.75
    return replace(piece, tissue=np.where(hollow & (flat > 0.2), Tissue.INNER_EAR, Tissue.SKIN))


def _horn(frame: Frame, masses: list[Mass], horn: Horn, sign: int) -> Piece:
    head, share = frame.species.head, np.linspace(0, 1, 10)
    girth = np.interp(horn.along, (0.4, 1), (head.depth, head.muzzle_depth))
    inside = frame.on_head(horn.along * head.length, head.stop * horn.along + (0.35 + 0.5 * horn.drop) * girth)
    root = surface_along(masses, inside, np.array([0, 1 - 1.6 * horn.drop, 0.6 * sign]) @ frame.head_axes)
    lean, spread = np.radians(horn.lean + horn.curve * share), sign * np.radians(horn.spread + horn.flare * share)
    steps = np.stack([np.sin(lean) * np.cos(spread), np.cos(lean) * np.cos(spread), np.sin(spread)], axis=1)
    steps = steps @ frame.head_axes * horn.length / 9
    path = root - 0.8 * horn.radius * unit(steps[0]) + np.cumsum(steps, axis=0) - steps[0]
    radii = horn.radius * (1 - horn.taper * share**0.75) * (share < 1)
    paths, all_radii = [path], [radii]
    for fork in np.linspace(2, 7, horn.tines).astype(int):
        paths.append(
            path[fork] + 0.35 * horn.length * (share[:, None] * frame.head_axes[0] * 0.6 + share[:, None] ** 2 * UP)
        )
        all_radii.append(radii * 0.7)
    piece = _tubes(np.array(paths), np.array(all_radii), RIGHT + 0.3 * FORWARD, _ON_HEAD, Tissue.HORN)
    return replace(piece, tint=piece.tint * np.array(ImageColor.getrgb(horn.color)) / 255)


def tail_parts(frame: Frame, rng: np.random.Generator) -> list[Piece]:
    tail = frame.species.tail
    knots = np.array([frame.points[name] for name in (*TAIL, "tail_tip")])

    def follow(share: Array) -> tuple[Array, Array]:
        points = np.stack([np.interp(share, np.linspace(0, 1, 4), axis) for axis in knots.T], axis=-1)
        points += np.maximum(share - 1, 0)[..., None] * 3 * (knots[3] - knots[2])
        points += frame.tail_arch * (1 - np.exp(-18 * share))[..., None]
        weights = np.zeros((*share.shape, len(JOINTS)))
        for joint, hat in zip(("pelvis", *TAIL), np.eye(4), strict=True):
            weights[..., JOINT_INDEX[joint]] = np.interp(share, (0, 0.12, 0.5, 0.83), hat)
        return points, weights

    share = np.linspace(0, 1, 24) ** 1.5
    path, weights = follow(share)
    path[0] += tail.thickness * FORWARD
    radii = tail.thickness / 2 * np.interp(share, (0, 0.2, 0.94, 1), (1.35, 1, 0.65, 0))
    pieces = [_tubes(path[None], radii, RIGHT, weights, Tissue.SKIN)]
    if tail.hair:
        count, run = int(30 + 70 * (1 - tail.hair_from)), np.linspace(0, 1, 5)
        shares = rng.uniform(tail.hair_from, 1, (count, 1)) + run * tail.hair / tail.length * rng.uniform(
            0.6, 1, (count, 1)
        )
        paths, weights = follow(shares)
        paths += rng.normal(0, 0.02 * tail.hair + 0.4 * tail.thickness, (count, 1, 3)) * np.sqrt(run)[:, None]
        pieces.append(_strands(paths, 0.3 * tail.thickness, weights, Tissue.HAIR, rng))
    return pieces


def _strands(paths: Array, radius: float, weights: Array, tissue: Tissue, rng: np.random.Generator) -> Piece:
    taper = 1 - np.linspace(0, 1, paths.shape[1]) ** 3
    piece = _tubes(paths, radius * taper, rng.normal(size=(len(paths), 1, 3)), weights, tissue, sides=3)
    return replace(piece, tint=piece.tint * rng.uniform(0.88, 1.12, (len(paths), 1)).repeat(3 * paths.shape[1], axis=0))


def hair_parts(frame: Frame, skin: Piece, rng: np.random.Generator) -> list[Piece]:
    """The mane, and tufts that roughen a furry outline."""
    mane, fur, normals = frame.species.mane, frame.species.skin.fur, vertex_normals(skin.vertices, skin.faces)
    on_neck = skin.weights[:, [JOINT_INDEX[name] for name in NECK[:2]]].sum(axis=1) > 0.25
    on_poll = np.linalg.norm(skin.vertices - frame.points["poll"], axis=1) < 0.45 * frame.species.head.width
    crest = on_poll | on_neck & (normals @ (UP - FORWARD * np.sin(np.radians(frame.species.neck.angle))) > 0.4)
    crest &= np.abs(skin.vertices[:, 2]) < 0.016

    def grow(
        where: Array, count: int, length: float, radius: float, lift: float, fall: Array, tissue: Tissue
    ) -> list[Piece]:
        if not length or not where.any():
            return []
        roots, run = rng.choice(np.flatnonzero(where), count), np.linspace(0, 1, 3)[:, None]
        outward = normals[roots, None] * lift + rng.normal(0, 0.06, (count, 1, 3))
        reach = length * rng.uniform(0.85, 1.1, (count, 1, 1))
        paths = (
            skin.vertices[roots, None] - 0.4 * radius * normals[roots, None] + reach * (run * outward + run**2 * fall)
        )
        return [_strands(paths, radius, skin.weights[roots, None], tissue, rng)]

    body = (skin.weights[:, JOINT_INDEX["head"]] < 0.5) & (skin.vertices[:, 1] > 0.3)
    pieces = grow(body, 900, fur, 0.006 + 0.07 * fur, 0.4, -0.5 * (UP + FORWARD), Tissue.SKIN)
    if frame.species.plan != "hoofed":
        behind_face = (skin.vertices - frame.points["poll"]) @ frame.head_axes[0] < 0.4 * frame.species.head.length
        scalp = behind_face & (skin.weights[:, JOINT_INDEX["head"]] >= 0.5)
        pieces += grow(scalp, 200, 0.7 * fur, 0.006 + 0.07 * fur, 0.6, -0.3 * (UP + FORWARD), Tissue.SKIN)
    if mane.style == "upright":
        pieces += grow(crest, 300, mane.length, 0.014, 1, np.zeros(3), Tissue.MANE)
    elif mane.style == "ruff":
        pieces += grow(on_neck | on_poll, 700, mane.length, 0.025, 0.8, -0.6 * UP - 0.3 * FORWARD, Tissue.HAIR)
    elif mane.style == "hanging":
        wind, side = rng.random() ** 3, rng.choice([-1, 1])
        fall = (1 - wind) * -UP + wind * -FORWARD + side * RIGHT * min(0.09 / max(mane.length, 1e-3), 0.9)
        pieces += grow(crest & ~on_poll, 240, mane.length, 0.012, 0.3, fall, Tissue.HAIR)
        pieces += grow(crest & on_poll, 25, min(mane.length, 0.13), 0.009, 0.25, frame.head_axes[0], Tissue.HAIR)
    return pieces
