import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pytest
from gradio_client import Client

from spac.synthesis.workers import RenderPool
from spac.ui.generate_tab import EXAMPLE
from spac.ui.models import Models
from spac.ui.server import serving
from spac.ui.styles import Styles
from tests.blobs import BlobModel, find_blobs, points_in


class Doubter(BlobModel):
    """Unsure of a box that holds no blob."""

    def predict(self, images, boxes, *, flip_test=True):
        return [points_in(found, 0.9 if image.any() else 0.2) for image, found in zip(images, boxes, strict=True)]


class BlobModels(Models):
    free = threading.Event()  # a test clears it to hold predictions back

    def keypoint_model(self, name):
        assert self.free.wait(120)
        return Doubter()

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
        BlobModels.free.set()
        with patch("spac.ui.server.RenderPool", return_value=pool), patch("spac.ui.predict_tab.EXAMPLES", [EXAMPLE]):
            running = stack.enter_context(serving(Styles("plain"), BlobModels(["other=unused"], "unused")))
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
