"""`spac check`: faults in labels and their pictures."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from spac.checking.labels import label_problems, prediction_problems
from spac.checking.pictures import Inspection, inspect_all, picture_problems
from spac.checking.report import CheckReport, Problem, draw_sheet
from spac.core.dataset import Dataset
from spac.core.images import encode_image, encoding_of
from spac.core.outputs import is_replaceable, require_replaceable, write_stamped
from spac.formats.readers import read_quietly

__all__ = ["CheckReport", "Problem", "check", "find_problems"]


def check(source: str | Path, *, skeleton: str | Path | None = None, out: str | Path | None = None) -> CheckReport:
    """Look for faults in any dataset, and draw its labels on a contact sheet.

    Args:
        source: a label file, a project folder or a Hub id.
        skeleton: keypoint names, mirror pairs or renames for the labels, as `read_dataset` takes them.
        out: the contact sheet, a .jpg or .png. By default it is spac-check.jpg in the working folder, numbered if that
            name is taken. Only an unchanged sheet of the same `source` is ever replaced.

    Returns:
        The dataset, its problems and the sheet's path.
    """
    job = f"check {Path(source).resolve()}"
    sheet = _free_name(job) if out is None else Path(out)
    encoding = encoding_of(sheet)
    require_replaceable(sheet, job)
    report = find_problems(read_quietly(source, skeleton), thorough=True)
    if not report.dataset.records:
        return report
    write_stamped(sheet, encode_image(draw_sheet(report), encoding), job)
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


def _free_name(job: str) -> Path:
    names = (Path(f"spac-check-{number}.jpg" if number > 1 else "spac-check.jpg") for number in count(1))
    return next(name for name in names if is_replaceable(name, job))
