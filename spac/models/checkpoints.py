"""Finding a model's files, here or on the Hub, and reading them without running anything in them."""

import json
import os
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from spac.core.errors import SpacError
from spac.core.sources import is_hub_id
from spac.models.config import BACKBONES, CONFIG_FILE, WEIGHTS_FILE
from spac.models.network import State

LOCAL_BACKBONES = "SPAC_BACKBONES"  # a folder of model folders, each named as on the Hub without its owner
PREPROCESSOR_FILE = "preprocessor_config.json"
_WEIGHT_FILES = (WEIGHTS_FILE, "pytorch_model.bin")
_BOOKKEEPING = ("numpy.", "mmengine.", "mmcv.", "builtins.getattr")


def find_weights(source: str | Path, beside: Sequence[str] = (), *, refresh: bool = False) -> Path:
    """The weights file of a file, folder or Hub id, with any of the files `beside` it fetched too.

    A cached Hub model is used without asking the Hub, unless `refresh` asks for its newest version.
    """
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if not path.is_dir():
        if not is_hub_id(source) and source not in BACKBONES.values():
            raise SpacError(f"There is no model at {source}. Give a model folder, a checkpoint file or a Hub id.")
        mirror = os.environ.get(LOCAL_BACKBONES)
        if not mirror or not (path := Path(mirror) / path.name).is_dir():
            path = _download(str(source), beside, refresh)
    if found := _first_present(path, _WEIGHT_FILES):
        return found
    raise SpacError(f"{source} holds no {WEIGHTS_FILE}. Give the folder that training wrote, or a checkpoint file.")


def _first_present(folder: Path, names: Sequence[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _download(repository: str, beside: Sequence[str], refresh: bool) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def fetch(name: str) -> Path | None:
        cached = None if refresh else try_to_load_from_cache(repository, name)
        if cached is not None:  # a path, or the cache's note that there is no such file
            return Path(cached).parent if isinstance(cached, str) else None
        try:
            return Path(hf_hub_download(repository, name)).parent
        except RemoteEntryNotFoundError:
            return None

    try:
        for name in beside:
            fetch(name)
        folder = next(filter(None, map(fetch, _WEIGHT_FILES)), None)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise SpacError(f"{repository} is not a folder here, and the Hub did not serve it: {cause}") from error
    if folder is None:
        raise SpacError(f"The Hub repository {repository} holds no {WEIGHTS_FILE}.")
    return folder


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


def read_tensors(path: Path) -> tuple[State, dict[str, Any]]:
    """A file's tensors, and mmpose's `meta` notes if it has them."""
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path), {}
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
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
