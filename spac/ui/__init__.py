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
    device: str | None = None,
    style: str | None = None,
    **style_options: Any,
) -> None:
    """Serve the app until Ctrl-C, and then delete every upload and result.

    Args:
        port: By default the first free one from 7860.
        host: The address to listen on. By default only this machine can reach the app, unless it is a Space.
        browser: Open the page in a browser.
        model: What visitors may choose besides the starter, each as "SOURCE" or "NAME=SOURCE". A source is anything
            that `load_model` takes, ONNX files included. One that does not load stops the start.
        detector: A transformers object detector, as a folder or Hub id.
        device: Where networks run: "cpu", "cuda" or "mps"; by default the best one here.
        style: By default diffusion is offered where there is a GPU. A diffusion style insists on it, and any other
            switches it off.
        **style_options: The fields of `StyleSettings`.
    """
    from spac.ui.models import Models
    from spac.ui.server import check_address, serving
    from spac.ui.styles import Styles

    check_address(host, port)
    models = Models(listed(model), detector, device)
    styles = Styles(style, device=device, **style_options)
    models.load()
    with serving(styles, models, host=host, port=port, browser=browser) as page:
        page.block_thread()
