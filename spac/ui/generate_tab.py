"""The Generate tab: controls on one side, every stage on the other."""

from dataclasses import replace
from typing import Any

import gradio as gr

from spac.animals.gaits import BEHAVIOUR_NAMES
from spac.animals.species import SPECIES_NAMES
from spac.core.errors import SpacError
from spac.rendering.landscape import HABITATS
from spac.synthesis.scene_ranges import several
from spac.synthesis.scenes import SceneOverrides
from spac.ui import limits
from spac.ui.answers import Answer, keep_in_step
from spac.ui.own_files import animal_control, animal_file, backgrounds_control, backgrounds_folder
from spac.ui.scenes import SceneChoice
from spac.ui.stages import Stages
from spac.ui.viewer import legend
from spac.ui.widgets import note, tile, titled

ANY = "any"
EXAMPLE = SceneChoice(
    "zebra", None, 0, SceneOverrides("walking", 70, 8, 30, 45, False, 1, False, "savanna", fill=0.85, lens=20)
)
_EXAMPLE_STYLE = "harmonize"
_EDGE_TITLES = ("2 · Animal edges", "3 · Background edges", "4 · Merged edges")
_LAYER_TITLES = ("2 · Animal layer", "3 · Background layer", "4 · Mask")


def scene_of(
    species: str, behaviour: str, number: int | None, azimuth: float, elevation: float, sun_azimuth: float,
    sun_elevation: float, night: bool, habitat: str, herd: int, occluders: bool, fill: float, lens: float,
) -> SceneChoice:  # fmt: skip
    """The scene that the controls describe."""
    if number is None or species not in SPECIES_NAMES:
        raise SpacError("Choose a species and a sample number.")
    overrides = SceneOverrides(
        _unless_any(behaviour), azimuth, elevation, sun_azimuth, sun_elevation, night, herd, occluders,
        _unless_any(habitat), fill=fill / 100, lens=lens,
    )  # fmt: skip
    return SceneChoice(species, None, number, overrides)


def build(stages: Stages) -> list[Any]:
    """Gives the controls in the order of `scene_of`'s arguments, and then the style."""
    cache = stages.cache

    def scene(*values: Any) -> SceneChoice:
        *scenery, rig, photos = values
        return replace(scene_of(*scenery), rig=animal_file(rig, cache), backgrounds=backgrounds_folder(photos, cache))

    def render(*values: Any) -> tuple[str, str]:
        return stages.render(scene(*values))

    def finish(style: str, *values: Any) -> tuple[str | None, ...]:
        return stages.finish(scene(*values), style)

    def compare(*values: Any) -> tuple[str | None, ...]:
        return stages.compare(scene(*values))

    def mesh(species: str, behaviour: str, number: int, rig: str) -> list[str]:
        pose = SceneOverrides(_unless_any(behaviour))
        return [stages.mesh(SceneChoice(species, animal_file(rig, cache), number, pose))]

    with gr.Row(elem_id="studio"):
        with gr.Column(elem_id="subject"):
            species, behaviour, another, style = _subject_controls(stages)
        with gr.Column(elem_id="results"):
            rendered, finished, model_3d = _stage_tiles(stages)
            with gr.Column(elem_id="problems"):
                problems = [gr.HTML() for _ in range(4)]
            both_ways, compared = _comparison(stages)
        with gr.Column(elem_id="settings"):
            number, *others = _scene_controls()
            photos = backgrounds_control(cache, "backgrounds")
            rig_files, rig = animal_control(cache, "rig", "takes the place of the species.")

    scenery = [species, behaviour, number, *others]
    controls, at_once = [*scenery, rig, photos], 2 * stages.pool.workers
    keep_in_step(
        cache,
        Answer(render, controls, rendered, problems[0], "render", at_once),
        Answer(finish, [style, *controls], finished, problems[1], "styles"),
        Answer(mesh, [species, behaviour, number, rig], [model_3d], problems[2], "render", at_once),
        Answer(compare, controls, compared, problems[3], "styles", button=both_ways),
    )
    species.input(None, None, rig_files, js="() => ''")
    another.click(None, number, number, js=f"number => ((number ?? 0) + 1) % {limits.SAMPLE_NUMBER + 1}")
    return [*scenery, style]


