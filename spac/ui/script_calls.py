"""The calls that scripts make with gradio_client. They give files where the page gets HTML."""

import html
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import gradio as gr

from spac.core.errors import SpacError
from spac.ui import limits
from spac.ui.dataset_tab import Order, make_set
from spac.ui.findings import find_keypoints
from spac.ui.generate_tab import EXAMPLE, scene_of
from spac.ui.own_files import keep_backgrounds, settle_animal
from spac.ui.stages import Stages
from spac.ui.uploads import one_animal
from spac.ui.widgets import note


def build(stages: Stages, generating: Sequence[Any], predicting: Sequence[Any], making: Sequence[Any]) -> None:
    """The last three are each tab's controls, which check the arguments and give the defaults."""
    cache = stages.cache

    def offer(function: Callable[..., Any], inputs: Sequence[Any], outputs: Sequence[Any], queue: str) -> None:
        @wraps(function)
        def handler(*values: Any) -> Any:
            try:
                return function(*values)
            except SpacError as error:  # Gradio keeps the text of any other error to the log
                message = html.escape(cache.without_folders(str(error)), quote=False)
                raise gr.Error(message, print_exception=False) from error

        at_once = 2 * stages.pool.workers if queue == "render" else 1
        gr.Button().click(handler, list(inputs), list(outputs), concurrency_id=queue, concurrency_limit=at_once)

    def own(animal: str | None, photos: list[str] | None) -> tuple[str | None, str | None]:
        """The animal's file and the photos' folder, accepted as on the page."""
        if len(photos or ()) > limits.FILES:
            raise SpacError(f"This app takes {limits.FILES} background photos at a time.")
        if animal:
            animal = str(one_animal([(Path(animal).name, Path(animal))], cache))
            settle_animal(Path(animal), cache.new_folder())
        return animal, str(keep_backgrounds(list(map(Path, photos)), cache).parent) if photos else None

    def render(
        species: str, behaviour: str, number: int, azimuth: float, elevation: float, sun_azimuth: float,
        sun_elevation: float, night: bool, habitat: str, herd: int, occluders: bool, rig: str | None = None,
        backgrounds: list[str] | None = None, fill: float = 85, lens: float = 20,
    ) -> tuple[Any, ...]:  # fmt: skip
        chosen = scene_of(
            species, behaviour, number, azimuth, elevation, sun_azimuth, sun_elevation, night, habitat, herd, occluders,
            fill, lens,
        )  # fmt: skip
        rig, folder = own(rig, backgrounds)
        chosen = replace(chosen, rig=rig, backgrounds=folder)
        return *stages.render(chosen), chosen

    def predict(file: str | None, model: str, whole_frame: bool) -> tuple[Any, ...]:
        if not file:
            raise SpacError("Drop a photo or a video first.")
        found = find_keypoints([Path(file)], stages.models, model, whole_frame, cache.new_folder())
        return (
            gr.update(value=str(found.overlay) if found.photos else None, visible=bool(found.photos)),
            gr.update(value=None if found.photos else str(found.overlay), visible=not found.photos),
            cache.without_folders(note(found.summary, *found.remarks, *found.problems)),
            gr.update(value=list(map(str, found.numbers.values())), visible=True),
        )

    def dataset(
        species: list[str], size: int, skeleton: str, style: str, seed: int, format: str, count: int, camera: str,
        animal: str | None = None, backgrounds: list[str] | None = None,
    ) -> str:  # fmt: skip
        animal, folder = own(animal, backgrounds)
        order = Order(species or (), size, skeleton, style, seed, format, camera, animal=animal, backgrounds=folder)
        return str(make_set(cache, order, count)[1])

    def own_files() -> list[Any]:
        return [gr.File(), gr.File(file_count="multiple")]

    def pictures(count: int) -> list[Any]:
        return [*(gr.Image() for _ in range(count)), gr.HTML()]

    *scenery, fill, lens, style = generating
    scene = gr.State(EXAMPLE)  # each client's last render
    with gr.Column(visible=False):
        offer(render, [*scenery, *own_files(), fill, lens], [*pictures(1), scene], "render")
        offer(stages.mesh, [scene], [gr.File()], "render")
        offer(stages.finish, [scene, style], pictures(6), "styles")
        offer(stages.compare, [scene], pictures(4), "styles")
        results = [gr.Image(), gr.Video(), gr.HTML(), gr.File(file_count="multiple")]
        offer(predict, [gr.File(), *predicting], results, "predict")
        offer(dataset, [*making, *own_files()], [gr.File()], "dataset")
