"""Small parts that the tabs share."""

import html
from collections.abc import Iterable

import gradio as gr

_TITLES = {
    "controlnet": "ControlNet", "bi-controlnet": "Bi-ControlNet", "ap10k": "AP-10K", "openmonkey": "OpenMonkey",
    "coco": "COCO", "yolo": "YOLO", "deeplabcut": "DeepLabCut", "hub": "Hugging Face (Parquet)",
    "cvat": "CVAT", "sleap": "SLEAP", "csv": "CSV",
}  # fmt: skip


def title(name: str) -> str:
    return _TITLES.get(name) or name.replace("-", " ").replace("_", " ").capitalize()


def titled(names: Iterable[str]) -> list[tuple[str, str]]:
    """Choices for a menu."""
    return [(title(name), name) for name in names]


def note(*sentences: str | None, kind: str = "") -> str:
    """HTML in which file names and other visitors' text stay text. `kind` is "headline" or "problem"."""
    text = " ".join(filter(None, sentences))
    return text and f'<p class="note {kind}">{html.escape(text)}</p>'


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def tile(label: str, value: str | None = None) -> gr.Image:
    return gr.Image(value, label=label, interactive=False, buttons=["fullscreen", "download"], elem_classes="tile")
