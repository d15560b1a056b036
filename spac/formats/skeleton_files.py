"""Skeleton files: names for labels that lack them, mirror pairs, renames, and places on the body."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.places import Place
from spac.core.skeleton import Skeleton, canonical_name
from spac.core.toml_files import read_toml, toml_line
from spac.formats import coco, deeplabcut
from spac.formats.notes import Notes
from spac.formats.skeletons import build_skeleton, is_nameless, pairs_in
from spac.formats.text_files import parsing, read_json, read_text, read_yaml

_FIELDS = ("names", "edges", "mirror_pairs", "flip_idx", "sigmas", "rename", "places")
_READERS = {
    ".json": read_json,
    ".yaml": read_yaml,
    ".yml": read_yaml,
    ".toml": read_toml,
    ".txt": lambda path: [name for name in re.split(r"[,\r\n]", read_text(path)) if name.strip()],
}


@dataclass(frozen=True)
class SkeletonFile:
    """Every field is optional. Edges and pairs hold names, or indices from 0."""

    names: tuple[str, ...] = ()
    edges: tuple[Any, ...] = ()
    mirror_pairs: tuple[Any, ...] = ()
    sigmas: tuple[float, ...] = ()
    rename: dict[str, str] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)

    @classmethod
    def of(cls, skeleton: Skeleton) -> "SkeletonFile":
        return cls(skeleton.names, skeleton.edges, skeleton.mirror_pairs, skeleton.sigmas)

    @classmethod
    def read(cls, path: Path, notes: Notes) -> "SkeletonFile | None":
        """None for a file that holds labels, not just a skeleton."""
        if path.suffix.lower() not in _READERS or not path.is_file():
            return None
        with parsing(path):
            content = _READERS[path.suffix.lower()](path)
            if isinstance(content, list) and all(isinstance(name, str) for name in content):
                return cls(tuple(content))
            if isinstance(content, dict) and "bodyparts" in content:
                return cls.of(deeplabcut.skeleton_of(content, notes))
            if not isinstance(content, dict) or {"images", "data", "kpt_shape", "scorer"} & content.keys():
                return None
            if "keypoints" in content:  # one COCO category
                return cls.of(coco.skeleton_of(content, notes))
            if unknown := [str(key) for key in content if key not in _FIELDS]:
                raise SpacError(f"{path} has the unknown field {unknown[0]!r}. A skeleton has: {', '.join(_FIELDS)}.")
            if isinstance(content.get("names"), str):
                raise SpacError(f"In {path}, names must be a list.")
            pairs = (*(content.get("mirror_pairs") or ()), *pairs_in(content.get("flip_idx") or (), notes))
            return cls(
                tuple(map(str, content.get("names") or ())),
                tuple(map(tuple, content.get("edges") or ())),
                tuple(map(tuple, pairs)),
                tuple(map(_sigma, content.get("sigmas") or ())),
                {str(old): str(new) for old, new in (content.get("rename") or {}).items()},
                {str(name): Place.parse(name, place) for name, place in (content.get("places") or {}).items()},
            )

    def skeleton(self, notes: Notes) -> Skeleton:
        if not self.names:
            raise SpacError("The skeleton file has no list of names.")
        if self.sigmas and len(self.sigmas) != len(self.names):
            raise SpacError(f"The skeleton file has {len(self.names)} names but {len(self.sigmas)} sigmas.")
        return build_skeleton(self.names, notes, self.edges, self.mirror_pairs, self.sigmas)

    def applied_to(self, dataset: Dataset, notes: Notes) -> Dataset:
        """The same points under new names and pairs. Only nameless labels take names by position."""
        old = dataset.skeleton
        names = self._renamed(self._names_for(old), notes)
        if self.names:
            given = self.skeleton(notes)
            theirs, ours = build_skeleton(self._renamed(given.names, Notes()), notes).shared_with(
                build_skeleton(names, notes)
            )
            if len(ours) < min(len(old), len(given)):
                notes.say(
                    f"The labels keep their own keypoint names, of which {len(ours)} are in the skeleton file. "
                    "To change a name, list it under `rename`."
                )
            moved = dict(zip(theirs, ours, strict=True))
            edges, pairs = (
                [(moved[a], moved[b]) for a, b in links if a in moved and b in moved]
                for links in (given.edges, given.mirror_pairs)
            )
            sigmas = {moved[index]: given.sigmas[index] for index in moved if self.sigmas}
        else:
            if self.sigmas and len(self.sigmas) != len(old):
                raise SpacError(f"The skeleton file has {len(self.sigmas)} sigmas for {len(old)} keypoints.")
            edges, pairs, sigmas = list(self.edges), list(self.mirror_pairs), dict(enumerate(self.sigmas))
        new = build_skeleton(names, notes, edges or old.edges, pairs or old.mirror_pairs)
        usual = [
            was if old.keys[index] == new.keys[index] else new.sigmas[index] for index, was in enumerate(old.sigmas)
        ]
        new = replace(new, sigmas=tuple(sigmas.get(index, sigma) for index, sigma in enumerate(usual)))
        records = tuple(replace(one, keypoints=replace(one.keypoints, skeleton=new)) for one in dataset.records)
        return replace(dataset, skeleton=new, records=records)

    def _names_for(self, old: Skeleton) -> tuple[str, ...]:
        if not self.names or not is_nameless(old):
            return old.names
        if len(self.names) != len(old):
            raise SpacError(f"The skeleton has {len(self.names)} names, but the labels have {len(old)} keypoints.")
        return self.names

    def _renamed(self, names: tuple[str, ...], notes: Notes) -> list[str]:
        rename = {canonical_name(old): new for old, new in self.rename.items()}
        keys = [canonical_name(name) for name in names]
        for old in self.rename:
            notes.count("Renames that match no keypoint", old, canonical_name(old) not in keys)
        renamed = [rename.get(key, name) for name, key in zip(names, keys, strict=True)]
        Skeleton.from_names(renamed)  # refuses a rename onto a name that is in use
        return renamed


def skeleton_text(skeleton: Skeleton, places: dict[str, Place]) -> str:
    """A skeleton file in TOML. `places` is by canonical name."""
    names = skeleton.names
    links = {key: [(names[a], names[b]) for a, b in getattr(skeleton, key)] for key in ("edges", "mirror_pairs")}
    lines = [toml_line(key, value) for key, value in {"names": names, **links, "sigmas": skeleton.sigmas}.items()]
    lines += [
        "",
        "# A shift is forward, up and to the animal's right, in shares of the height of its back.",
        "[places]",
    ]
    lines += [toml_line(names[skeleton.keys.index(key)], place.to_dict()) for key, place in places.items()]
    return "\n".join([*lines, ""])


def _sigma(value: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 < float(value) < math.inf:
            return float(value)
    raise SpacError(f"A skeleton's sigmas must be numbers above zero, not {value}.")
