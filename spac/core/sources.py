"""Arguments that name files, folders or Hub repositories."""

import re
from collections.abc import Sequence
from pathlib import Path

Sources = str | Path | Sequence[str | Path]

_FILE_SUFFIXES = {
    ".json", ".yaml", ".yml", ".csv", ".tsv", ".txt", ".slp", ".h5", ".parquet", ".pth", ".pt", ".safetensors", ".onnx",
}  # fmt: skip


def listed(sources: Sources) -> list[str | Path]:
    return [sources] if isinstance(sources, str | Path) else list(sources)


def is_hub_id(source: str | Path) -> bool:
    """Whether this is text of the form owner/name that cannot be meant as a path here.

    A mistyped `runs/okapi` must never load a stranger's repository, so a folder named like the owner rules it out.
    """
    if not isinstance(source, str) or not re.fullmatch(r"[A-Za-z0-9][\w.-]*/[\w.-]+", source, re.ASCII):
        return False
    return Path(source).suffix.lower() not in _FILE_SUFFIXES and not Path(source).parent.is_dir()
