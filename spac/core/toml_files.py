"""TOML files from users, within limits, and for them to edit."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any
from unicodedata import normalize

from spac.core.errors import SpacError

MAX_BYTES = 2**20
# tomllib needs time and memory in the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")


def read_toml(path: Path) -> dict[str, Any]:
    """A file's tables, with accents in one Unicode form."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise SpacError(f"{path} is over the limit of 1 MB for a TOML file. Check that it is the right file.")
    try:
        text = normalize("NFC", path.read_text("utf-8-sig"))
        if _DEEP_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except RecursionError:
        raise SpacError(f"{path} is nested too deeply. Check that it is the right file.") from None
    except OSError as error:
        raise SpacError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise SpacError(
            f"Cannot read {path}: {error}. Save it as UTF-8 TOML, with names in straight quotes."
        ) from error


def toml_value(value: Any) -> str:
    """A string, number, list or table, on one line."""
    if isinstance(value, dict):
        return "{ " + ", ".join(toml_line(*item) for item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # JSON's strings and numbers are TOML's too


def toml_line(key: str, value: Any) -> str:
    return f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else toml_value(key)} = {toml_value(value)}"
