"""Arguments that name files, folders or Hub repositories."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from spac.core.errors import SpacError

log = logging.getLogger(__name__)

Sources = str | Path | Sequence[str | Path]

_FILE_SUFFIXES = {
    ".json", ".yaml", ".yml", ".csv", ".tsv", ".txt", ".slp", ".h5", ".parquet", ".pth", ".pt", ".safetensors", ".onnx",
}  # fmt: skip
_FOLDER_NAMES = {
    "checkpoints", "data", "dataset", "datasets", "experiments", "exports", "labels", "model", "models", "out",
    "output", "outputs", "results", "run", "runs", "tmp", "weights",
}  # fmt: skip
# The owners of SPAC's default models.
_PUBLISHERS = {
    "facebook", "google", "latent-consistency", "lllyasviel", "madebyollin", "stable-diffusion-v1-5", "timm",
    "usyd-community",
}  # fmt: skip
_BARE_ID = re.compile(r"([A-Za-z0-9][\w.-]*)/[\w.-]+", re.ASCII)
_ADDRESS = re.compile(rf"hf:/(?:datasets/)?({_BARE_ID.pattern})", re.ASCII)  # as a Path spells hf://


def listed(sources: Sources) -> list[str | Path]:
    return [sources] if isinstance(sources, str | Path) else list(sources)


def is_hub_id(source: str | Path) -> bool:
    """Whether this is hf://owner/name, or text of the form owner/name that is unlikely to be meant as a path.

    A mistyped `runs/okapi` must not load a stranger's repository. So an owner is ruled out by a folder of its name
    here, or by a name that people give to folders.
    """
    if _ADDRESS.fullmatch(Path(source).as_posix()):
        return True
    bare = isinstance(source, str) and _BARE_ID.fullmatch(source)
    if not bare or Path(source).suffix.lower() in _FILE_SUFFIXES or Path(source).exists():
        return False
    return bare[1] in _PUBLISHERS or not (bare[1].lower() in _FOLDER_NAMES or Path(bare[1]).is_dir())


def hub_id(source: str | Path) -> str:
    """The owner/name of a Hub repository, with or without hf:// before it."""
    address = _ADDRESS.fullmatch(Path(source).as_posix())
    return address[1] if address else str(source)


def announce_download(source: str | Path) -> None:
    """Say that a name is being taken for someone's repository, where it might have meant a folder."""
    if (bare := _BARE_ID.fullmatch(str(source))) and bare[1] not in _PUBLISHERS:
        log.warning("There is no folder %s here, so the Hugging Face Hub's hf://%s is used.", source, source)


def hub_hint(source: str | Path) -> str:
    """A sentence for the error about a missing path that could be a Hub id too, with a space before it."""
    could_be = _BARE_ID.fullmatch(str(source)) and Path(source).suffix.lower() not in _FILE_SUFFIXES
    return f" If you mean the repository on the Hugging Face Hub, write hf://{source}." if could_be else ""


def require_existing(sources: Sequence[str | Path]) -> None:
    if missing := [source for source in sources if not Path(source).exists()]:
        raise SpacError(f"There is no file or folder {missing[0]}.")
