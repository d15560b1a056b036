"""What became of each input."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from spac.formats.tables import TableWriter, text_cell

FOUND, NONE_FOUND, UNREADABLE, UNFINISHED = "animals found", "none found", "unreadable", "unfinished"


@dataclass(frozen=True)
class InputStatus:
    """One photo or video. A video that breaks off is unreadable, and keeps the frames before the damage."""

    name: str
    status: str  # "animals found", "none found", "unreadable" or "unfinished"
    pictures: int  # or frames
    animals: int  # the most in one picture
    problem: str  # why it is unreadable, which of its frames are, or where a distilled model's teacher had to answer


@dataclass(frozen=True)
class Prediction:
    """Where `predict` wrote, and what it found."""

    out: Path
    status_file: Path
    statuses: list[InputStatus]
    files: list[Path]  # those with keypoints: `out`, or for DeepLabCut one for each of several videos

    def write_statuses(self, path: Path) -> None:
        with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
            table = TableWriter(file)
            table.writerow(["input", "status", "animals", "pictures", "problem"])
            for one in self.statuses:
                table.writerow([text_cell(one.name), one.status, one.animals, one.pictures, text_cell(one.problem)])

    def to_text(self) -> str:
        if not self.files:
            return f"This rank has done its share. The last rank to end writes {self.out}."
        counts = Counter(one.status for one in self.statuses)
        others = f" and {len(self.files) - 1} more" if self.files[1:] else ""
        lines = [
            f"Wrote {self.files[0]}{others}. Inputs with animals found: {counts[FOUND]}; "
            f"none found: {counts[NONE_FOUND]}; unreadable: {counts[UNREADABLE]}. {self.status_file} lists each."
        ]
        if counts[NONE_FOUND]:
            lines.append(
                "If animals were missed, lower --min-box-score or --min-pose-score, "
                "or try --whole-frame or another --detector."
            )
        return "\n".join(lines)
