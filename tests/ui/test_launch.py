import runpy
import signal
import socket
from pathlib import Path

import gradio as gr
import pytest
from gradio_client import Client

import spac
from spac.core.skeleton import AP10K
from spac.ui.generate_tab import EXAMPLE
from tests.blobs import find_blobs
from tests.tiny_models import random_model, write_backbones


def test_app_py_serves_the_operators_model_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("SPAC_BACKBONES", str(write_backbones(tmp_path / "backbones")))
    random_model(AP10K).save(tmp_path / "mine")
    monkeypatch.setattr("spac.ui.models.Detector", lambda *_, **__: find_blobs)
    monkeypatch.setattr("spac.ui.predict_tab.EXAMPLES", [EXAMPLE])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPAC_APP_OPTIONS", "--model Tiny=mine --style plain --device cpu")
    monkeypatch.setattr("sys.argv", ["app.py", "--no-browser"])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    served = []

    def visit(page):
        client = Client(page.local_url, verbose=False, download_files=False, httpx_kwargs={"timeout": 120})
        *pictures, caption = client.predict("harmonize", api_name="/finish")
        client.close()
        assert "the model Tiny puts" in caption
        served.extend(Path(picture["path"]) for picture in pictures)
        assert all(path.is_file() for path in served)

    monkeypatch.setattr(gr.Blocks, "block_thread", visit)
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(Path(spac.__file__).parents[1] / "app.py"), run_name="__main__")
    assert len(served) == 6 and not any(path.exists() for path in served)


def test_a_port_that_cannot_be_had_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(spac.SpacError, match="another --port"):
        spac.app(port=taken.getsockname()[1])
    with pytest.raises(spac.SpacError, match="from 1 to 65535"):
        spac.app(port=70_000)


@pytest.mark.parametrize("model", ["runs/okapi", "absent.onnx"])
def test_a_mistyped_model_stops_the_start(model):
    with pytest.raises(spac.SpacError, match=f"no model at {model}"):
        spac.app(model=model, style="plain")
