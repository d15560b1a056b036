"""The Dataset tab: a small set to browse and download, and the command for a full-size one."""

import shutil
from pathlib import Path
from typing import Any

import gradio as gr

from spac.animals.species import SPECIES_NAMES
from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.skeleton import SKELETONS
from spac.drawing import draw_keypoints
from spac.formats import read_dataset, write_dataset
from spac.formats.cards import spell_command
from spac.formats.writers import installed_formats
from spac.styling.settings import DIFFUSION_STYLES, STYLES
from spac.synthesis.generation import generate
from spac.ui import limits
from spac.ui.cache import Cache
from spac.ui.widgets import explained, note, plural, title, titled

_FULL_SIZE = 3000  # pictures of each species
_FULL_FOLDER = "data/spac-animals"
_OWN_FORMAT = "hub"


def build(cache: Cache) -> None:
    def make(species: list[str], size: int, skeleton: str, style: str, seed: int, count: int) -> tuple[Any, ...]:
        options, folder = _options(species, size, skeleton, style, seed), cache.new_folder() / "spac-animals"
        if count < len(options["species"]):
            raise SpacError(f"{plural(count, 'picture')} cannot show {len(species)} species. Ask for more pictures.")
        generate(**options, count=count, out=folder, workers=1)
        return [_labelled(record, cache) for record in read_dataset(folder).records], folder

    def pack(folder: Path | None, format: str) -> tuple[Any, str]:
        if folder is None:
            return gr.skip(), ""
        if not folder.is_dir():
            raise SpacError("This set has been deleted from the server. Make it again.")
        archive, notes = _archive(folder, format, cache.new_folder())
        return gr.update(value=archive, visible=True), note(*notes)

    made = gr.State()
    with gr.Row(elem_classes="split"):
        with gr.Column():
            species = gr.Dropdown(titled(SPECIES_NAMES), value=["zebra", "rhino"], multiselect=True, label="Species")
            count = gr.Slider(1, limits.DATASET_PICTURES, 12, step=1, precision=0, label="Pictures", buttons=[])
            with gr.Row(elem_classes="pair"):
                size = gr.Dropdown(list(limits.DATASET_SIZES), value=512, label="Size", filterable=False)
                skeleton = gr.Dropdown(titled(SKELETONS), label="Skeleton", filterable=False)
            with gr.Row(elem_classes="pair"):
                quick_styles = [style for style in STYLES if style not in DIFFUSION_STYLES]
                style = gr.Dropdown(titled(quick_styles), label="Style", filterable=False)
                seed = gr.Number(0, label="Seed", precision=0, minimum=0, maximum=limits.SAMPLE_NUMBER)
            format = gr.Dropdown(titled(installed_formats()), value="coco", label="Download as", filterable=False)
            start = gr.Button("Make the set", variant="primary")
        with gr.Column():
            gallery = gr.Gallery(
                label="Your set, with its labels", columns=6, interactive=False, buttons=["fullscreen"], elem_id="set"
            )
            archive = gr.File(label="Download", interactive=False, visible=False, elem_id="archive")
            notes = gr.HTML()
            settings: list[Any] = [species, size, skeleton, style, seed]
            shown = [*settings, format]
            command = gr.Textbox(
                full_size_command(*(control.value for control in shown)),
                label="The full-size run, on your own machine",
                info="With a GPU, `--style bi-controlnet` repaints every picture.",
                lines=2,
                interactive=False,
                buttons=["copy"],
                elem_id="command",
            )
    start.click(explained(make, cache), [*settings, count], [gallery, made], show_progress_on=gallery)
    following: dict[str, Any] = {"trigger_mode": "always_last", "show_progress": "minimal"}
    gr.on([made.change, format.change], explained(pack, cache), [made, format], [archive, notes], **following)
    gr.on([control.change for control in shown], full_size_command, shown, command, **following)


def full_size_command(species: list[str], size: int, skeleton: str, style: str, seed: int, format: str) -> str:
    try:
        options = _options(species, size, skeleton, style, seed)
    except SpacError as error:
        return f"# {error}"
    count = _FULL_SIZE * len(options["species"])
    command = f"{spell_command('generate', options | {'count': count})} --out {_FULL_FOLDER}"
    if format == _OWN_FORMAT:
        return command
    return f"{command}\nspac convert {_FULL_FOLDER} --to {format} --out {_FULL_FOLDER}-{format}"


def _options(species: list[str], size: int, skeleton: str, style: str, seed: int) -> dict[str, Any]:
    options = {"species": species or None, "size": size, "skeleton": skeleton, "style": style, "seed": seed}
    if empty := [name for name, value in options.items() if value is None]:
        raise SpacError(f"Choose a {empty[0]}.")
    return options


def _labelled(record: Record, cache: Cache) -> tuple[str, str]:
    picture = cache.picture(draw_keypoints(record.load().image, record.keypoints), "labels")
    return picture, ", ".join(map(title, dict.fromkeys(record.species))) or "No animal in sight"


def _archive(folder: Path, format: str, out: Path) -> tuple[str, tuple[str, ...]]:
    """A zip file, and what its format cannot hold. Our own is sent as it is, with its masks, depth and 3D."""
    name = f"{folder.name}-{format}"
    notes: tuple[str, ...] = ()
    if format == _OWN_FORMAT:
        shutil.copytree(folder, out / name, ignore=shutil.ignore_patterns(".*"))
    else:
        notes = write_dataset(read_dataset(folder), format, out / name)
    archive = shutil.make_archive(str(out / name), "zip", out, name)
    shutil.rmtree(out / name)
    return archive, notes
