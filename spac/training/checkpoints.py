"""A run's folder: whose it is, and the checkpoint from which it resumes."""

import errno
import io
import json
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from spac.core.errors import SpacError
from spac.core.folders import RUN_FILE
from spac.core.outputs import file_digest, write_whole
from spac.models.config import CONFIG_FILE, WEIGHTS_FILE

log = logging.getLogger(__name__)

SETTINGS_FILE, CHECKPOINT_FILE, REPORT_FILE, LOG_FOLDER = RUN_FILE, "checkpoint.pt", "report.json", "logs"
ROUNDS_FOLDER = "checkpoint-rounds"  # of self-training and distilling; it goes when the run ends


def claim(out: Path, settings: dict[str, Any]) -> None:
    """Record the run's settings, or make sure that they are those of the run already there."""
    path, text = out / SETTINGS_FILE, json.dumps(settings, indent=1)
    # A run that stopped before it saved anything has nothing to lose.
    if not any((out / name).exists() for name in (CHECKPOINT_FILE, ROUNDS_FOLDER, WEIGHTS_FILE, REPORT_FILE)):
        write_whole(path, text)
    theirs = read_run_file(path)
    if changed := [name for name, value in json.loads(text).items() if theirs.get(name) != value]:
        remedy = (
            "Its labels or photos have changed, so"
            if set(changed) <= {"data", "unlabelled"}
            else "Repeat its command to resume it, or"
        )
        raise SpacError(
            f"{out} holds a run with other settings ({', '.join(changed)}). {remedy} choose another --out. "
            "To go on from a finished model, give it to `spac train` as --init."
        )


@contextmanager
def resumable(out: Path) -> Iterator[None]:
    """Say that a run goes on where Ctrl-C or a full disk stopped it."""
    try:
        yield
    except KeyboardInterrupt:
        log.warning("Run the same command again to resume.")
        raise
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise SpacError(f"There is no room left for {out}. Make some, and the same command resumes.") from error


def finished_report(out: Path) -> dict[str, Any] | None:
    """The saved report, if the run has ended and its model is still there as it was saved."""
    if not (out / REPORT_FILE).exists():
        return None
    report = read_run_file(out / REPORT_FILE)
    if (out / WEIGHTS_FILE).exists() and file_digest(out / WEIGHTS_FILE).hex() != report.get("weights_digest"):
        raise SpacError(f"{out / WEIGHTS_FILE} is not the file that this run saved. Delete it to train again.")
    if all((out / name).exists() for name in (WEIGHTS_FILE, CONFIG_FILE)):
        return report
    log.warning("The model in %s is gone, so it is trained again.", out)
    (out / REPORT_FILE).unlink()
    return None


def read_run_file(path: Path) -> dict[str, Any]:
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
