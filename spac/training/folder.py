"""A run's folder: whose it is, and the checkpoint from which it resumes."""

import io
import json
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from spac.core.errors import SpacError
from spac.formats.parquet_folder import PARTIAL, replacing, write_whole
from spac.models.config import WEIGHTS_FILE

SETTINGS_FILE, CHECKPOINT_FILE, REPORT_FILE, LOG_FOLDER = "spac-run.json", "checkpoint.pt", "report.json", "logs"
_LOCK_FILE = ".lock"


def require_free_or_ours(out: Path) -> None:
    """Refuse a place that holds anything but a training run."""
    if not out.exists() or (out / SETTINGS_FILE).is_file():
        return
    if not out.is_dir() or any(not entry.name.startswith(".") for entry in out.iterdir()):
        raise SpacError(f"{out} already holds something else. Choose a new or empty folder for --out.")


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / _LOCK_FILE).acquire(timeout=0)
    except Timeout as error:
        raise SpacError(f"Another run is training into {out}. Wait for it, or choose another --out.") from error
    with lock:
        for leftover in out.glob(f".*{PARTIAL}"):  # of a run that was killed while it saved
            leftover.unlink()
        yield


def claim(out: Path, settings: dict[str, Any]) -> None:
    """Record the run's settings, or make sure that they are those of the run already there."""
    path, text = out / SETTINGS_FILE, json.dumps(settings, indent=1)
    # A run that stopped before it saved anything has nothing to lose.
    if not any((out / name).exists() for name in (CHECKPOINT_FILE, WEIGHTS_FILE, REPORT_FILE)):
        write_whole(path, text)
    theirs = read_json(path)
    if changed := [name for name, value in json.loads(text).items() if theirs.get(name) != value]:
        raise SpacError(
            f"{out} holds a run with other settings ({', '.join(changed)}). Repeat its command to resume it, "
            "or choose another --out. To go on from a finished model, give it as --init."
        )


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise SpacError(f"{path} is damaged. Choose another --out.") from error


def write_checkpoint(out: Path, state: dict[str, Any]) -> None:
    content = io.BytesIO()
    torch.save(state, content)  # writing to a file, torch can hide a full disk behind an error of its own
    with replacing(out / CHECKPOINT_FILE) as partial, partial.open("wb") as file:
        file.write(content.getbuffer())
        file.flush()
        os.fsync(file.fileno())


def read_checkpoint(out: Path) -> dict[str, Any] | None:
    path = out / CHECKPOINT_FILE
    try:
        return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None
    except (RuntimeError, EOFError, OSError, LookupError, pickle.UnpicklingError) as error:
        raise SpacError(f"{path} is damaged. Delete it to start the run again.") from error
