"""Named keypoints, and how they join and mirror. Skeletons meet by name, never by count."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any
from unicodedata import normalize

from spac.core.errors import SpacError

Pair = tuple[int, int]

DEFAULT_SIGMA = 0.07
_LOWER = r"[^\W\d_A-Z]"
_WORD = re.compile(rf"[A-Z]+(?!{_LOWER})|[A-Z]?{_LOWER}+|\d+")
_SIDES = {"l": "left", "r": "right", "left": "left", "right": "right"}
_LIMBS = {"f": "front", "fore": "front", "b": "back", "h": "back", "hind": "back", "rear": "back"}
_LEG_CODE = re.compile("([lr])([fbh])|([fbh])([lr])")
_RUN_TOGETHER = re.compile("(left|right)?(?:(front|fore|back|hind)(?=paw|hoof|foot|leg))?(.*)")
# Only names that mean one joint on every animal. Elbows, knees, wrists and ankles differ between datasets.
_ALIASES = {
    "tail_base": "root_of_tail", "tailbase": "root_of_tail", "base_of_tail": "root_of_tail",
    "tail_root": "root_of_tail", "snout": "nose", "wither": "withers",
    "front_hoof": "front_paw", "back_hoof": "back_paw",
}  # fmt: skip
# What anatomists call the built-in keypoints. A skeleton may hold both words, for two points, so these are no aliases.
_SYNONYMS = {
    "carpus": "elbow", "stifle": "hip", "hock": "knee",
    "hand": "front_paw", "front_foot": "front_paw", "foot": "back_paw", "back_foot": "back_paw",
    "ear_base": "ear", "earbase": "ear", "tail_end": "tail_tip", "tailtip": "tail_tip", "back_middle": "mid_back",
}  # fmt: skip
_INITIAL = re.compile("([lr])(eye|ear|shoulder|elbow|carpus|wrist|hand|hip|stifle|knee|hock|ankle|foot)")


@lru_cache(maxsize=4096)
def canonical_name(name: str) -> str:
    """One spelling to match by: `L_F_Paw`, `LeftFrontPaw` and `front paw (left)` give `left_front_paw`."""
    words = [part for word in _WORD.findall(normalize("NFC", name)) for part in _parts(word.lower())]
    sides = [word for word in words if word in _SIDES]
    side = ""
    if len(sides) == 1 and len(words) > 1:
        side, words = f"{_SIDES[sides[0]]}_", [_LIMBS.get(word, word) for word in words if word not in _SIDES]
    joint = "_".join(words)
    return side + _ALIASES.get(joint, joint) or name


def _parts(word: str) -> list[str]:
    """`lf` and `leftforepaw` are several words."""
    found = _LEG_CODE.fullmatch(word) or _RUN_TOGETHER.fullmatch(word)
    return [part for part in found.groups() if part] if found else [word]


def _with_side(key: str) -> str:
    """`rshoulder` is `right_shoulder`."""
    return f"{_SIDES[found[1]]}_{found[2]}" if (found := _INITIAL.fullmatch(key)) else key


@lru_cache(maxsize=4096)
def _meaning(key: str) -> str:
    """The built-in name that a canonical one stands for: `left_hock` and `lhock` give `left_knee`."""
    key = _with_side(key)
    joint = re.sub("^(left|right)_", "", key)
    return key.removesuffix(joint) + _SYNONYMS.get(joint, joint)


@dataclass(frozen=True)
class Skeleton:
    """Keypoint names as their owner spells them. Edges and mirror pairs are 0-based indices into `names`."""

    names: tuple[str, ...]
    edges: tuple[Pair, ...]
    mirror_pairs: tuple[Pair, ...]
    sigmas: tuple[float, ...]

    def __post_init__(self) -> None:
        if not self.names:
            raise SpacError("A skeleton needs at least one keypoint name.")
        counts = Counter(self.keys)
        if repeated := [name for name, key in zip(self.names, self.keys, strict=True) if counts[key] > 1]:
            raise SpacError(f"These keypoint names mean the same point: {', '.join(repeated)}. Rename one.")
        if len(self.sigmas) != len(self):
            raise SpacError(f"The skeleton has {len(self)} keypoints but {len(self.sigmas)} sigmas.")
        if any(not 0 <= index < len(self) for pair in self.edges + self.mirror_pairs for index in pair):
            raise SpacError(f"An edge or mirror pair points outside the skeleton's {len(self)} keypoints.")
        mirrored = [index for pair in self.mirror_pairs for index in pair]
        if len(set(mirrored)) != len(mirrored):
            raise SpacError("A keypoint stands twice among the mirror pairs.")

    @classmethod
    def from_names(
        cls, names: Iterable[str], edges: Iterable[Pair] = (), sigmas: Sequence[float] | None = None
    ) -> "Skeleton":
        """Build a skeleton whose mirror pairs, and sigmas unless given, follow from its names."""
        names = tuple(names)
        keys = [canonical_name(name) for name in names]
        keys = [key if _with_side(key) in keys else _with_side(key) for key in keys]
        position = {key: index for index, key in enumerate(keys)}
        pairs = tuple(
            (index, position[other])
            for index, key in enumerate(keys)
            if key.startswith("left_") and (other := key.replace("left_", "right_", 1)) in position
        )
        if sigmas is None:
            sigmas = [_SIGMAS.get(re.sub("^(left|right)_", "", key), DEFAULT_SIGMA) for key in keys]
        return cls(names, tuple((int(a), int(b)) for a, b in edges), pairs, tuple(sigmas))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Skeleton":
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        edges, mirror_pairs = (tuple((a, b) for a, b in saved[field]) for field in ("edges", "mirror_pairs"))
        return cls(tuple(saved["names"]), edges, mirror_pairs, tuple(saved["sigmas"]))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The canonical names, by which skeletons are matched."""
        return tuple(canonical_name(name) for name in self.names)

    @property
    def mirror_order(self) -> list[int]:
        """For each keypoint, the one that it becomes in a mirrored picture."""
        partners = dict(self.mirror_pairs) | {b: a for a, b in self.mirror_pairs}
        return [partners.get(index, index) for index in range(len(self))]

    @property
    def has_both_plans(self) -> bool:
        """Whether it holds the keypoints of four-footed animals and those of primates, as a starter's does."""
        return {*AP10K.keys, *OPENMONKEY.keys} <= set(self.keys)

    def shared_with(self, other: "Skeleton") -> tuple[list[int], list[int]]:
        """Indices here and in `other` of the keypoints that both have, in this skeleton's order.

        Keypoints of the same name meet first. Those left over may then meet as synonyms, such as a hock and a knee.
        """
        theirs = {key: index for index, key in enumerate(other.keys)}
        partners = {index: theirs.pop(key) for index, key in enumerate(self.keys) if key in theirs}
        spare = {_meaning(key): index for key, index in theirs.items()}
        for index, key in enumerate(self.keys):
            if index not in partners and _meaning(key) in spare:
                partners[index] = spare.pop(_meaning(key))
        ours = sorted(partners)
        return ours, [partners[index] for index in ours]

    def names_outside(self, other: "Skeleton") -> tuple[str, ...]:
        """The keypoints here that `other` lacks."""
        shared, _ = self.shared_with(other)
        return tuple(name for index, name in enumerate(self.names) if index not in shared)

    def union(self, other: "Skeleton") -> "Skeleton":
        """This skeleton, followed by the keypoints that only `other` has."""
        ours, theirs = self.shared_with(other)
        added = [index for index in range(len(other)) if index not in theirs]
        moved = dict(zip(theirs + added, [*ours, *range(len(self), len(self) + len(added))], strict=True))
        edges = [(moved[a], moved[b]) for a, b in other.edges]
        pairs = [(moved[a], moved[b]) for a, b in other.mirror_pairs]
        paired = {index for pair in self.mirror_pairs for index in pair}
        return Skeleton(
            self.names + tuple(other.names[index] for index in added),
            self.edges + tuple(edge for edge in edges if edge not in self.edges and edge[::-1] not in self.edges),
            self.mirror_pairs + tuple(pair for pair in pairs if paired.isdisjoint(pair)),
            self.sigmas + tuple(other.sigmas[index] for index in added),
        )


