"""The .h5 tables that DeepLabCut saves through pandas. pandas would unpickle parts of them, so h5py is used."""

import csv
import io
import pickletools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.formats.tables import Table

MAX_BYTES = 400_000_000  # of one array, unpacked
KEY = "df_with_missing"
LEVELS = {3: ("scorer", "bodyparts", "coords"), 4: ("scorer", "individuals", "bodyparts", "coords")}

Key = tuple[str, ...]  # a column's or row's name on each level


def read(path: Path) -> Table | None:
    """The file as the CSV table that DeepLabCut would keep beside it, or None if it is some other HDF5 file."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            groups = (file[key] for key in file if isinstance(file.get(key, getlink=True), h5py.HardLink))
            frame = next((group for group in groups if "pandas_type" in group.attrs), None)
            if frame is None:
                return None
            rows, columns, values = _appendable(frame) if "table" in frame else _fixed(frame)
    except (OSError, KeyError, ValueError, TypeError, IndexError) as error:
        raise SpacError(
            f"Cannot read {path} as a DeepLabCut table ({error}). Give the CSV file beside it, or make one with "
            "pandas.read_hdf(FILE).to_csv(NAME)."
        ) from error
    if not columns or len(columns[0]) not in LEVELS:
        return None
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows(
        [level, *cells] for level, cells in zip(LEVELS[len(columns[0])], zip(*columns, strict=True), strict=True)
    )
    writer.writerows(["/".join(row), *numbers.tolist()] for row, numbers in zip(rows, values, strict=True))
    return Table(path, text.getvalue(), ",")


def write(rows: Sequence[Key], columns: Sequence[Key], values: Array, path: Path) -> None:
    """(rows, columns) numbers in pandas' fixed layout, which DeepLabCut labels, refines and trains from."""
    import h5py

    with h5py.File(path, "w") as file:
        frame = file.create_group(KEY)
        frame.attrs.update(pandas_type="frame", pandas_version="0.15.2", encoding="UTF-8", ndim=2, nblocks=1)
        levels = LEVELS[len(columns[0])]
        for axis, keys in {"axis0": columns, "block0_items": columns, "axis1": rows}.items():
            frame.attrs.update({f"{axis}_variety": "multi", f"{axis}_nlevels": len(keys[0])})
            for level, cells in enumerate(zip(*keys, strict=True)):
                codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
                frame[f"{axis}_label{level}"] = [codes[cell] for cell in cells]
                names = frame.create_dataset(f"{axis}_level{level}", data=np.array([cell.encode() for cell in codes]))
                names.attrs.update({"kind": "string"} | ({} if axis == "axis1" else {"name": levels[level]}))
        frame.create_dataset("block0_values", data=values).attrs["transposed"] = 1


def _fixed(frame: Any) -> tuple[list[Key], list[Key], Array]:
    blocks = range(frame.attrs["nblocks"])
    stored = {key: index for index, key in enumerate(key for n in blocks for key in _keys(frame, f"block{n}_items"))}
    values = np.hstack([_array(frame, f"block{n}_values").astype(float) for n in blocks])
    columns = _keys(frame, "axis0")
    return _keys(frame, "axis1"), columns, values[:, [stored[key] for key in columns]]


def _keys(frame: Any, axis: str) -> list[Key]:
    if axis in frame:
        return [(cell,) for cell in _texts(_array(frame, axis))]
    levels = []
    for level in range(frame.attrs[f"{axis}_nlevels"]):
        names = _texts(_array(frame, f"{axis}_level{level}"))
        levels.append([names[code] for code in _array(frame, f"{axis}_label{level}")])
    return list(zip(*levels, strict=True))


def _appendable(frame: Any) -> tuple[list[Key], list[Key], Array]:
    table = _array(frame, "table")
    blocks = [name for name in table.dtype.names or () if name != "index"]
    words = [word for block in blocks for word in _strings_in(frame["table"].attrs[f"{block}_kind"])]
    depth = 4 if words[3] in ("x", "y", "likelihood") else 3
    columns = [tuple(words[start : start + depth]) for start in range(0, len(words), depth)]
    return [(cell,) for cell in _texts(table["index"])], columns, np.hstack([table[block] for block in blocks])


def _strings_in(pickled: bytes) -> list[str]:
    """The strings of a pickle in order. Its instructions are only listed, never run."""
    strings: list[str] = []
    memo: dict[Any, list[str]] = {}
    latest: list[str] = []
    for operation, argument, _ in pickletools.genops(pickled):
        if operation.name == "PUT":
            memo[argument] = latest
        else:
            latest = memo[argument] if operation.name == "GET" else [argument] if isinstance(argument, str) else []
            strings += latest
    return strings


def _array(frame: Any, name: str) -> Array:
    import h5py

    if not isinstance(frame.get(name, getlink=True), h5py.HardLink) or frame[name].external or frame[name].is_virtual:
        raise ValueError(f"its {name} is missing, or lies in another file")
    if frame[name].dtype.hasobject:
        raise ValueError(f"its {name} is pickled, which is unsafe to open")
    if frame[name].nbytes > MAX_BYTES:
        raise ValueError(f"its {name} is over the limit of {MAX_BYTES:,} bytes")
    return frame[name][()]


def _texts(cells: Array) -> list[str]:
    return [cell.decode() if isinstance(cell, bytes) else str(cell) for cell in cells.tolist()]
