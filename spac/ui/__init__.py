"""The Gradio app. Render workers import this package, so Gradio loads only when the app starts."""

from pathlib import Path
from typing import Any

from spac.core.sources import Sources, listed
from spac.inference.detector import DETECTOR


def app(
    *,
    port: int | None = None,
    host: str | None = None,
    browser: bool = False,
    model: Sources = (),
    detector: str | Path = DETECTOR,
    style: str | None = None,
    **style_options: Any,
) -> None:
    """Serve the app until Ctrl-C. Without `host`, only this machine can reach it, unless it is a Space.

    `model` lists what visitors may choose besides the starter, each as "SOURCE" or "NAME=SOURCE".
    Diffusion is offered where there is a GPU; a diffusion `style` insists on it, and any other switches it off.
    `style_options` are the fields of `StyleSettings`.
    """
    from spac.ui.models import Models
    from spac.ui.server import check_address, serving
    from spac.ui.styles import Styles

    check_address(host, port)
    models = Models(listed(model), detector)
    with serving(Styles(style, **style_options), models, host=host, port=port, browser=browser) as page:
        page.block_thread()
