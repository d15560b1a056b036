"""Label files as text, JSON and YAML, within a size limit."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import yaml

from spac.core.errors import SpacError

MAX_FILE_BYTES = 1_000_000_000


def read_text(path: Path) -> str:
    """A file's text, in the encodings that editors and spreadsheets save."""
    from charset_normalizer import from_bytes

    readings = from_bytes(_read(path), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)  # it fits almost any bytes
    if text is None:
        raise SpacError(f"{path} is not text that can be read. Save it as UTF-8.")
    return str(text)


def read_json(path: Path) -> Any:
    content = _read(path)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SpacError(f"{path} is not valid JSON: {error}.") from error


def read_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError) as error:
        raise SpacError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def write_yaml(content: dict[str, Any], path: Path) -> None:
    path.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None), "utf-8")


def json_value(value: Any) -> Any:
    """A NumPy number or array as JSON takes it."""
    return value.tolist()


class JsonList:
    """Writes the items of a JSON list as they come, one to a line."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._separator = "\n"

    def append(self, item: Any) -> None:
        self._file.write(self._separator + json.dumps(item, default=json_value))
        self._separator = ",\n"


@contextmanager
def parsing(place: object) -> Iterator[None]:
    """Turn a missing field, or a value of the wrong kind, into one line that names `place`."""
    try:
        yield
    except SpacError:
        raise
    except KeyError as error:
        raise SpacError(f"{place} lacks the field {error}.") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise SpacError(f"{place} holds a value of the wrong kind: {error}.") from error


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SpacError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for one label file. Split it.")
    return path.read_bytes()
