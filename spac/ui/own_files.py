"""A visitor's own animal and background photos. Each control holds a path only once its files are accepted, so a bad
file blocks nothing."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import gradio as gr
from PIL import ImageOps

from spac.animals.rigs.mapping import mapping_path
from spac.core.errors import SpacError
from spac.core.images import IMAGE_SUFFIXES, read_reduced
from spac.synthesis.rig_preview import rig
from spac.ui import limits
from spac.ui.answers import Answer, keep_in_step
from spac.ui.cache import Cache
from spac.ui.uploads import MESH_SUFFIXES, drop_zone, dropped, one_animal, require_small
from spac.ui.viewer import downloads
from spac.ui.widgets import note, plural

_BESIDE_A_MESH = (".bin", ".mtl", ".toml", ".png", ".jpg", ".jpeg", ".webp")
_PHOTOS = "backgrounds"  # no upload's folder has this name


def animal_control(cache: Cache, elem_id: str, effect: str) -> tuple[gr.HTML, gr.HTML]:
    """The place to drop it, and the control that holds its path. `effect` follows its name once it is accepted."""

    def accept(value: str) -> tuple[str, str]:
        if not (files := dropped(value, cache)):
            return "", ""
        path, out = one_animal(files, cache), cache.new_folder()
        try:
            settle_animal(path, out)
            held, said = str(path), note(f"{path.name} {effect}")
        except SpacError as error:  # its preview shows why, and its mapping file can mend it
            held, said = "", note(cache.without_folders(str(error)), kind="problem")
        made = {"How it is read": "*.png", "Mapping file": "*.toml"}
        return held, said + downloads({title: file for title, kind in made.items() for file in out.glob(kind)})

    with gr.Accordion("Your own animal", open=False):
        detail = "Rigged or not: one GLB, glTF, OBJ, PLY or STL file, with its textures"
        suffixes = (*MESH_SUFFIXES, *_BESIDE_A_MESH)
        files = drop_zone(elem_id, "Choose a 3D animal", detail, clear="Remove it", suffixes=suffixes)
        problem, accepted = gr.HTML(elem_id=f"{elem_id}-problem"), gr.HTML(elem_id=f"{elem_id}-note")
    held = gr.HTML("", html_template="", elem_classes="held")
    keep_in_step(cache, Answer(accept, [files], [held, accepted], problem, "rigs"))
    return files, held


def settle_animal(path: Path, out: Path) -> None:
    """Do as `spac rig` does, and keep the whole mapping beside the file, so that no render has to find joints again."""
    shutil.copyfile(rig(path, out=out).mapping_file, mapping_path(path))


def backgrounds_control(cache: Cache, elem_id: str) -> gr.HTML:
    """A control for `backgrounds_folder` to read."""

    def accept(value: str) -> tuple[str, str]:
        if not (files := dropped(value, cache)):
            return "", ""
        first = keep_backgrounds([path for _, path in files], cache)
        return str(first), note(f"The backgrounds are cut from your {plural(len(files), 'photo')}.")

    with gr.Accordion("Your own backgrounds", open=False):
        detail = f"Up to {limits.FILES} photos of the habitat, with no animals in them"
        files = drop_zone(elem_id, "Choose photos", detail, clear="Remove them", suffixes=IMAGE_SUFFIXES)
        problem, accepted = gr.HTML(elem_id=f"{elem_id}-problem"), gr.HTML(elem_id=f"{elem_id}-note")
    held = gr.HTML("", html_template="", elem_classes="held")
    keep_in_step(cache, Answer(accept, [files], [held, accepted], problem, "backgrounds"))
    return held


def keep_backgrounds(photos: Sequence[Path], cache: Cache) -> Path:
    """Copy the photos, small enough to cut quickly, into a folder of their own. Gives the first copy."""
    folder, side = cache.new_folder() / _PHOTOS, limits.BACKGROUND_SIDE
    folder.mkdir()
    for number, photo in enumerate(photos, 1):
        require_small(photo)
        picture = read_reduced(photo, side)
        small = ImageOps.contain(picture, (2 * side, 2 * side)) if max(picture.size) > 2 * side else picture
        small.save(folder / f"background-{number}.jpg", quality=95)
    return folder / "background-1.jpg"


def animal_file(held: str, cache: Cache) -> str | None:
    return str(cache.stored(held)) if held else None


def backgrounds_folder(held: str, cache: Cache) -> str | None:
    if held and (folder := cache.stored(held).parent).name != _PHOTOS:
        raise SpacError("Choose the background photos again.")
    return str(folder) if held else None