_SIGMAS = {
    "eye": 0.025, "nose": 0.026, "head": 0.035, "neck": 0.035, "root_of_tail": 0.035, "tail": 0.062,
    "shoulder": 0.079, "elbow": 0.072, "front_paw": 0.062, "wrist": 0.062,
    "hip": 0.107, "knee": 0.087, "back_paw": 0.089, "ankle": 0.089,
}  # fmt: skip

AP10K = Skeleton.from_names(
    (
        "left_eye", "right_eye", "nose", "neck", "root_of_tail",
        "left_shoulder", "left_elbow", "left_front_paw", "right_shoulder", "right_elbow", "right_front_paw",
        "left_hip", "left_knee", "left_back_paw", "right_hip", "right_knee", "right_back_paw",
    ),
    edges=(
        (0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5), (5, 6), (6, 7), (3, 8), (8, 9), (9, 10),
        (4, 11), (11, 12), (12, 13), (4, 14), (14, 15), (15, 16),
    ),
)  # fmt: skip

OPENMONKEY = Skeleton.from_names(
    (
        "right_eye", "left_eye", "nose", "head", "neck",
        "right_shoulder", "right_elbow", "right_wrist", "left_shoulder", "left_elbow", "left_wrist",
        "hip", "right_knee", "right_ankle", "left_knee", "left_ankle", "tail",
    ),
    edges=(
        (0, 2), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6), (6, 7), (4, 8), (8, 9), (9, 10),
        (4, 11), (11, 12), (12, 13), (11, 14), (14, 15), (11, 16),
    ),
)  # fmt: skip

# Points that people often label, but that neither benchmark has.
_LANDMARKS = Skeleton.from_names(
    (
        "left_ear", "right_ear", "chin", "throat", "withers", "mid_back", "tail_tip",
        "left_shoulder_joint", "right_shoulder_joint", "left_hip_joint", "right_hip_joint",
    ),
    edges=((2, 3), (4, 5), (4, 7), (4, 8), (5, 9), (5, 10)),
)  # fmt: skip

SKELETONS = {"ap10k": AP10K, "openmonkey": OPENMONKEY, "both": AP10K.union(OPENMONKEY)}
SKELETONS["full"] = SKELETONS["both"].union(_LANDMARKS)

# The points of `full` that mean nothing on the other body plan, or repeat one of its own.
PRIMATE_ONLY = OPENMONKEY.names_outside(AP10K)
FOUR_FOOTED_ONLY = (*AP10K.names_outside(OPENMONKEY), "withers", *(n for n in _LANDMARKS.names if n.endswith("joint")))
