"""What checking found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spac.core.dataset import Dataset
from spac.core.errors import SpacError

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Problem:
    """One kind of fault, and the pictures that have it."""

    kind: str  # a fixed word for scripts, such as "missing"
    what: str
    advice: str
    pictures: Sequence[tuple[int, str]] = ()  # each picture's index in the dataset, and a line about it
    is_error: bool = False  # errors make a picture unfit to train on

    def __str__(self) -> str:
        found = f": {len(self.pictures):,} (first: {self.pictures[0][1]})" if self.pictures else ""
        return f"{self.what}{found}. {self.advice}"


@dataclass(frozen=True)
class CheckReport:
    dataset: Dataset
    problems: tuple[Problem, ...]
    sheet: Path | None = None

    @property
    def errors(self) -> list[str]:
        return [str(problem) for problem in self.problems if problem.is_error]

    @property
    def warnings(self) -> list[str]:
        return [str(problem) for problem in self.problems if not problem.is_error]

    def usable(self) -> Dataset:
        """The dataset without the pictures that have errors."""
        unfit = {index for problem in self.problems if problem.is_error for index, _ in problem.pictures}
        records = tuple(record for index, record in enumerate(self.dataset.records) if index not in unfit)
        if self.errors and not records:
            raise SpacError(f"No picture is usable. {self.errors[0]}")
        return replace(self.dataset, records=records)

    def to_text(self) -> str:
        counts = self._counts()
        lines = [", ".join(f"{name}: {count:,}" for name, count in counts.items()).capitalize()]
        if self.dataset.splits:
            sizes = (f"{name} {len(self.dataset.split(name)):,}" for name in self.dataset.splits)
            lines.append(f"Splits: {', '.join(sizes)}")
        for problem in self.problems:
            count = f": {len(problem.pictures):,}" if problem.pictures else ""
            lines.append(f"{'Error' if problem.is_error else 'Warning'}: {problem.what}{count}. {problem.advice}")
            lines += [f"    {about}" for _, about in problem.pictures[:_NAMES_SHOWN]]
            if len(problem.pictures) > _NAMES_SHOWN:
                lines.append(f"    and {len(problem.pictures) - _NAMES_SHOWN:,} more (--json lists all)")
        lines += [f"Note: {note}" for note in self.dataset.notes]
        lines += [] if self.problems else ["No faults found."]
        lines += [f"Contact sheet: {self.sheet}"] if self.sheet else []
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        problems = [
            {
                "kind": problem.kind,
                "severity": "error" if problem.is_error else "warning",
                "message": str(problem),
                "pictures": [
                    {"name": self.dataset.records[at].name, "detail": about} for at, about in problem.pictures
                ],
            }
            for problem in self.problems
        ]
        sheet = self.sheet and str(self.sheet)
        return self._counts() | {"problems": problems, "notes": list(self.dataset.notes), "sheet": sheet}

    def _counts(self) -> dict[str, int]:
        records, skeleton = self.dataset.records, self.dataset.skeleton
        return {
            "pictures": len(records),
            "animals": sum(len(record.keypoints) for record in records),
            "species": len({name for record in records for name in record.species}),
            "keypoints": len(skeleton),
        }
