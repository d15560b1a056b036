"""`spac check`: faults in labels and their pictures."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from spac.checking.labels import label_problems, prediction_problems
from spac.checking.pictures import Inspection, inspect_all, picture_problems
from spac.checking.report import CheckReport, Problem, draw_sheet
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.images import save_image
from spac.formats.readers import read_quietly

__all__ = ["CheckReport", "Problem", "check", "find_problems"]


def check(source: str | Path, *, skeleton: str | Path | None = None, out: str | Path | None = None) -> CheckReport:
    """Look for faults in any dataset, and draw its labels on a contact sheet.

    The sheet goes to `out`, or else to spac-check.jpg in the working folder, numbered if that name is taken.
    """
    report = find_problems(read_quietly(source, skeleton), thorough=True)
    if not report.dataset.records:
        return report
    sheet = _free_name() if out is None else Path(out)
    images = (record.image for record in report.dataset.records)
    if sheet.exists() and any(isinstance(image, Path) and image.exists() and image.samefile(sheet) for image in images):
        raise SpacError(f"{sheet} is one of the labelled pictures. Choose another name for the contact sheet.")
    save_image(draw_sheet(report), sheet)
    return replace(report, sheet=sheet)


def find_problems(dataset: Dataset, *, thorough: bool = False, inspections: Sequence[Inspection] = ()) -> CheckReport:
    """Run every check. Renders' labels are exact, and those in shards are decoded only if `thorough`."""
    records = dataset.records
    if not records:
        return CheckReport(
            dataset, (Problem("empty", "The labels list no pictures", "Check the file.", is_error=True),)
        )
    if dataset.synthetic and not thorough and not isinstance(records[0].image, Path):
        return CheckReport(dataset, ())
    inspections = inspections or inspect_all(records)
    problems = tuple(picture_problems(records, inspections))
    problems += tuple(prediction_problems(dataset))
    if not dataset.synthetic:
        sizes = [seen.size or record.size for record, seen in zip(records, inspections, strict=True)]
        problems += tuple(label_problems(dataset, sizes))
    return CheckReport(dataset, problems)


def _free_name() -> Path:
    names = (Path(f"spac-check-{number}.jpg" if number > 1 else "spac-check.jpg") for number in count(1))
    return next(name for name in names if not name.exists())
