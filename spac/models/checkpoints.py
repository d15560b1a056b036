"""Finding a model's files, here or on the Hub, and reading them without running anything in them."""

import json
import os
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from spac.core.errors import SpacError
from spac.core.sources import announce_download, hub_hint, hub_id, is_hub_id
from spac.models.config import CONFIG_FILE, WEIGHTS_FILE
from spac.models.network import State

LOCAL_BACKBONES = "SPAC_BACKBONES"  # a folder of model folders, each named as on the Hub without its owner
PREPROCESSOR_FILE = "preprocessor_config.json"
_WEIGHT_FILES = (WEIGHTS_FILE, "pytorch_model.bin")
_BOOKKEEPING = ("numpy.", "mmengine.", "mmcv.", "builtins.getattr", "builtins.bytes")
_OLD_FORMAT_PICKLES = 4  # a magic number, a version, notes on the machine, and the checkpoint


def find_weights(source: str | Path, beside: Sequence[str] = (), *, refresh: bool = False) -> Path:
    """The weights file of a file, folder or Hub id, with any of the files `beside` it fetched too.

    A cached Hub model is used without asking the Hub, unless `refresh` asks for its newest version.
    """
    path = local_copy(source)
    if path is None:
        if not is_hub_id(source):
            advice = hub_hint(source) or " Give a model folder, a checkpoint file or a Hub id."
            raise SpacError(f"There is no model at {source}.{advice}")
        announce_download(source)
        return download_weights(hub_id(source), beside, refresh=refresh)
    for candidate in (path, *(path / name for name in _WEIGHT_FILES)):
        if candidate.is_file():
            return candidate
    raise SpacError(f"{source} holds no {WEIGHTS_FILE}. Give the folder that training wrote, or a checkpoint file.")


def local_copy(source: str | Path) -> Path | None:
    """The file or folder itself, or a Hub repository's copy under SPAC_BACKBONES."""
    if (path := Path(source).expanduser()).exists():
        return path
    mirror = os.environ.get(LOCAL_BACKBONES)
    return copy if mirror and is_hub_id(source) and (copy := Path(mirror) / path.name).is_dir() else None


def is_cached(repository: str, revision: str | None) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return any(isinstance(try_to_load_from_cache(repository, name, revision=revision), str) for name in _WEIGHT_FILES)


def download_weights(
    repository: str, beside: Sequence[str], revision: str | None = None, *, refresh: bool = False
) -> Path:
    """A Hub repository's weights file in the cache, from the commit `revision` or else the main branch."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def fetch(name: str) -> Path | None:
        cached = None if refresh else try_to_load_from_cache(repository, name, revision=revision)
        if cached is not None:  # a path, or the cache's note that there is no such file
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(hf_hub_download(repository, name, revision=revision))
        except RemoteEntryNotFoundError:
            return None

    try:
        for name in beside:
            fetch(name)
        weights = next(filter(None, map(fetch, _WEIGHT_FILES)), None)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise SpacError(f"{repository} is not a folder here, and the Hub did not serve it: {cause}") from error
    if weights is None:
        raise SpacError(f"The Hub repository {repository} holds no {WEIGHTS_FILE}.")
    return weights


def read_beside(weights: Path, name: str = CONFIG_FILE) -> dict[str, Any]:
    """A JSON file of the same model folder. Empty if there is none, or if the weights are a loose checkpoint."""
    path = weights.with_name(name)
    if weights.name not in _WEIGHT_FILES or not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise SpacError(f"{path} is not a JSON object: {error}") from error


class _Inert:
    """Stands in for the training library's own objects, so that none of their code runs."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


def _globals_in(path: Path) -> list[str]:
    """The classes and functions that a checkpoint names, found without unpickling it."""
    if zipfile.is_zipfile(path):
        return torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with path.open("rb") as file:  # torch's older format, in which mmpose publishes
        steps = (step for _ in range(_OLD_FORMAT_PICKLES) for step in pickletools.genops(file))
        named = {str(argument) for code, argument, _ in steps if code.name == "GLOBAL"}
    return [name.replace("__builtin__", "builtins").replace(" ", ".") for name in named]


def read_tensors(path: Path) -> tuple[State, dict[str, Any]]:
    """A file's tensors, and mmpose's `meta` notes if it has them."""
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path), {}
        named = _globals_in(path)
        stand_ins: list[Any] = [
            (OrderedDict if name.endswith("Dict") else _Inert, name) for name in named if name.startswith(_BOOKKEEPING)
        ]
        with torch.serialization.safe_globals(stand_ins):
            content = torch.load(path, map_location="cpu", weights_only=True)
        tensors = content.get("state_dict", content.get("model", content))
        state = {name.removeprefix("module."): value for name, value in tensors.items() if torch.is_tensor(value)}
        return state, dict(content.get("meta") or {})
    except pickle.UnpicklingError as error:
        raise SpacError(f"{path} is not a checkpoint of plain tensors, so it cannot be loaded safely.") from error
    except (safetensors.SafetensorError, RuntimeError, ValueError, EOFError, LookupError, AttributeError) as error:
        raise SpacError(f"{path} is damaged or is not a checkpoint. Download or copy it again.") from error
