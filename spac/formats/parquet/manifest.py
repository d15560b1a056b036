"""A dataset's manifest, and the names of the files in its folder."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from spac.core.errors import SpacError
from spac.core.outputs import write_whole
from spac.core.skeleton import Skeleton

FORMAT_VERSION = 1
MANIFEST, CARD, PREVIEW = "spac.json", "README.md", "preview.jpg"
SHARD_ROWS = 128
# Stands for the folder of backgrounds in commands, as it is often named after the field site. SPAC 0.1.0 named it.
BACKGROUNDS = "BACKGROUNDS_DIR"
_BACKGROUNDS = re.compile(r"""--backgrounds (?:'[^']*'|"'"|[^\s'])+""")
_SHARD_NAME = re.compile(r"data/(\w+)/(\w+)-\d+\.parquet")


@dataclass(frozen=True)
class Shard:
    """One file, which holds pictures of one species in one split."""

    name: str
    indices: Sequence[int]  # each picture's place in the whole dataset

    @property
    def split(self) -> str:
        return species_and_split(self.name)[1]


@dataclass(frozen=True)
class Contents:
    """What a finished folder holds."""

    shards: dict[str, dict[str, int]]  # by name: its "rows", "animals" and "bytes"
    digest: str
    dropped: int = 0  # planned pictures that painting rejected
    guarded: int = 0  # kept pictures that the label guard checked
    repainted: int = 0  # kept pictures that took more than one painting

    def __post_init__(self) -> None:
        for name, counts in self.shards.items():
            species_and_split(name)
            if not all(isinstance(counts[key], int) for key in ("rows", "animals", "bytes")):
                raise SpacError(f"the counts of {name} are not whole numbers")

    @property
    def rows(self) -> int:
        return sum(shard["rows"] for shard in self.shards.values())


@dataclass(frozen=True)
class Manifest:
    """What a folder is, and how it was made. It holds no local paths."""

    skeleton: Skeleton
    synthetic: bool
    settings: dict[str, Any] = field(default_factory=dict)  # JSON values: everything that decides the rows
    commands: tuple[str, ...] = ()
    contents: Contents | None = None  # None until the last shard is written

    @classmethod
    def read(cls, folder: Path, name: str = MANIFEST) -> "Manifest":
        path = folder / name
        try:
            saved = json.loads(path.read_bytes())
            if saved["format_version"] > FORMAT_VERSION:
                raise SpacError(f"it has format version {saved['format_version']}, which needs a newer SPAC")
            contents = Contents(**saved["contents"]) if saved["contents"] else None
            skeleton = Skeleton.from_dict(saved["skeleton"])
            commands = tuple(_BACKGROUNDS.sub(f"--backgrounds {BACKGROUNDS}", one) for one in saved["commands"])
            return cls(skeleton, saved["synthetic"], saved["settings"], commands, contents)
        except (AttributeError, KeyError, TypeError) as error:
            raise SpacError(f"{path} is not a SPAC dataset's manifest ({error!r}).") from error
        except ValueError as error:
            raise SpacError(f"Cannot read {path}: {error}.") from error

    @property
    def shows_photos(self) -> bool:
        """Whether renders have someone's photos as their backgrounds."""
        return bool(self.settings.get("scene", {}).get("backgrounds"))

    def write(self, folder: Path, name: str = MANIFEST) -> None:
        write_whole(folder / name, json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1))

    def differences(self, other: "Manifest") -> list[str]:
        """The names of the settings that would make two folders' rows differ."""
        ours, theirs = (
            dict(_flatten(json.loads(json.dumps({**one.settings, "skeleton": one.skeleton.names}))))
            for one in (self, other)
        )
        return sorted({key[-1] for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key)})


def _flatten(settings: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*above, key))
        else:
            yield (*above, key), value


def plan_shards(groups: Mapping[tuple[str, str], Sequence[int]], rows: int = SHARD_ROWS) -> list[Shard]:
    """Cut the indices of each (species, split) into files. Names that spell the same folder share it."""
    merged: dict[str, list[int]] = {}
    for (species, split), indices in groups.items():
        merged.setdefault(f"data/{_file_word(species)}/{_file_word(split)}", []).extend(indices)
    shards = [
        Shard(f"{stem}-{start // rows:05d}.parquet", indices[start : start + rows])
        for stem, indices in merged.items()
        for start in range(0, len(indices), rows)
    ]
    return sorted(shards, key=lambda shard: shard.indices[0])


def _file_word(name: str) -> str:
    """A name that is safe as a file, a config and a split. `datasets` keeps two names for itself."""
    word = re.sub(r"\W+", "_", name.lower())[:60].strip("_") or "unnamed"
    return f"{word}_" if word in ("all", "default") else word


def species_and_split(shard_name: str) -> tuple[str, str]:
    if not (match := _SHARD_NAME.fullmatch(shard_name)):
        raise SpacError(f"{shard_name!r} is not a shard's name")
    return match[1], match[2]
