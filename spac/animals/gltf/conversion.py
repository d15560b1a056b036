"""OBJ, PLY and STL files as GLB, so that one reader serves every mesh."""

import codecs
import io
import logging
import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any, cast

import numpy as np
from PIL import Image

from spac.core.errors import SpacError

log = logging.getLogger(__name__)

CONVERTED = (".obj", ".ply", ".stl")
MAX_TRIANGLES = 1_000_000


def as_glb(path: Path, data: bytes, fetch: Callable[[str], bytes]) -> bytes:
    """`fetch` gives the materials and textures that the file names."""
    import trimesh

    kind, beside = path.suffix.lower()[1:], _Beside(fetch)
    if kind == "obj":  # trimesh would miss the lines that start with a byte order mark, or use tabs
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\t", b" ")
    if (count := _face_count(kind, data)) > MAX_TRIANGLES:
        raise SpacError(
            f"{path.name} has {count:,} faces, and the limit is {MAX_TRIANGLES:,}. "
            "Simplify it, for example with Blender's Decimate modifier."
        )
    try:  # STL repeats each vertex for every face, and processing joins them
        scene = trimesh.load_scene(io.BytesIO(data), kind, resolver=cast(Any, beside), process=kind == "stl")
    except Exception as error:  # its parsers raise many unrelated types
        raise ValueError(f"it cannot be read as {kind.upper()}") from error
    for fault in beside.faults:
        log.warning("%s Until then, the animal lacks those colours.", fault)
    meshes = [mesh for mesh in scene.geometry.values() if len(getattr(mesh, "faces", ()))]
    if not meshes:
        raise SpacError(f"{path.name} has no faces. SPAC needs a whole mesh, not a cloud of points.")
    return trimesh.Scene(list(map(_recoloured, meshes))).export(file_type="glb")


def _face_count(kind: str, data: bytes) -> int:
    """Without parsing the file, which is slow. Binary STL takes 50 bytes a face."""
    if kind == "ply":
        declared = re.search(rb"element face (\d{1,18})", data[:10_000])
        return int(declared[1]) if declared else 0
    return data.count(b"\nf ") if kind == "obj" else data.count(b"endfacet") or (len(data) - 84) // 50


class _Beside:
    """What trimesh asks of a resolver. It passes over a missing file in silence, so the reasons are kept."""

    def __init__(self, fetch: Callable[[str], bytes]) -> None:
        self.fetch = fetch
        self.faults: list[str] = []

    def get(self, name: str) -> bytes:
        try:
            data = self._find(name := name.strip())
            if not name.lower().endswith(".mtl"):
                Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP", "BMP", "TGA", "TIFF"))
        except SpacError as error:
            self.faults.append(str(error))
            raise
        except (OSError, Image.DecompressionBombError):
            self.faults.append(f"The texture {name[:100]!r} cannot be read. Save it as PNG or JPEG.")
            raise
        return data

    __getitem__ = get

    def _find(self, name: str) -> bytes:
        try:
            return self.fetch(name)
        except SpacError:  # exporters often write a path on their own machine, for a file that now lies beside the mesh
            return self.fetch(PureWindowsPath(name).name)


def _recoloured(mesh: Any) -> Any:
    """These formats keep colours in sRGB, where glTF's are linear. A texture stands in place of the plain colour."""
    from trimesh.visual import ColorVisuals
    from trimesh.visual.material import PBRMaterial

    material = getattr(mesh.visual, "material", None)
    picture = getattr(material, "image", None)
    # trimesh gives a grey square of two pixels to a mesh that has coordinates for a texture and no texture.
    if picture is not None and picture.size != (2, 2) and mesh.visual.uv is not None:
        mesh.visual.material = PBRMaterial(baseColorTexture=picture)
        return mesh
    colors = np.full(4, 255)
    if mesh.visual.kind in ("vertex", "face"):
        colors = mesh.visual.vertex_colors
    elif material is not None and "kd" in map(str.lower, material.kwargs):
        colors = material.diffuse
    linear = np.broadcast_to(255 * (colors / 255) ** 2.2, (len(mesh.vertices), 4))
    mesh.visual = ColorVisuals(mesh, vertex_colors=linear.round().astype(np.uint8))
    return mesh
