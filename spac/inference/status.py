"""What became of each input."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spac.core.errors import SpacError
from spac.formats.tables import TableWriter, text_cell

log = logging.getLogger(__name__)

FOUND, NONE_FOUND, UNREADABLE = "animals found", "none found", "unreadable"


@dataclass
class InputStatus:
    """One photo or video. A video that breaks off is unreadable, and keeps the frames before the damage."""

    name: str
    pictures: int = 0  # or frames
    animals: int = 0  # the most in one picture
    problem: str = ""

    @property
    def status(self) -> str:
        return UNREADABLE if self.problem else FOUND if self.animals else NONE_FOUND

    def count(self, animals: int) -> None:
        self.pictures, self.animals = self.pictures + 1, max(self.animals, animals)

    def fail(self, error: SpacError) -> None:
        self.problem = str(error)
        log.warning("%s%s", error, f" Its first {self.pictures} frames are kept." if self.pictures else "")


@dataclass(frozen=True)
class Prediction:
    """Where `predict` wrote, and what it found."""

    out: Path
    status_file: Path
    statuses: list[InputStatus]

    @classmethod
    def at(cls, out: Path, inputs: Sequence[str | Path], overwrite: bool) -> "Prediction":
        """An empty result. Earlier predictions may be replaced, but nothing else, nor any that were edited since."""
        status_file = out.with_name(f"{out.name}.status.csv")
        if out.is_dir():
            raise SpacError(f"{out} is a folder. --out names a file, such as {out / 'keypoints.json'}.")
        if out.resolve() in [Path(source).resolve() for source in inputs]:
            raise SpacError(f"{out} is an input. Choose another --out.")
        if not overwrite and out.exists() and out.stat().st_size and not _written_before(out, status_file):
            raise SpacError(f"{out} already holds something else. Choose another --out, or add --overwrite.")
        return cls(out, status_file, [])

    def write_statuses(self) -> None:
        with self.status_file.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
            table = TableWriter(file)
            table.writerow(["input", "status", "animals", "pictures", "problem"])
            for one in self.statuses:
                table.writerow([text_cell(one.name), one.status, one.animals, one.pictures, text_cell(one.problem)])

    def to_text(self) -> str:
        counts = Counter(one.status for one in self.statuses)
        lines = [
            f"Wrote {self.out}. Inputs with animals found: {counts[FOUND]}; none found: {counts[NONE_FOUND]}; "
            f"unreadable: {counts[UNREADABLE]}. {self.status_file} lists each."
        ]
        if counts[NONE_FOUND]:
            lines.append("If animals were missed, lower --min-box-score, or try --whole-frame or another --detector.")
        return "\n".join(lines)


def _written_before(first: Path, second: Path) -> bool:
    return second.exists() and first.stat().st_mtime <= second.stat().st_mtime
