"""`spac train` on a project, in a process of its own, so that it can be cancelled and the editor stays quick."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from spac.labelling.project import LABELS_FILE, Json

MODEL_FOLDER = "models"

_PROGRESS = re.compile(r"(\d+)% done, ([\d:]+) left")


class BackgroundTraining:
    """One run, into the project's next free folder `models/N`. A cancelled or failed run leaves nothing."""

    def __init__(self, project: Path, arguments: Sequence[str], on_trained: Callable[[Path], None]) -> None:
        """`arguments` are further options of `spac train`. `on_trained` is given the model's folder, last of all."""
        project = project.absolute()
        self.out = next(path for n in count(1) if not (path := project / MODEL_FOLDER / str(n)).exists())
        self.stage, self._line, self._share, self._ends = "running", "Starting...", 0.0, 0.0
        self._on_trained, self._cancelled = on_trained, False
        self._process = subprocess.Popen(
            [sys.executable, "-m", "spac", "train", project / LABELS_FILE, "--out", self.out, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        )
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def state(self) -> Json:
        """The stage (running, trained, cancelled or failed), the last line logged, the share done and seconds left."""
        left = max(0, round(self._ends - time.monotonic())) if self._ends else None
        return {"stage": self.stage, "line": self._line, "share": self._share, "seconds_left": left}

    def cancel(self) -> None:
        self._cancelled = True
        self._process.terminate()
        self._watcher.join()

    def _watch(self) -> None:
        with self._process as process:
            for line in filter(None, map(str.strip, process.stderr or ())):
                self._line = line
                if progress := _PROGRESS.search(line):
                    seconds = sum(int(part) * 60**n for n, part in enumerate(reversed(progress[2].split(":"))))
                    self._share, self._ends = int(progress[1]) / 100, time.monotonic() + seconds
        if process.returncode == 0:
            self._on_trained(self.out)
            self.stage = "trained"
        else:
            shutil.rmtree(self.out, ignore_errors=True)
            if not self._cancelled and process.returncode < 0:
                self._line = "The system stopped the training, perhaps for lack of memory."
            self.stage = "cancelled" if self._cancelled else "failed"
