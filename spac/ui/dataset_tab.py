"""The Dataset tab: a small set to browse and download, and the command for a full-size one."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr

from spac.animals.gaits import BEHAVIOUR_NAMES
from spac.animals.rigs.mapping import mapping_path
from spac.animals.species import SPECIES_NAMES, load_species
from spac.core.errors import SpacError
from spac.core.skeleton import SKELETONS
from spac.core.toml_files import read_toml
from spac.formats import read_dataset, write_dataset
from spac.formats.cards import spell_command
from spac.formats.parquet.manifest import BACKGROUNDS
from spac.formats.writers import installed_formats
from spac.rendering.landscape import HABITATS
from spac.styling.settings import DIFFUSION_STYLES, STYLES
from spac.synthesis.generation import generate
from spac.synthesis.scene_ranges import CAMERAS, MEANINGS, SceneOverrides, several
from spac.ui import limits
from spac.ui.answers import Answer, keep_in_step
from spac.ui.cache import Cache
from spac.ui.own_files import animal_control, animal_file, backgrounds_control, backgrounds_folder
from spac.ui.viewer import Slide, downloads, legend, viewer
from spac.ui.widgets import note, plural, title, titled

AUTOMATIC = "automatic"
_FULL_SIZE = 3000  # pictures of each species
_OWN_FORMAT = "hub"
_REMEMBERED_SETS = 64
_RANGES = {
    "elevation": "60 to 90", "azimuth": "-30 to 30", "distance": "5 to 20", "fill": "0.3 to 0.6", "lens": "50",
    "night": "0.5", "herd": "1 to 3", "cover": "0 to 0.3",
}  # fmt: skip
_SHOW_SET = """() => {
    const set = document.getElementById("set");
    if (innerWidth <= 900 || set.getBoundingClientRect().top < 0) set.scrollIntoView();
}"""
_EMPTY = '<p class="placeholder">Choose species, and press “Make the set” for labelled pictures of them.</p>'


@dataclass(frozen=True)
class Order:
    """What the controls ask for, but for the number of pictures."""

    species: Sequence[str]
    size: int
    skeleton: str
    style: str
    seed: int
    format: str
    camera: str = "field"
    ranges: SceneOverrides = field(default_factory=SceneOverrides)  # in place of the camera's
    animal: str | None = None
    backgrounds: str | None = None


def build(cache: Cache) -> list[Any]:
    """Gives the controls for `Order`'s first fields, with the number of pictures before the camera."""

    def order(*values: Any) -> Order:
        *typed, habitat, behaviour, animal, photos = values[len(settings) :]
        ranges = SceneOverrides().but(**dict(zip(_RANGES, map(_numbers, typed), strict=True)))
        ranges = ranges.but(habitat=habitat or None, behaviour=behaviour or None)
        own = animal_file(animal, cache), backgrounds_folder(photos, cache)
        return replace(Order(*values[: len(settings)]), ranges=ranges, animal=own[0], backgrounds=own[1])

    def make(count: int, *values: Any) -> tuple[str, str]:
        folder, archive, notes = make_set(cache, asked := order(*values), count)
        slides = [
            Slide.of(record.load().image, record.keypoints, _caption(record.species), cache)
            for record in read_dataset(folder).records
        ]
        link = downloads({f"Download {plural(len(slides), 'picture')} as {title(asked.format)}": archive})
        return viewer(slides) + legend(labels=True), link + note(*notes)

    with gr.Row(elem_classes="split"):
        with gr.Column():
            species = gr.Dropdown(titled(SPECIES_NAMES), value=["zebra", "rhino"], multiselect=True, label="Species")
            count = gr.Slider(1, limits.DATASET_PICTURES, 12, step=1, precision=0, label="Pictures", buttons=[])
            with gr.Row(elem_classes="pair"):
                size = gr.Dropdown(list(limits.DATASET_SIZES), value=512, label="Size", filterable=False)
                skeleton = gr.Dropdown(titled([AUTOMATIC, *SKELETONS]), label="Skeleton", filterable=False)
            with gr.Row(elem_classes="pair"):
                quick_styles = [style for style in STYLES if style not in DIFFUSION_STYLES]
                style = gr.Dropdown(titled(quick_styles), label="Style", filterable=False)
                seed = gr.Number(0, label="Seed", precision=0, minimum=0, maximum=limits.SAMPLE_NUMBER)
            with gr.Row(elem_classes="pair"):
                camera = gr.Dropdown(titled(CAMERAS), label="Camera", filterable=False)
                format = gr.Dropdown(titled(installed_formats()), value="coco", label="Download as", filterable=False)
            ranges = _range_controls()
            photos = backgrounds_control(cache, "set-backgrounds")
            _, animal = animal_control(cache, "set-animal", "joins the species. Remove those to have it alone.")
            start = gr.Button("Make the set", variant="primary")
        with gr.Column():
            problem = gr.HTML(elem_id="set-problem")
            outputs = gr.HTML(_EMPTY, elem_id="set"), gr.HTML(elem_id="archive")
            settings: list[Any] = [species, size, skeleton, style, seed, format, camera]
            command = gr.Textbox(
                full_size_command(Order(*(control.value for control in settings))),
                label="The full-size run, on your own machine",
                info="With a GPU, `--style bi-controlnet` repaints every picture.",
                lines=2,
                interactive=False,
                buttons=["copy"],
                elem_id="command",
            )
            command_problem = gr.HTML(elem_id="command-problem")
    controls = [*settings, *ranges, animal, photos]
    keep_in_step(
        cache,
        Answer(make, [count, *controls], outputs, problem, "dataset", button=start),
        Answer(lambda *values: [full_size_command(order(*values))], controls, [command], command_problem, "command"),
    )
    start.click(None, js=_SHOW_SET)
    return [*settings[:-1], count, camera]


