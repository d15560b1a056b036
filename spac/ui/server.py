"""Starting and stopping the app, with the bounds that a public page needs."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import gradio as gr
from starlette.middleware import Middleware

from spac.core.errors import SpacError
from spac.synthesis.workers import RenderPool, default_workers
from spac.ui import limits
from spac.ui.cache import Cache
from spac.ui.editor.desk import Desk, OwnProject
from spac.ui.hosting import default_host
from spac.ui.models import Models
from spac.ui.page import SCRIPT, STYLESHEET, build_labelling_page, build_page, theme
from spac.ui.request_filter import RequestFilter
from spac.ui.stages import Stages
from spac.ui.styles import Styles

log = logging.getLogger(__name__)

_MOST_WORKERS = 2  # each builds its own copy of a body, so more would answer one visitor later
_SWEEP_SECONDS = 30
_CACHE_VARIABLE = "GRADIO_TEMP_DIR"


def check_address(host: str | None, port: int | None) -> None:
    """Refuse an address that cannot be served, before the models load."""
    if port is not None and not 1 <= port <= 65535:
        raise SpacError(f"--port must be from 1 to 65535, not {port}.")
    name = (host or default_host()).strip("[]")
    try:
        socket.create_server((name, port or 0), family=socket.AF_INET6 if ":" in name else socket.AF_INET).close()
    except OSError as error:
        raise SpacError(f"Cannot listen there: {error.strerror}. Choose another --port or --host.") from error


@contextmanager
def serving(
    styles: Styles,
    models: Models,
    *,
    host: str | None = None,
    port: int | None = None,
    browser: bool = False,
    own: OwnProject | None = None,
) -> Iterator[gr.Blocks]:
    """The running page. Afterwards no worker and no visitor's file is left."""
    with ExitStack() as stack:
        cache = stack.enter_context(_swept_cache())
        pool = stack.enter_context(RenderPool(min(max(1, default_workers() // 2), _MOST_WORKERS)))
        desk = stack.enter_context(closing(Desk(models, cache, own)))
        log.info("Opening the editor..." if own else "Making the first examples...")
        page = (build_labelling_page if own else build_page)(Stages(pool, styles, models, cache), desk)
        page.queue(max_size=limits.QUEUE, api_open=False)
        stack.callback(page.close, verbose=False)
        page.launch(
            server_name=host or default_host(),
            server_port=port,
            inbrowser=browser,
            prevent_thread_lock=True,
            quiet=True,
            theme=theme(),
            css_paths=STYLESHEET,
            head=f"<script>{SCRIPT.read_text(encoding='utf-8')}</script>",
            footer_links=[],
            max_file_size=limits.UPLOAD_BYTES,
            state_session_capacity=limits.SESSIONS,
            app_kwargs={"middleware": [Middleware(RequestFilter, cache)]},
            # The environment can switch each of these on, and each opens a way round the request filter.
            share=False,
            ssr_mode=False,
            mcp_server=False,
            run_history=False,
            enable_monitoring=False,
        )
        log.info("The app is at %s (Ctrl-C stops it).", page.local_url)
        yield page


@contextmanager
def _swept_cache() -> Iterator[Cache]:
    """A private folder in place of Gradio's, which every app on the machine shares and nothing empties."""
    stopped = threading.Event()

    def sweep() -> None:
        while not stopped.wait(_SWEEP_SECONDS):
            cache.sweep()

    with TemporaryDirectory(prefix="spac-app-", ignore_cleanup_errors=True) as folder:
        cache, earlier = Cache(Path(folder).resolve()), os.environ.get(_CACHE_VARIABLE, "")
        os.environ[_CACHE_VARIABLE] = str(cache.root)
        threading.Thread(target=sweep, daemon=True).start()
        try:
            yield cache
        finally:
            stopped.set()
            os.environ[_CACHE_VARIABLE] = earlier
