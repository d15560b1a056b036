"""The Predict tab, which is the first screen: photos or a short video in, skeletons and numbers out."""

from dataclasses import replace
from functools import cache
from typing import Any

import gradio as gr

from spac.core.errors import SpacError
from spac.core.images import IMAGE_SUFFIXES, read_image
from spac.inference.overlays import drawn_keypoints
from spac.inference.video import VIDEO_SUFFIXES
from spac.synthesis.scenes import SceneOverrides
from spac.ui import limits
from spac.ui.answers import Answer, keep_in_step
from spac.ui.cache import Cache
from spac.ui.findings import Findings, find_keypoints
from spac.ui.generate_tab import EXAMPLE
from spac.ui.scenes import SceneChoice
from spac.ui.stages import Stages
from spac.ui.uploads import drop_zone, dropped
from spac.ui.viewer import Slide, downloads, legend, video_viewer, viewer
from spac.ui.widgets import note, plural, title

EXAMPLES = (
    replace(EXAMPLE, number=4),
    SceneChoice("big-cat", None, 2, SceneOverrides("trotting", -65, 6, -30, 40, False, 1, False, "savanna")),
    SceneChoice("macaque", None, 1, SceneOverrides("walking", 55, 10, 30, 45, False, 1, False, "forest")),
)
_EXAMPLE_SIZE = (896, 640)
_PITCH = """
<h2>See your animal&rsquo;s skeleton in one step</h2>
<p>Eyes, nose, shoulders, knees and paws, each with a confidence, ready to download.</p>
"""
_TEACH = """
<div><strong>Some points off? Teach SPAC your animal.</strong>
<span>Correct about ten photos, and train a model of your own on a laptop.</span></div>
<button>Start labelling →</button>
"""
_TERMS = note(
    f"Of a video, about the first {limits.VIDEO_FRAMES // limits.VIDEO_RATE} seconds are used.",
    f"Your files are deleted after {limits.CACHE_SECONDS // 60} minutes.",
)


def build(stages: Stages, with_examples: bool = True) -> list[Any]:
    """Gives the controls that follow the files: the model and the whole-frame box."""
    models, store = stages.models, stages.cache

    def predict(files: str, model: str, whole_frame: bool) -> tuple[str, str]:
        if not (paths := [path for _, path in dropped(files, store)]):
            return examples(model)
        return _shown(find_keypoints(paths, models, model, whole_frame, store.new_folder()), model, store)

    @cache
    def examples(model: str) -> tuple[str, str]:
        if not with_examples:
            return "", ""
        slides = []
        for scene in EXAMPLES:
            sample = stages.sample(replace(scene, size=_EXAMPLE_SIZE))
            [found] = models.model_for_renders(model).predict([sample.image], [sample.keypoints.boxes])
            caption = f"Example: a {title(scene.species).lower()} rendered by SPAC"
            slides.append(Slide.of(sample.image, drawn_keypoints(found), caption, store.kept))
        return viewer(slides), _summary("Point at a dot, or tap it, for its name and confidence.", [], model)

    try:
        first = examples(models.names[0])
    except SpacError as error:  # the other tabs work without the starter's backbone
        first = "", note(str(error), kind="problem")
    with gr.Row(elem_id="welcome"):
        with gr.Column(elem_id="invitation"):
            gr.HTML(_PITCH, elem_id="pitch")
            files = drop_zone(
                "media",
                "Choose photos, or drop them here",
                f"Up to {limits.FILES} photos or one short video",
                clear="Back to the examples",
                suffixes=IMAGE_SUFFIXES | VIDEO_SUFFIXES,
                whole_tab=True,
            )
        with gr.Column(elem_id="findings"):
            problem = gr.HTML(elem_id="media-problem")
            outputs = gr.HTML(first[0], elem_id="skeletons"), gr.HTML(first[1], elem_id="found")
        with gr.Column(elem_id="options"):
            model = gr.Dropdown(models.names, label="Model", filterable=False, visible=len(models.names) > 1)
            whole_frame = gr.Checkbox(label="One animal fills the frame", info="For species that the detector misses.")
            gr.HTML(_TEACH, elem_id="teach", visible=with_examples)
            gr.HTML(_TERMS)
    keep_in_step(store, Answer(predict, [files, model, whole_frame], outputs, problem, "predict"))
    return [model, whole_frame]


def _shown(findings: Findings, model: str, store: Cache) -> tuple[str, str]:
    slides = [
        Slide.of(
            read_image(path),
            drawn_keypoints(record.keypoints),
            f"{path.name}: {plural(len(record.keypoints), 'animal')}",
            store,
        )
        for path, record in findings.photos
    ]
    files = {title(format): file for format, file in findings.numbers.items()}
    if files:
        files["Video" if not slides else "Pictures" if len(slides) > 1 else "Picture"] = findings.overlay
    problems = note(*map(store.without_folders, findings.problems), kind="problem")
    summary = _summary(findings.summary, findings.remarks, model) + downloads(files) + problems
    return viewer(slides) if slides else video_viewer(findings.overlay), summary


def _summary(headline: str, remarks: list[str], model: str) -> str:
    return note(headline, kind="headline") + note(f"Model: {model}.", *remarks) + legend(labels=False)