def _subject_controls(stages: Stages) -> tuple[gr.Dropdown, gr.Dropdown, gr.Button, gr.Radio]:
    with gr.Row(elem_classes="pair"):
        species = _menu("Species", list(SPECIES_NAMES), EXAMPLE.species)
        behaviour = _menu("Pose", [ANY, *BEHAVIOUR_NAMES], EXAMPLE.overrides.behaviour)
    style = gr.Radio(titled(stages.styles.names), value=_EXAMPLE_STYLE, label="Style")
    return species, behaviour, gr.Button("Sample another", variant="primary"), style


def _scene_controls() -> list[Any]:
    """In the order of `scene_of`'s arguments."""
    first = EXAMPLE.overrides
    with gr.Accordion("Camera"):
        azimuth = _slider("Around the animal", -180, 180, first.azimuth)
        elevation = _slider("Above the ground", 0, 90, first.elevation)
        fill = _slider("Share of the frame, %", 10, 100, round(100 * several(first.fill)[0]))
        lens = _slider("Angle of view", 5, 90, first.lens)
    with gr.Accordion("Light", open=False):
        sun_azimuth = _slider("Sun direction", -180, 180, first.sun_azimuth)
        sun_elevation = _slider("Sun height", 5, 90, first.sun_elevation)
        night = gr.Checkbox(bool(first.night), label="Camera trap at night")
    with gr.Accordion("Background and scene", open=False):
        habitat = _menu("Background", [ANY, *HABITATS], first.habitat)
        herd = _slider("Animals", 1, limits.HERD, first.herd)
        occluders = gr.Checkbox(bool(first.occluders), label="Plants or fences in front")
        number = gr.Number(EXAMPLE.number, label="Sample number", precision=0, minimum=0, maximum=limits.SAMPLE_NUMBER)
    return [number, azimuth, elevation, sun_azimuth, sun_elevation, night, habitat, herd, occluders, fill, lens]


def _stage_tiles(stages: Stages) -> tuple[list[Any], list[Any], gr.Model3D]:
    """The outputs of `render`, `finish` and `mesh`, filled with the example."""
    example, styles = replace(stages, cache=stages.cache.kept), stages.styles
    picture, caption = example.render(EXAMPLE)
    *pictures, score = example.finish(EXAMPLE, _EXAMPLE_STYLE)
    titles = (*(_LAYER_TITLES if styles.why_no_edges else _EDGE_TITLES), "5 · Painted", "6 · Labels", "7 · Prediction")
    with gr.Row(elem_classes="tiles"):
        render = tile("1 · Render", picture)
        later = list(map(tile, titles, pictures))
        mesh = gr.Model3D(
            example.mesh(EXAMPLE),
            label="In 3D: drag to turn",
            camera_position=(-68, 80, 1.45),
            clear_color=(0.85, 0.84, 0.8, 1),
            interactive=False,
            elem_classes="tile",
        )
    with gr.Column(elem_id="captions"):
        captions = gr.HTML(caption, elem_id="caption"), gr.HTML(score, elem_id="score")
        gr.HTML(legend(labels=True))
    return [render, captions[0]], [*later, captions[1]], mesh


def _comparison(stages: Stages) -> tuple[gr.Button, list[Any]]:
    styles = stages.styles
    no_edges = styles.why_no_edges and f"{styles.why_no_edges} Stages 2 to 4 show its inputs in place of edge maps."
    if styles.why_no_diffusion:
        gr.HTML(note("ControlNet and Bi-ControlNet are off.", styles.why_no_diffusion, no_edges), elem_id="notice")
    with gr.Accordion(
        "ControlNet against Bi-ControlNet", open=False, visible=not styles.why_no_diffusion, elem_id="both"
    ):
        gr.HTML(
            note(
                "ControlNet follows the edges of the whole picture. Bi-ControlNet traces the animal and the background",
                "apart and merges them, so the outline survives where their colours are alike.",
            )
        )
        button = gr.Button("Paint this sample both ways")
        with gr.Row(elem_classes="tiles"):
            tiles = list(map(tile, ("Whole-picture edges", "ControlNet", "Merged edges", "Bi-ControlNet")))
        return button, [*tiles, gr.HTML()]


def _menu(label: str, names: list[str], value: Any) -> gr.Dropdown:
    return gr.Dropdown(titled(names), value=value, label=label, filterable=False, min_width=100)


def _slider(label: str, low: int, high: int, value: Any) -> gr.Slider:
    return gr.Slider(low, high, value, step=1, precision=0, label=label, buttons=[])


def _unless_any(choice: str) -> str | None:
    return None if choice == ANY else choice
