"""A run's folder: whose it is, and the checkpoint from which it resumes."""

import io
import json
import pickle
from pathlib import Path
from typing import Any

import torch

from spac.core.errors import SpacError
from spac.core.outputs import write_whole
from spac.models.config import RUN_FILE, WEIGHTS_FILE

SETTINGS_FILE, CHECKPOINT_FILE, REPORT_FILE, LOG_FOLDER = RUN_FILE, "checkpoint.pt", "report.json", "logs"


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
    write_whole(out / CHECKPOINT_FILE, content.getvalue())


def read_checkpoint(out: Path) -> dict[str, Any] | None:
    path = out / CHECKPOINT_FILE
    try:
        return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None
    except (RuntimeError, EOFError, OSError, LookupError, pickle.UnpicklingError) as error:
        raise SpacError(f"{path} is damaged. Delete it to start the run again.") from error