def _range_controls() -> list[Any]:
    """Those of `_RANGES`, and then the habitats and the behaviours."""
    with gr.Accordion("Camera and scene", open=False):
        gr.HTML(note("Type one number, or the lowest and the highest. A blank keeps the camera's own range."))
        controls: list[Any] = [
            gr.Textbox(label=title(name), info=f"{MEANINGS[name].capitalize()}.", placeholder=f"such as {example}")
            for name, example in _RANGES.items()
        ]
        for label, names in (("Habitats", HABITATS), ("Behaviours", BEHAVIOUR_NAMES)):
            controls.append(gr.Dropdown(titled(names), value=[], multiselect=True, label=label))
    return controls


def _numbers(typed: str | None) -> list[float] | None:
    try:
        return [float(word) for word in (typed or "").split() if word != "to"] or None
    except ValueError:
        raise SpacError(f"A range is one number or two, such as 20 to 60, not “{typed!s:.40}”.") from None


def make_set(cache: Cache, order: Order, count: int) -> tuple[Path, Path, tuple[str, ...]]:
    """The set's folder, a zip file of it, and what the format cannot hold."""
    options, format = _options(order), order.format
    if count < (kinds := len(order.species) + bool(order.animal)):
        raise SpacError(f"{plural(count, 'picture')} cannot show {kinds} species. Ask for more pictures.")
    if max(several(order.ranges.herd), default=1) > limits.DATASET_HERD:
        raise SpacError(f"This page puts up to {limits.DATASET_HERD} animals in a scene.")
    folder = generate(
        **options, count=count, out=_folder_for(cache, repr((options, count))) / "spac-animals", workers=1
    )
    out, name = cache.new_folder(), f"{folder.name}-{format}"
    notes: tuple[str, ...] = ()
    if format == _OWN_FORMAT:  # sent as it is, with its masks, depth and 3D
        shutil.copytree(folder, out / name, ignore=shutil.ignore_patterns(".*"))
    else:
        notes = write_dataset(read_dataset(folder), format, out / name)
    archive = shutil.make_archive(str(out / name), "zip", out, name)
    shutil.rmtree(out / name)
    return folder, Path(archive), notes


@lru_cache(_REMEMBERED_SETS)
def _folder_for(cache: Cache, options: str) -> Path:
    """One folder for the same options, so that another format does not render them again."""
    return cache.new_folder()


def full_size_command(order: Order) -> str:
    """Other settings get another folder, and the conversion runs only after a finished set."""
    kinds, format = [*order.species, *["own-animal"] * bool(order.animal)], order.format
    more = {"backgrounds": order.backgrounds and BACKGROUNDS, "count": _FULL_SIZE * len(kinds)}
    command = spell_command("generate", _options(order) | more)
    folder = f"data/{'-'.join(kinds[:3])}-{hashlib.sha256(command.encode()).hexdigest()[:6]}"
    conversion = f" && spac convert {folder} --to {format} --out {folder}-{format}"
    return f"{command} --out {folder}{conversion * (format != _OWN_FORMAT)}"


def _options(order: Order) -> dict[str, Any]:
    """The arguments of `generate`."""
    if not order.species and not order.animal:
        raise SpacError("Choose a species, or your own animal.")
    skeleton = order.skeleton
    if skeleton == AUTOMATIC:
        plans = [load_species(name).plan for name in order.species]
        plans += [read_toml(mapping_path(Path(order.animal))).get("plan", "")] if order.animal else []
        suited = {"openmonkey" if plan == "primate" else "ap10k" for plan in plans}
        skeleton = order.format if order.format == "openmonkey" else suited.pop() if len(suited) == 1 else "both"
    options = {name: getattr(order, name) for name in ("species", "size", "style", "seed", "camera")}
    if empty := [name for name, value in options.items() if value is None]:
        raise SpacError(f"Choose a {empty[0]}.")
    own = {"animal": several(order.animal), "backgrounds": order.backgrounds}
    return options | {"skeleton": skeleton} | order.ranges.given | own


def _caption(species: tuple[str, ...]) -> str:
    return ", ".join(map(title, dict.fromkeys(species))) or "No animal in sight"
