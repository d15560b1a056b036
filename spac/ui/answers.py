"""The page's one rule: what is shown and offered belongs to the controls as they are now.

An answer is a function of its controls alone, so the server remembers nothing about a visitor. Each request carries
the controls' values as a ticket, and the reply carries it back. While the two differ, page.js fades the answer and
makes it unusable. A refusal is an answer too: it takes the place of the last one.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gradio as gr

from spac.core.errors import SpacError
from spac.ui.cache import Cache
from spac.ui.widgets import note

_UNLISTED: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}


@dataclass(frozen=True)
class Answer:
    """A part of the page that shows `function(*controls)`."""

    function: Callable[..., Sequence[Any]]  # gives a value for each output, or refuses with a `SpacError`
    controls: Sequence[Any]  # everything that it depends on
    outputs: Sequence[Any]
    problem: gr.HTML  # where a refusal is shown
    queue: str  # answers with the same queue take turns
    at_once: int = 1  # how many of that queue may run together
    button: gr.Button | None = None  # slow work waits for this, though it fades as soon as a control changes


def keep_in_step(cache: Cache, *answers: Answer) -> None:
    """Make the answers follow their controls. Give those that share a control together."""
    # Gradio serves listeners one after another, so all fade before any waits for the server.
    for answer in answers:
        fade = f"(...values) => {_tracker(answer)}.want(values, {json.dumps(answer.button is None)})"
        gr.on([control.change for control in answer.controls], None, answer.controls, js=fade, **_UNLISTED)
    for answer in answers:
        _ask_server(answer, cache)


def _tracker(answer: Answer) -> str:
    """JavaScript for the answer's counterpart in page.js, which knows the components by their ids."""
    shown = [answer.problem, *answer.outputs]
    for component in shown:
        component.elem_id = component.elem_id or f"answer-{component._id}"
    return f"spac.answer({json.dumps([component.elem_id for component in shown])})"


def _ask_server(answer: Answer, cache: Cache) -> None:
    def reply(ticket: str, *values: Any) -> tuple[Any, ...]:
        try:
            return ticket, "", *answer.function(*map(_checked, answer.controls, values))
        except SpacError as error:
            blanks = ("" if isinstance(output, gr.HTML) else None for output in answer.outputs)
            return ticket, note(cache.without_folders(str(error)), kind="problem"), *blanks

    ticket, tracker = gr.Textbox(visible=False), _tracker(answer)
    asked = gr.on(
        [answer.button.click] if answer.button else [control.change for control in answer.controls],
        reply,
        [ticket, *answer.controls],
        [ticket, answer.problem, *answer.outputs],
        js=f"(_, ...values) => {tracker}.ask(values.slice(0, {len(answer.controls)}))",  # the outputs' values follow
        trigger_mode="always_last",
        preprocess=False,
        concurrency_id=answer.queue,
        concurrency_limit=answer.at_once,
        **_UNLISTED,
    )
    asked.success(None, ticket, js=f"ticket => {tracker}.receive(ticket)", **_UNLISTED)
    asked.failure(None, js=f"() => {tracker}.fail()", **_UNLISTED)


def _checked(control: Any, value: Any) -> Any:
    """Gradio's own check would raise a pop-up for each half-typed number."""
    if isinstance(control, gr.Slider | gr.Number):
        if not isinstance(value, int | float) or not control.minimum <= value <= control.maximum:
            raise SpacError(f"“{control.label}” takes a number from {control.minimum:,} to {control.maximum:,}.")
    elif isinstance(control, gr.Dropdown | gr.Radio) and value is None:
        raise SpacError(f"Choose a {str(control.label).lower()}.")
    return control.preprocess(value)
