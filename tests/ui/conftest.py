from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pytest
from gradio_client import Client

from spac.synthesis.workers import RenderPool
from spac.ui.models import Models
from spac.ui.server import serving
from spac.ui.styles import Styles
from tests.blobs import BlobModel, find_blobs


class BlobModels(Models):
    def keypoint_model(self, name):
        return BlobModel()

    def detector(self):
        return find_blobs


@pytest.fixture(scope="session")
def pool():
    """Shared with the server, as a worker takes seconds to start."""
    with RenderPool(1) as workers:
        yield workers


@pytest.fixture(scope="session")
def page(pool):
    """The real server and renderer, with models that need no torch."""
    with ExitStack() as stack:
        with patch("spac.ui.server.RenderPool", return_value=pool):
            running = stack.enter_context(serving(Styles("plain"), BlobModels([], "unused")))
        yield running


@pytest.fixture(scope="session")
def served_folder(page):
    return Path(page.GRADIO_CACHE)


@pytest.fixture(scope="module")
def visitors(page, tmp_path_factory):
    """Eight clients, each with a session of its own."""
    patient = {"verbose": False, "httpx_kwargs": {"timeout": 120}}  # the default 5 s is too short on a busy machine
    clients = [Client(page.local_url, download_files=tmp_path_factory.mktemp("got"), **patient) for _ in range(8)]
    yield clients
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(Client.close, clients))


@pytest.fixture
def client(visitors):
    return visitors[0]
