import socket
import threading

import pytest
from huggingface_hub import HfFileSystem, constants

from tests.hub.stand_in import TOKEN, StandInHub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in Hub that the clients are signed in to, with empty caches. No other address can be reached."""
    import datasets

    server, look_up = StandInHub(), socket.getaddrinfo

    def only_the_stand_in(host, port, *arguments, **options):
        assert (host, port) == server.server_address, f"a client left the stand-in for {host}:{port}"
        return look_up(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_stand_in)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    client_settings = {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub-cache"),
        "HF_TOKEN_PATH": str(tmp_path / "no-token"),
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_OFFLINE": False,
    }
    datasets_settings = {
        "HF_ENDPOINT": server.url,
        "HF_DATASETS_CACHE": tmp_path / "datasets-cache",
        "HF_HUB_OFFLINE": False,
        "USE_PARQUET_EXPORT": False,
    }
    for module, settings in ((constants, client_settings), (datasets.config, datasets_settings)):
        for name, value in settings.items():
            monkeypatch.setattr(module, name, value)
    HfFileSystem.clear_instance_cache()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
    HfFileSystem.clear_instance_cache()
