"""The Dataset tab: a small set to browse and download, and the command for a full-size one."""

import hashlib
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr

from spac.animals.species import SPECIES_NAMES, load_species
from spac.core.errors import SpacError
from spac.core.skeleton import SKELETONS
from spac.formats import read_dataset, write_dataset
from spac.formats.cards import spell_command
from spac.formats.writers import installed_formats
from spac.styling.settings import DIFFUSION_STYLES, STYLES
from spac.synthesis.generation import generate
from spac.ui import limits
from spac.ui.answers import Answer, keep_in_step
from spac.ui.cache import Cache
from spac.ui.viewer import Slide, downloads, legend, viewer
from spac.ui.widgets import note, plural, title, titled

AUTOMATIC = "automatic"
_FULL_SIZE = 3000  # pictures of each species
_OWN_FORMAT = "hub"
_REMEMBERED_SETS = 64
_EMPTY = '<p class="placeholder">Choose species, and press “Make the set” for labelled pictures of them.</p>'


def build(cache: Cache) -> list[Any]:
    """Gives the controls, in the order of `make_set`'s arguments."""

    def make(*values: Any) -> tuple[str, str]:
        folder, archive, notes = make_set(cache, *values)
        slides = [
            Slide.of(record.load().image, record.keypoints, _caption(record.species), cache)
            for record in read_dataset(folder).records
        ]
        link = downloads({f"Download {plural(len(slides), 'picture')} as {title(values[-2])}": archive})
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
            format = gr.Dropdown(titled(installed_formats()), value="coco", label="Download as", filterable=False)
            start = gr.Button("Make the set", variant="primary")
        with gr.Column():
            problem = gr.HTML(elem_id="set-problem")
            outputs = gr.HTML(_EMPTY, elem_id="set"), gr.HTML(elem_id="archive")
            settings: list[Any] = [species, size, skeleton, style, seed, format]
            command = gr.Textbox(
                full_size_command(*(control.value for control in settings)),
                label="The full-size run, on your own machine",
                info="With a GPU, `--style bi-controlnet` repaints every picture.",
                lines=2,
                interactive=False,
                buttons=["copy"],
                elem_id="command",
            )
            command_problem = gr.HTML(elem_id="command-problem")
    keep_in_step(
        cache,
        Answer(make, [*settings, count], outputs, problem, "dataset", button=start),
        Answer(lambda *values: [full_size_command(*values)], settings, [command], command_problem, "command"),
    )
    start.click(None, js="() => innerWidth <= 900 && document.getElementById('set').scrollIntoView()")
    return [*settings, count]


def make_set(
    cache: Cache, species: list[str], size: int, skeleton: str, style: str, seed: int, format: str, count: int
) -> tuple[Path, Path, tuple[str, ...]]:
    """The set's folder, a zip file of it, and what the format cannot hold."""
    options = _options(species, size, skeleton, style, seed, format)
    if count < len(species):
        raise SpacError(f"{plural(count, 'picture')} cannot show {len(species)} species. Ask for more pictures.")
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


def full_size_command(species: list[str], size: int, skeleton: str, style: str, seed: int, format: str) -> str:
    """Other settings get another folder, and the conversion runs only after a finished set."""
    options = _options(species, size, skeleton, style, seed, format) | {"count": _FULL_SIZE * len(species)}
    command = spell_command("generate", options)
    folder = f"data/{'-'.join(species[:3])}-{hashlib.sha256(command.encode()).hexdigest()[:6]}"
    conversion = f" && spac convert {folder} --to {format} --out {folder}-{format}"
    return f"{command} --out {folder}{conversion * (format != _OWN_FORMAT)}"


def _options(species: list[str], size: int, skeleton: str, style: str, seed: int, format: str) -> dict[str, Any]:
    if skeleton == AUTOMATIC:
        suited = {"openmonkey" if load_species(name).plan == "primate" else "ap10k" for name in species}
        skeleton = format if format == "openmonkey" else suited.pop() if len(suited) == 1 else "both"
    options = {"species": species or None, "size": size, "skeleton": skeleton, "style": style, "seed": seed}
    if empty := [name for name, value in options.items() if value is None]:
        raise SpacError(f"Choose a {empty[0]}.")
    return options


def _caption(species: tuple[str, ...]) -> str:
    return ", ".join(map(title, dict.fromkeys(species))) or "No animal in sight"
