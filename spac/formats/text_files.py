"""Label files as text, JSON and YAML, within a size limit."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import yaml

from spac.core.errors import SpacError

MAX_FILE_BYTES = 1_000_000_000
MAX_YAML_BYTES = 2_000_000  # also with its aliases written out


def read_text(path: Path, errors: str = "strict") -> str:
    """A file's text, in UTF-8 or UTF-16. Windows' code pages cannot be told apart, so they are refused.

    With `errors="replace"` any bytes are taken, for a look at a file that may not be ours.
    """
    content = read_bytes(path)
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SpacError(
            f"Line {line} of {path} is not UTF-8: it may be in Windows-1250 or Windows-1252, whose accented letters "
            "cannot be told apart. Save it as UTF-8 (in Excel, as CSV UTF-8)."
        ) from error


def read_json(path: Path) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SpacError(f"{path} is not valid JSON: {error}.") from error


class _TextLoader(yaml.SafeLoader):
    """Reads only plain whole numbers and null as anything but text, so names such as `no` and `010` stay as written."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 - PyYAML's own class attribute


for _tag, _pattern in {"int": "0|-?[1-9][0-9]{0,17}", "null": "null|~|", "merge": "<<"}.items():
    _TextLoader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def read_yaml(path: Path, errors: str = "strict") -> Any:
    """Mappings, lists, whole numbers, None and text. Fractions and booleans come as text."""
    too_large = SpacError(
        f"{path} is over the limit of {MAX_YAML_BYTES:,} bytes for YAML, with its aliases written out."
    )
    if path.stat().st_size > MAX_YAML_BYTES:
        raise too_large
    try:
        loader = _TextLoader(read_text(path, errors))
        if (root := loader.get_single_node()) is None:
            return None
        if _length_written_out(root, {}) > MAX_YAML_BYTES:
            raise too_large
        return loader.construct_document(root)
    except (yaml.YAMLError, RecursionError) as error:
        raise SpacError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def _length_written_out(node: yaml.Node, known: dict[yaml.Node, int]) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1 + len(node.value)
    if node not in known:
        children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        known[node] = 1 + sum(_length_written_out(child, known) for child in children)
    return known[node]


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


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SpacError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for one label file. Split it.")
    return path.read_bytes()
