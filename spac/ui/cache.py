"""The one folder that the app serves: uploads and results, under names that cannot be guessed."""

import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.images import save_image
from spac.ui import limits

_KEPT = "example"


@dataclass(frozen=True)
class Cache:
    root: Path

    @property
    def kept(self) -> "Cache":
        """A part that is never swept, for what the first screen shows."""
        return Cache(self.root / _KEPT)

    def new_folder(self) -> Path:
        folder = self.root / secrets.token_hex(16)
        folder.mkdir(parents=True)
        return folder

    def picture(self, image: Array, name: str) -> str:
        path = self.new_folder() / f"{name}.jpg"
        save_image(image, path)
        return str(path)

    def holds(self, path: str) -> bool:
        return Path(path).is_absolute() and Path(os.path.normpath(path)).is_relative_to(self.root)

    def stored(self, path: str) -> Path:
        """A file that the visitor's browser names. It may have been swept since, or belong to an earlier server."""
        if not (self.holds(path) and Path(path).is_file()):
            raise SpacError(f"{Path(path).name} has been deleted from the server. Choose it again.")
        return Path(path)

    def without_folders(self, message: str) -> str:
        """A message that names files as their visitor does."""
        return re.sub(rf"{re.escape(str(self.root))}[/\\]\w+[/\\]", "", message)

    def sweep(self, most_bytes: int = limits.CACHE_BYTES, most_seconds: float = limits.CACHE_SECONDS) -> None:
        """Delete what is too old, and then the oldest until the rest fits."""
        entries = []
        for entry in self.root.iterdir():
            with suppress(FileNotFoundError):  # uploads are renamed, and other threads sweep too
                if entry.name != _KEPT:
                    size = sum(path.stat().st_size for path in (entry, *entry.rglob("*")))
                    entries.append((entry.stat().st_mtime, size, entry))
        total = 0
        for changed, size, entry in sorted(entries, reverse=True):
            total += size
            if total > most_bytes or time.time() - changed > most_seconds:
                shutil.rmtree(entry, ignore_errors=True) if entry.is_dir() else entry.unlink(missing_ok=True)
