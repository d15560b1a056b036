import json
import os
import socket
import time
from pathlib import Path

import httpx
import pytest

from spac.core.errors import SpacError
from spac.ui import limits
from spac.ui.cache import Cache
from spac.ui.hosting import default_host
from spac.ui.models import Models
from spac.ui.uploads import dropped
from spac.ui.widgets import note


@pytest.fixture
def api(page):
    with httpx.Client(base_url=f"{page.local_url}gradio_api", trust_env=False, timeout=120) as client:
        yield client


def predict_on(api, path):
    file = {"path": str(path), "meta": {"_type": "gradio.FileData"}}
    return api.post("/call/predict", json={"data": [file, "starter", False]})


def upload(api, content):
    return api.post("/upload", files={"files": ("photo.png", content)})


def test_an_upload_is_taken_but_a_path_on_the_server_is_not(api, served_folder, tmp_path):
    [uploaded] = upload(api, b"mine").json()
    assert api.get(f"/file={uploaded}").content == b"mine"
    assert predict_on(api, uploaded).status_code == 200

    (private := tmp_path / "private.png").write_bytes(b"the operator's")
    for path in (private, served_folder / os.path.relpath(private, served_folder)):
        assert predict_on(api, path).status_code == 403
    assert api.get(f"/file={private}").status_code == 403


def test_a_deleted_file_is_reported_without_its_path(api, served_folder):
    for reply in (api.get(f"/file={served_folder}/gone.zip"), predict_on(api, served_folder / "gone.png")):
        assert reply.status_code == 410 and "deleted" in reply.text and served_folder.name not in reply.text


def test_a_drop_zone_gives_only_files_in_the_cache(served_folder):
    with pytest.raises(SpacError, match="Choose it again"):
        dropped(json.dumps({"files": [["a.png", __file__]]}), Cache(served_folder))


def test_the_folder_of_uploads_cannot_be_listed(api, served_folder):
    assert api.get(f"/file={served_folder}").status_code == 403
    assert api.get("/deep_link", params={"session_hash": "another"}).status_code == 403


def test_an_address_is_refused_without_a_connection(api):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/photo.png"
        for reply in (predict_on(api, address), api.get(f"/file={address}"), api.get(f"/file/{address}")):
            assert reply.status_code == 403 and "Upload the file itself" in reply.text
        assert api.get(f"/proxy={address}").status_code == 403
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_uploads_and_requests_are_bounded(api, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 10_000)
    assert upload(api, bytes(10_000)).status_code == 200
    assert upload(api, bytes(20_000)).status_code == 413
    assert api.post("/queue/join", json={"data": ["x" * limits.REQUEST_BYTES]}).status_code == 413
    assert api.post("/queue/join", content=b"{").status_code == 400


def test_the_queue_is_bounded_and_cannot_be_skipped(api, page):
    assert page._queue.max_size == limits.QUEUE
    assert api.post("/run/dataset", json={"data": []}).status_code == 403


def test_sweeping_takes_the_old_then_the_oldest_and_spares_the_example(tmp_path):
    cache = Cache(tmp_path)
    example, folders = cache.kept.new_folder(), [cache.new_folder() for _ in range(4)]
    for age, folder in zip((5000, 30, 20, 10, 9000), (*folders, example.parent), strict=True):
        (folder / "file").write_bytes(bytes(100_000))
        os.utime(folder, (time.time() - age,) * 2)
    cache.sweep()
    assert [folder.exists() for folder in folders] == [False, True, True, True]
    cache.sweep(most_bytes=250_000)
    assert [folder.exists() for folder in folders] == [False, False, True, True]
    assert example.exists()


def test_only_a_space_listens_beyond_this_machine(page, monkeypatch):
    assert page.server.config.host == "127.0.0.1"
    monkeypatch.setenv("SYSTEM", "spaces")
    assert default_host() == "0.0.0.0"


def test_visitors_know_models_by_name_alone(tmp_path):
    models = Models([Path("runs/first"), f"HRNet={tmp_path}"], "unused")
    assert models.names == ["first", "HRNet", "starter"]
    with pytest.raises(SpacError, match="Choose a model"):
        models.keypoint_model(str(tmp_path))
    with pytest.raises(SpacError, match=r"^The model HRNet cannot be loaded[^/]*$"):
        models.keypoint_model("HRNet")
    with pytest.raises(SpacError, match="Two models are called best"):
        Models(["a/best", "b/best"], "unused")


def test_text_stays_text():
    assert "&lt;b&gt;.jpg" in note("<b>.jpg")
