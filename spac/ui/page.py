"""The whole page, and its look."""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from spac.ui import dataset_tab, editor, generate_tab, predict_tab, script_calls
from spac.ui.editor.desk import Desk
from spac.ui.stages import Stages

STYLESHEET, SCRIPT = Path(__file__).with_name("page.css"), Path(__file__).with_name("page.js")

_HEADER = """
<header>
  <h1>SPAC</h1>
  <p>Animal pose models for species that have almost no labelled photos.</p>
</header>
"""


def build_page(stages: Stages, desk: Desk) -> gr.Blocks:
    with gr.Blocks(title="SPAC", analytics_enabled=False, fill_width=True) as page:
        gr.HTML(_HEADER, elem_id="masthead")
        with gr.Tab("Predict", id="predict"):
            predicting = predict_tab.build(stages)
        with gr.Tab("Label", id="label"):
            editor.build(desk)
        with gr.Tab("Generate", id="generate"):
            generating = generate_tab.build(stages)
        with gr.Tab("Dataset", id="dataset"):
            making = dataset_tab.build(stages.cache)
        script_calls.build(stages, generating, predicting, making)
    return page


def build_labelling_page(stages: Stages, desk: Desk) -> gr.Blocks:
    """What `spac label` opens. It waits for no render, and Predict offers each model as it is trained."""

    def menu() -> Any:
        model.choices = [(name, name) for name in stages.models.names]  # answers check against these, not a session's
        return gr.update(choices=model.choices, value=stages.models.names[0], visible=True)

    with gr.Blocks(title="SPAC", analytics_enabled=False, fill_width=True) as page:
        gr.HTML(_HEADER, elem_id="masthead")
        with gr.Tab("Label", id="label"):
            editor.build(desk)
        with gr.Tab("Predict", id="predict") as tab:
            model, _ = predict_tab.build(stages, with_examples=False)
        tab.select(menu, None, model, api_visibility="private", show_progress="hidden")
    return page


def theme() -> gr.themes.Base:
    """Its fonts come with Gradio, so the page asks nothing of any other server."""
    local = partial(gr.themes.LocalFont, weights=(400, 700))  # Gradio's weight 600 lacks most letters
    return gr.themes.Base(
        primary_hue="emerald",
        secondary_hue="emerald",
        neutral_hue="stone",
        font=[local("IBM Plex Sans"), "system-ui", "sans-serif"],
        font_mono=[local("IBM Plex Mono"), "monospace"],
    ).set(
        body_background_fill="#f6f3ec",
        body_text_color_subdued="*neutral_600",
        block_border_color="#e2dccd",
        border_color_primary="#e2dccd",
        block_radius="10px",
        block_title_text_color="*neutral_700",
        block_info_text_color="*neutral_500",
        input_background_fill="#f6f3ec",
        color_accent="*primary_700",
        slider_color="*primary_700",
        checkbox_background_color_selected="*primary_700",
        button_primary_background_fill="*primary_800",
        button_primary_background_fill_hover="*primary_700",
        button_primary_background_fill_dark="*primary_700",
        button_large_radius="10px",
        layout_gap="12px",
    )
