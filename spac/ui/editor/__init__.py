"""The Label tab: a page of plain JavaScript inside `gr.HTML`, which talks to `Desk` through one function."""

import json
from pathlib import Path
from typing import Any

import gradio as gr

from spac.ui.editor.desk import Desk

_FOLDER = Path(__file__).parent
_SCRIPTS = ("store.js", "actions.js", "stage.js", "panels.js", "dialogs.js", "main.js")  # they share one scope


def build(desk: Desk) -> None:
    def ask(message: Any, request: gr.Request) -> dict[str, Any]:
        return desk.answer(message, request.headers.get("host", ""))

    markup = f"<style>{_text('editor.css')}</style>{_text('editor.html')}"
    script = "\n".join(['"use strict";', f"const MARKUP = {json.dumps(markup)};", *map(_text, _SCRIPTS)])
    gr.HTML(html_template="<div></div>", js_on_load=script, server_functions=[ask], elem_id="labelling")


def _text(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")
