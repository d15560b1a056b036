"""Visitors' files: a place to drop them that always takes the next ones, and finding them again on the server."""

import base64
import html
import json
import math
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import gradio as gr

from spac.animals.gltf.conversion import CONVERTED
from spac.core.errors import SpacError
from spac.core.images import read_header
from spac.formats.picture_copies import safe_part
from spac.ui import limits
from spac.ui.cache import Cache

MESH_SUFFIXES = (".glb", ".gltf", *CONVERTED)
_SCRIPT = Path(__file__).with_name("drop_zone.js")
_TEMPLATE = """
<label class="drop-zone">
  <input type="file" multiple accept="{accept}">
  <svg viewBox="0 0 24 24" aria-hidden="true"><path d="M12 16V4M7 9l5-5 5 5M4 15v5h16v-5"/></svg>
  <strong>{action}</strong><span>{detail}</span>
</label>
${{value ? '<button class="clear">{clear}</button>' : ''}}
"""


def drop_zone(
    elem_id: str, action: str, detail: str, *, clear: str, suffixes: Iterable[str], whole_tab: bool = False
) -> gr.HTML:
    """A control for `dropped` to read. With `whole_tab`, files may be dropped or pasted anywhere on its tab."""
    words = {"accept": ",".join(sorted(suffixes)), "action": action, "detail": detail, "clear": clear}
    return gr.HTML(
        "",
        html_template=_TEMPLATE.format_map({name: html.escape(text) for name, text in words.items()}),
        js_on_load=_SCRIPT.read_text(encoding="utf-8"),
        elem_id=elem_id,
        most_files=limits.FILES,
        most_bytes=limits.UPLOAD_BYTES,
        whole_tab=whole_tab,
    )


def dropped(value: str | None, cache: Cache) -> list[tuple[str, Path]]:
    """Each file's name on the visitor's machine, and its path here."""
    try:
        entries = [(str(name), path) for name, path in json.loads(value)["files"]] if value else []
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise SpacError("Choose the files again.") from error
    if len(entries) > limits.FILES:
        raise SpacError(f"This page takes {limits.FILES} files at a time, and these are {len(entries)}.")
    for name, path in entries:
        if path is None:
            raise SpacError(f"{name} was not uploaded. A file may have up to {limits.UPLOAD_BYTES // 2**20} MB.")
    return [(name, cache.stored(str(path))) for name, path in entries]


def require_small(photo: Path) -> None:
    if math.prod(read_header(photo).size) > limits.PHOTO_PIXELS:
        raise SpacError(f"{photo.name} has over {limits.PHOTO_PIXELS // 10**6} megapixels. Scale it down.")


def one_animal(files: Sequence[tuple[str, Path]], cache: Cache) -> Path:
    """The one mesh among these, in a new folder with the others, under the names by which they refer to each other."""
    meshes = [name for name, _ in files if PurePosixPath(name).suffix.lower() in MESH_SUFFIXES]
    if len(meshes) != 1:
        raise SpacError("Choose one GLB, glTF, OBJ, PLY or STL file, together with any files that it needs.")
    if sum(path.stat().st_size for _, path in files) > limits.UPLOAD_BYTES:
        raise SpacError(f"The files of {meshes[0]} may have up to {limits.UPLOAD_BYTES // 2**20} MB in all.")
    folder = cache.new_folder()
    for name, path in files:
        shutil.copyfile(path, folder / safe_part(name))
    _embed_parts(mesh := folder / safe_part(meshes[0]), dict(files))
    return mesh


def _embed_parts(rig: Path, by_name: dict[str, Path]) -> None:
    """Put a .gltf file's buffers and textures inside it, since an upload loses the folders that they lay in."""
    try:
        gltf = json.loads(rig.read_bytes())
        parts = [part for kind in ("buffers", "images") for part in gltf.get(kind, []) if "uri" in part]
        outside = [(part, PurePosixPath(unquote(part["uri"])).name) for part in parts if part["uri"][:5] != "data:"]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return  # another format, or damaged in a way that the rig reader names
    if missing := sorted({name for _, name in outside} - by_name.keys()):
        raise SpacError(f"{rig.name} needs {', '.join(missing)}. Choose them all together, or export one .glb file.")
    if sum(by_name[name].stat().st_size for _, name in outside) > limits.UPLOAD_BYTES:
        raise SpacError(f"The files of {rig.name} may have up to {limits.UPLOAD_BYTES // 2**20} MB in all.")
    for part, name in outside:
        part["uri"] = f"data:application/octet-stream;base64,{base64.b64encode(by_name[name].read_bytes()).decode()}"
    rig.write_text(json.dumps(gltf), encoding="utf-8")
