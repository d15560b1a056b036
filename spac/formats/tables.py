"""CSV as spreadsheets save it, and text that they will not run as a formula."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from spac.core.errors import SpacError

MAX_COORDINATE = 1e7

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# A spreadsheet that is set to another separator begins new cells inside ours.
_INNER_FORMULA = r"""(?=['" ]*[=+\-@])"""
_UNESCAPED, _ESCAPED = (re.compile(rf"([;\t\r\n]){mark}{_INNER_FORMULA}") for mark in ("", "'"))
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')
_BLANKS = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "<na>", "-"})
_GROUPED = {
    mark: re.compile(rf"[+-]?\d{{1,3}}([{marks}]\d{{3}})+(\{mark}\d*)?") for mark, marks in ((".", ", '"), (",", ". '"))
}
_PLAINLY_DECIMAL_COMMA = re.compile(r",(\d{1,2}|\d{4,})$")


@dataclass(frozen=True)
class Table:
    """The rows of a CSV file that are not blank, each with its line number."""

    path: Path
    text: str
    delimiter: str

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(self.text, newline=""), delimiter=self.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise SpacError(f"Line {reader.line_num} of {self.path} is not valid CSV: {error}.") from error

    def decimal_mark(self, columns: Sequence[int]) -> str:
        """Whichever of "." and "," more of the numbers in `columns` use."""
        commas = dots = 0
        for _, cells in self.rows():
            for cell in cells_at(cells, columns):
                if cell.rfind(",") > cell.rfind("."):
                    commas += self.delimiter != "," or bool(_PLAINLY_DECIMAL_COMMA.search(cell))
                else:
                    dots += "." in cell
            if commas + dots > 1000:
                break
        return "," if commas > dots else "."

    def numbers(self, cells: Iterable[str], decimal_mark: str, line: int) -> list[float]:
        """Cells as floats, with NaN for blanks."""
        values = []
        for cell in cells:
            try:
                values.append(_number(cell, decimal_mark))
            except ValueError:
                raise SpacError(
                    f"Line {line} of {self.path} has {cell!r} where a coordinate belongs. If a spreadsheet changed "
                    "it, open the original again with the decimal mark set to a point."
                ) from None
        return values


class TableWriter:
    """Writes every CSV file of ours. Unlike `csv.writer`, it also quotes what other separators would split."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def writerow(self, cells: Iterable[object]) -> None:
        """Text from users goes through `text_cell` first. None is a blank."""
        texts = ("" if cell is None else str(cell) for cell in cells)
        quoted = ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text for text in texts)
        self._file.write(",".join(quoted) + "\r\n")


def find_table(path: Path, text: str, header_cell: str) -> Table | None:
    """The table that has `header_cell` in its header, split by whichever separator follows that cell."""
    found = re.search(rf"\b{header_cell}\"? *([,;\t|])", text, re.IGNORECASE)
    return Table(path, text, found[1]) if found else None


def cells_at(cells: Sequence[str], columns: Iterable[int]) -> list[str]:
    """Spreadsheets may leave off a row's trailing blanks."""
    return [cells[column] if column < len(cells) else "" for column in columns]


def text_cell(text: object) -> str:
    """Text that a spreadsheet shows, and does not run."""
    cell = _UNESCAPED.sub(r"\1'", str(text))
    return f"'{cell}" if _FORMULA.match(cell) else cell


def cell_text(cell: str) -> str:
    """The inverse of `text_cell`."""
    return _ESCAPED.sub(r"\1", cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell)


def cell_id(cell: str) -> int | str | None:
    text = cell_text(cell)
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) else text or None


def number_cells(values: Iterable[float]) -> list[str]:
    return [repr(value) if math.isfinite(value) else "" for value in values]


def _number(cell: str, decimal_mark: str) -> float:
    if cell.lower() in _BLANKS:
        return math.nan
    text = cell.replace("\xa0", " ").replace("\u202f", " ").replace("\u2212", "-")
    if _GROUPED[decimal_mark].fullmatch(text):
        text = re.sub(rf"[^\d+\-{decimal_mark}]", "", text)
    value = float(text.replace(decimal_mark, "."))
    if abs(value) > MAX_COORDINATE:  # a spreadsheet took the decimal point for a thousands mark
        raise ValueError(cell)
    return value
