"""Left and right: animals whose sides look swapped, and mirror pairs that are absent or wrong.

No model is run. Each clue is a piece of geometry that true labels rarely show.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from spac.checking.report import Problem
from spac.core.arrays import Array
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.skeleton import Pair, Skeleton

_LEGS = (("shoulder", "elbow", "front_paw"), ("hip", "knee", "back_paw"), ("elbow", "wrist"), ("knee", "ankle"))
_FRONT, _REAR = ("neck", "withers", "throat", "nose"), ("root_of_tail", "tail")
_MIN_VOTES = 10
_MAX_DISSENT = 0.04  # more than this, and the pictures simply have several viewpoints


def swap_clues(keypoints: Keypoints) -> dict[str, Array]:
    """For each clue, which of the N animals show it."""
    xy = _scaled(keypoints)
    return {
        "a left and a right limb cross over": _crossed_limbs(xy, keypoints.skeleton),
        "the eyes are the wrong way round": _mirrored_face(xy, keypoints),
        "the side that faces away is the more visible": _far_side_visible(xy, keypoints),
        "a pair lies the other way round than on the other animals": _against_the_rest(xy, keypoints.skeleton),
    }


def mirror_problems(keypoints: Keypoints) -> Iterator[Problem]:
    skeleton = keypoints.skeleton
    partners, advice = skeleton.mirror_order, "Give the right pairs with --skeleton."
    sided = [index for index, key in enumerate(skeleton.keys) if key.startswith(("left_", "right_"))]
    if not skeleton.mirror_pairs:
        advice = "If any are left or right, give their names or pairs with --skeleton: mirroring would mix them up."
        yield Problem("mirror_pairs", "The keypoints have no mirror pairs", advice)
    elif alone := [skeleton.names[index] for index in sided if partners[index] == index]:
        yield Problem("mirror_pairs", f"These keypoints have a side but no mirror partner: {', '.join(alone)}", advice)
    xy = _scaled(keypoints)
    by_name = {frozenset(pair) for pair in Skeleton.from_names(skeleton.names).mirror_pairs}
    claimed = [pair for pair in skeleton.mirror_pairs if frozenset(pair) not in by_name]
    if wrong := [pair for pair in claimed if _lopsided(xy, pair, _midline(skeleton))]:
        pairs = "; ".join(f"{skeleton.names[a]} and {skeleton.names[b]}" for a, b in wrong)
        yield Problem("mirror_pairs", f"These mirror pairs look wrong, lying on different body parts: {pairs}", advice)


def _scaled(keypoints: Keypoints) -> Array:
    """Coordinates in units of each box's longer side."""
    return keypoints.xy / keypoints.boxes[:, 2:].max(axis=1).clip(1e-6)[:, None, None]


def _midline(skeleton: Skeleton) -> list[int]:
    """A few unpaired points, which bounds the work on large skeletons."""
    return [index for index, partner in enumerate(skeleton.mirror_order) if index == partner][:8]


def _named(skeleton: Skeleton, *names: str) -> list[int]:
    return [skeleton.keys.index(name) for name in names if name in skeleton.keys]


def _distance(xy: Array, a: int, b: int) -> Array:
    return np.linalg.norm(xy[:, a] - xy[:, b], axis=1)


def _turn(xy: Array, pair: Pair, point: int) -> Array:
    """Twice the signed area of the triangle from a pair to a third point. Swapping the pair negates it."""
    across, out = xy[:, pair[1]] - xy[:, pair[0]], xy[:, point] - xy[:, pair[0]]
    return across[:, 0] * out[:, 1] - across[:, 1] * out[:, 0]


def _lopsided(xy: Array, pair: Pair, midline: list[int]) -> bool:
    """True partners are, on the whole, equally far from any point on the midline."""
    gaps = (_distance(xy, pair[0], point) - _distance(xy, pair[1], point) for point in midline)
    measured = (gap[np.isfinite(gap)] for gap in gaps)
    return any(len(gap) >= 3 and abs(np.median(gap)) > 0.2 for gap in measured)


def _crossed_limbs(xy: Array, skeleton: Skeleton) -> Array:
    """Two bones would be much shorter if their ends changed sides."""
    partners = skeleton.mirror_order
    by_name = (_named(skeleton, f"left_{a}", f"left_{b}") for leg in _LEGS for a, b in pairwise(leg))
    bones = {*skeleton.edges, *((bone[0], bone[1]) for bone in by_name if len(bone) == 2)}
    crossed = np.zeros(len(xy), bool)
    for a, b in bones:
        if partners[a] not in (a, b) and partners[b] != b:
            straight = _distance(xy, a, b) + _distance(xy, partners[a], partners[b])
            swapped = _distance(xy, a, partners[b]) + _distance(xy, partners[a], b)
            crossed |= (straight > 1.4 * swapped) & (straight - swapped > 0.1)
    return crossed


def _mirrored_face(xy: Array, keypoints: Keypoints) -> Array:
    """A face that shows both eyes is seen from the front or from above, which fixes their order round the nose."""
    face = _named(keypoints.skeleton, "left_eye", "right_eye", "nose")
    if len(face) < 3:
        return np.zeros(len(xy), bool)
    left, right, nose = face
    longest = np.max([_distance(xy, a, b) for a, b in pairwise((*face, left))], axis=0)
    return (keypoints.visibility[:, face] == VISIBLE).all(axis=1) & (_turn(xy, (left, right), nose) > 0.3 * longest**2)


def _far_side_visible(xy: Array, keypoints: Keypoints) -> Array:
    """A standing animal that heads to the picture's left shows its own left side."""
    skeleton = keypoints.skeleton
    front, rear = _first_labelled(xy, _named(skeleton, *_FRONT)), _first_labelled(xy, _named(skeleton, *_REAR))
    paws = _first_labelled(xy, [index for index, key in enumerate(skeleton.keys) if key.endswith("_paw")])
    heading = front - rear
    side_on = (abs(heading[:, 0]) > np.maximum(0.2, abs(heading[:, 1]))) & (paws[:, 1] > rear[:, 1])
    lefts = [index for index, key in enumerate(skeleton.keys) if key.startswith("left_")]
    seen = (keypoints.visibility == VISIBLE).astype(int)
    more_left = (seen[:, lefts] - seen[:, [skeleton.mirror_order[index] for index in lefts]]).sum(axis=1)
    return side_on & (more_left * np.sign(heading[:, 0]) >= 1)


def _first_labelled(xy: Array, choices: list[int]) -> Array:
    found = np.full((len(xy), 2), np.nan)
    for index in reversed(choices):
        found = np.where(np.isfinite(xy[:, index]), xy[:, index], found)
    return found


def _against_the_rest(xy: Array, skeleton: Skeleton) -> Array:
    """From one viewpoint, such as a camera above an arena, a pair always lies the same way round the midline."""
    against = np.zeros(len(xy), bool)
    for pair in skeleton.mirror_pairs:
        votes, width = np.zeros(len(xy)), _distance(xy, *pair)
        for point in _midline(skeleton):
            turn = _turn(xy, pair, point)
            signs = np.where((width > 0.08) & (abs(turn) > 0.1 * width), np.sign(turn), 0)
            voters = np.count_nonzero(signs)
            dissent = (voters - abs(signs.sum())) / 2
            if voters >= max(_MIN_VOTES, len(xy) / 2) and dissent <= max(1, _MAX_DISSENT * voters):
                votes += signs * np.sign(signs.sum())
        against |= votes < 0
    return against
