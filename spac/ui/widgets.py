"""Small parts that the tabs share."""

import html
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import gradio as gr

from spac.core.errors import SpacError
from spac.ui.cache import Cache

_TITLES = {
    "controlnet": "ControlNet", "bi-controlnet": "Bi-ControlNet", "ap10k": "AP-10K", "openmonkey": "OpenMonkey",
    "coco": "COCO", "yolo": "YOLO", "deeplabcut": "DeepLabCut", "hub": "Hugging Face (Parquet)",
    "cvat": "CVAT", "sleap": "SLEAP",
}  # fmt: skip


def title(name: str) -> str:
    return _TITLES.get(name) or name.replace("-", " ").replace("_", " ").capitalize()


def titled(names: Iterable[str]) -> list[tuple[str, str]]:
    """Choices for a menu."""
    return [(title(name), name) for name in names]


def note(*sentences: str | None) -> str:
    """HTML in which file names and other visitors' text stay text."""
    text = " ".join(filter(None, sentences))
    return text and f'<p class="note">{html.escape(text)}</p>'


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def tile(label: str, value: str | None = None) -> gr.Image:
    return gr.Image(value, label=label, interactive=False, buttons=["fullscreen", "download"], elem_classes="tile")


def explained(function: Callable[..., Any], cache: Cache) -> Callable[..., Any]:
    """A handler whose `SpacError` reaches the visitor. Gradio keeps the text of any other error to the log."""

    @wraps(function)
    def handler(*values: Any) -> Any:
        try:
            return function(*values)
        except SpacError as error:
            message = html.escape(cache.without_folders(str(error)), quote=False)
            raise gr.Error(message, print_exception=False) from error

    return handler
