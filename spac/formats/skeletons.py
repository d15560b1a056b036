"""Skeletons from the names, edges and mirror pairs that label files give, faults and all."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from spac.core.errors import SpacError
from spac.core.skeleton import AP10K, Pair, Skeleton, canonical_name
from spac.formats.notes import Notes

MAX_KEYPOINTS = 1000
NO_KEYPOINTS = "The file has no keypoints, so only its pictures and boxes were read."


def placeholder_names(count: int) -> tuple[str, ...]:
    """Stand-ins for a file that names no keypoints."""
    require_keypoint_count(count)
    return tuple(f"keypoint_{index}" for index in range(count))


def is_nameless(skeleton: Skeleton) -> bool:
    return skeleton.names == placeholder_names(len(skeleton))


def require_keypoint_count(count: int) -> None:
    if count > MAX_KEYPOINTS:
        raise SpacError(f"The labels have {count:,} keypoints an animal, and the limit is {MAX_KEYPOINTS:,}.")


def build_skeleton(
    names: Sequence[Any],
    notes: Notes,
    edges: Iterable[Sequence[Any]] = (),
    pairs: Iterable[Sequence[Any]] = (),
    sigmas: Sequence[Any] | None = None,
) -> Skeleton:
    """Edges and pairs hold names or 0-based indices. Where pairs contradict the names' sides, the names win."""
    require_keypoint_count(len(names))
    skeleton = Skeleton.from_names(_distinct(names, notes), sigmas=_usable_sigmas(sigmas, len(names), notes))
    mirrored = list(skeleton.mirror_pairs)
    partners = skeleton.mirror_order
    for a, b in _indices(pairs, skeleton, "Mirror pairs", notes):
        if partners[a] == a and partners[b] == b and not _same_side(skeleton.keys[a], skeleton.keys[b]):
            mirrored.append((a, b))
            partners[a], partners[b] = b, a
        elif partners[a] != b:
            pair = f"{skeleton.names[a]} and {skeleton.names[b]}"
            notes.count("Wrong mirror pairs, ignored because the names or other pairs contradict them", pair)
    return replace(skeleton, edges=_indices(edges, skeleton, "Edges", notes), mirror_pairs=tuple(mirrored))


def skeleton_of_names(names: Iterable[str], notes: Notes, edges: Iterable[Sequence[Any]] = ()) -> Skeleton:
    """For tools that name each point where it is drawn: every name once, in order of first use."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(canonical_name(name.strip()), name)
    if not first:
        notes.say(NO_KEYPOINTS)
        return AP10K
    return build_skeleton(list(first.values()), notes, edges)


def pairs_in(flip_idx: Sequence[int], notes: Notes) -> list[Pair]:
    """The mirror pairs of a YOLO `flip_idx`."""
    order = [int(index) for index in flip_idx]
    if any(not 0 <= partner < len(order) or order[partner] != index for index, partner in enumerate(order)):
        notes.say("flip_idx is ignored: it is wrong, since mirroring twice would not restore the keypoints.")
        return []
    pairs = [(index, partner) for index, partner in enumerate(order) if index < partner]
    if order and not pairs:
        notes.say("flip_idx is ignored: it is the identity, which would swap left and right in mirrored pictures.")
    return pairs


def union_of(skeletons: Iterable[Skeleton]) -> Skeleton:
    first, *others = dict.fromkeys(skeletons)
    for other in others:
        first = first.union(other)
        require_keypoint_count(len(first))
    return first


def _usable_sigmas(sigmas: Sequence[Any] | None, count: int, notes: Notes) -> list[float] | None:
    if not sigmas:
        return None
    with suppress(TypeError, ValueError):
        values = [float(sigma) for sigma in sigmas]
        if len(values) == count and all(0 < value < math.inf for value in values):
            return values
    notes.say(
        f"The file's sigmas are not {count} numbers above zero, so the usual ones are used, which changes OKS and AP."
    )
    return None


def _same_side(a: str, b: str) -> bool:
    return any(a.startswith(side) and b.startswith(side) for side in ("left_", "right_"))


def _distinct(names: Sequence[Any], notes: Notes) -> list[str]:
    taken: dict[str, str] = {}
    for index, given in enumerate(names):
        name = str(given).strip() or f"keypoint_{index}"
        while canonical_name(name) in taken:
            name = f"{name}_{index}"
            notes.count("Keypoints renamed because an earlier name means the same", f"{given} to {name}")
        taken[canonical_name(name)] = name
    return list(taken.values())


def _indices(pairs: Iterable[Sequence[Any]], skeleton: Skeleton, what: str, notes: Notes) -> tuple[Pair, ...]:
    position: dict[Any, int] = {key: index for index, key in enumerate(skeleton.keys)}
    position |= {index: index for index in range(len(skeleton))}
    found = []
    for pair in pairs:
        ends = [position.get(canonical_name(end) if isinstance(end, str) else end, -1) for end in pair]
        if len(ends) == 2 and min(ends) >= 0 and ends[0] != ends[1]:
            found.append((ends[0], ends[1]))
        else:
            notes.count(f"{what} left out because they do not join two of the keypoints", list(pair))
    return tuple(dict.fromkeys(found))
