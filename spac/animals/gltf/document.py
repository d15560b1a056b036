"""A glTF or GLB file: its JSON, and the arrays and pictures that the JSON points to. Other meshes become GLB."""

import base64
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from spac.animals.gltf.conversion import CONVERTED, as_glb
from spac.core.arrays import Array
from spac.core.errors import SpacError

KINDS = "glTF, GLB, OBJ, PLY or STL"
MAX_BYTES = 512 * 2**20  # the file and those that it names, together
MAX_ELEMENTS = 3_000_000  # in one array
MAX_NUMBERS_READ = 300_000_000  # in all, since a small file can use one large array any number of times

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_COMPRESSIONS = {
    "KHR_draco_mesh_compression": "Draco",
    "EXT_meshopt_compression": "meshopt",
    "KHR_meshopt_compression": "meshopt",
    "KHR_texture_basisu": "KTX2 (Basis) textures",
}
_READ_EXTENSIONS = (
    "KHR_materials_",
    "KHR_lights_",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
    "EXT_texture_webp",
)


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn what goes wrong while following a file's indices and offsets into a message."""
    try:
        yield
    except SpacError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, struct.error) as error:
        raise SpacError(
            f"{path.name} is damaged ({type(error).__name__}: {error}). Download or export it again."
        ) from error


class Document:
    """Reads nothing but the file itself and files within its folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files: dict[Path, bytes] = {}
        self._buffers: dict[int, memoryview] = {}
        self._numbers_read = 0
        if not path.is_file():
            raise SpacError(f"There is no file at {path}. Give the path of a {KINDS} file.")
        data = self._read(path)
        if path.suffix.lower() in CONVERTED:
            data = as_glb(path, data, self._fetch)
        text, self._embedded = self._split(data)
        self.json: dict[str, Any] = json.loads(text)
        if not str(self.json["asset"]["version"]).startswith("2."):
            raise SpacError(f"{path.name} is not glTF 2.0. Open it in Blender and export it as glTF 2.0.")
        for kind in ("nodes", "meshes", "materials", "animations"):
            if not all(isinstance(item, dict) for item in self.all(kind)):
                raise ValueError(f"its {kind} are not a list of objects")
        for extension in self.all("extensionsRequired"):
            if extension in _COMPRESSIONS:
                raise SpacError(
                    f"{path.name} is compressed with {_COMPRESSIONS[extension]}, which SPAC does not read. "
                    "Export it again with compression off, and with PNG or JPEG textures."
                )
            if not extension.startswith(_READ_EXTENSIONS):
                raise SpacError(f"{path.name} needs {extension}, which SPAC does not read. Export it again without.")

    @property
    def title(self) -> str:
        """Downloads are often called scene.gltf, and then the folder's name says more."""
        generic = self.path.stem.lower() in ("scene", "model")
        return (generic and self.path.resolve().parent.name) or self.path.stem

    def all(self, kind: str) -> list[Any]:
        """The file's nodes, skins, animations or other such list."""
        return self.json.get(kind) or []

    def array(self, index: int) -> Array:
        """An accessor as (count, width). Normalised integers come as fractions."""
        accessor = self.json["accessors"][index]
        if accessor["count"] > MAX_ELEMENTS:
            raise SpacError(
                f"{self.path.name} holds an array of {accessor['count']:,} items, and the limit is {MAX_ELEMENTS:,}. "
                "Simplify the model, for example with Blender's Decimate modifier."
            )
        kind, width = np.dtype(_COMPONENTS[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        shape = (accessor["count"], width)
        self._numbers_read += accessor["count"] * width
        if self._numbers_read > MAX_NUMBERS_READ:
            raise SpacError(
                f"{self.path.name} uses more than the limit of {MAX_NUMBERS_READ:,} numbers. Use a simpler model."
            )
        values = self._strided(accessor, kind, shape) if "bufferView" in accessor else np.zeros(shape, kind)
        if sparse := accessor.get("sparse"):
            row_kind = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._strided(sparse["indices"], row_kind, (sparse["count"], 1))[:, 0]
            values = values.copy()
            values[rows] = self._strided(sparse["values"], kind, (sparse["count"], width))
        if accessor.get("normalized") and kind.kind != "f":
            return np.maximum(values / np.iinfo(kind).max, -1)
        if not np.isfinite(values).all():
            raise ValueError(f"accessor {index} holds numbers that are not finite")
        return values

    def picture(self, index: int) -> bytes:
        """One of the file's images, still encoded."""
        image = self.json["images"][index]
        return self._fetch(image["uri"]) if "uri" in image else bytes(self._view(image["bufferView"]))

    def _split(self, data: bytes) -> tuple[bytes, memoryview]:
        """The JSON, and the binary chunk that follows it in a GLB."""
        if data[:4] != b"glTF":
            if b"{" not in data[:64]:
                raise SpacError(
                    f"{self.path.name} is not a {KINDS} file. Open the model in Blender and export it as glTF 2.0."
                )
            return data, memoryview(b"")
        length, text_length = struct.unpack_from("<II", data, 8)
        if length > len(data):
            raise ValueError(f"it ends after {len(data):,} of {length:,} bytes")
        return data[20 : 20 + text_length], memoryview(data)[28 + text_length : length]

    def _strided(self, source: dict[str, Any], kind: np.dtype, shape: tuple[int, int]) -> Array:
        stride = self.json["bufferViews"][source["bufferView"]].get("byteStride") or kind.itemsize * shape[1]
        data = self._view(source["bufferView"])
        return np.ndarray(shape, kind, data, source.get("byteOffset", 0), (stride, kind.itemsize))

    def _view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        if view["buffer"] not in self._buffers:
            uri = self.json["buffers"][view["buffer"]].get("uri")
            self._buffers[view["buffer"]] = memoryview(self._fetch(uri)) if uri else self._embedded
        data = self._buffers[view["buffer"]][view.get("byteOffset", 0) :][: view["byteLength"]]
        if len(data) != view["byteLength"] or not data:
            raise ValueError(f"buffer view {index} runs past the end of its data")
        return data

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        folder, name = self.path.parent.resolve(), unquote(uri).replace("\\", "/")
        target = (folder / name).resolve()
        if urlsplit(name).scheme or not target.is_relative_to(folder):
            raise SpacError(
                f"{self.path.name} refers to {uri[:100]!r}, which is outside its folder and will not be opened. "
                "Export the model as one .glb file."
            )
        if not target.is_file():
            raise SpacError(f"{self.path.name} needs {name[:100]!r}, which is missing. Copy the model's whole folder.")
        return self._read(target)

    def _read(self, path: Path) -> bytes:
        if path not in self.files:
            if path.stat().st_size + sum(map(len, self.files.values())) > MAX_BYTES:
                raise SpacError(
                    f"{self.path.name} is larger than the limit of {MAX_BYTES // 2**20} MB, with its buffers and "
                    "textures. Export it with smaller textures or fewer animations."
                )
            self.files[path] = path.read_bytes()
        return self.files[path]
