"""The editor's server side, as its page talks to it."""

import shutil
import time
import zipfile
from contextlib import closing

import httpx
import pytest

from spac.core.skeleton import Skeleton
from spac.formats import read_dataset
from spac.inference.detector import whole_frames
from spac.models import load_model
from spac.ui import limits
from spac.ui.cache import Cache
from spac.ui.editor.desk import Desk, OwnProject
from spac.ui.models import Models
from tests.labelling.projects import correction, dot_project
from tests.models.conftest import tiny_backbone  # noqa: F401
from tests.tiny_models import DOTS, dots, random_model


class TinyModels(Models):
    def __init__(self, folder):
        random_model(Skeleton.from_names(DOTS)).save(folder)
        super().__init__([folder], "unused")

    def detector(self):
        return lambda images: [boxes[:0] for boxes in whole_frames(images)]


class Page:
    def __init__(self, desk, host="127.0.0.1:7860"):
        self.desk, self.host, self.key = desk, host, None

    def ask(self, action, **details):
        reply = self.desk.answer({"action": action, "details": details, "key": self.key}, self.host)
        self.key = reply.get("key") or self.key
        return reply.get("problem") or reply["result"]

    def wait(self, condition=lambda state: not state["activity"]):
        deadline = time.monotonic() + 300
        while not condition(state := self.ask("state")):
            assert time.monotonic() < deadline, state
            time.sleep(0.1)
        return state


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def public(tmp_path, cache):
    with closing(Desk(TinyModels(tmp_path / "tiny"), cache)) as desk:
        yield desk


def uploads(cache, count):
    return [{"path": str(record.image)} for record in dots(cache.new_folder(), count).records]


def test_a_visitor_labels_in_private_and_takes_the_results(public, cache, tmp_path):
    visitor, stranger = Page(public, "spac.example"), Page(public)
    visitor.ask("upload", files=uploads(cache, 2))
    state = visitor.wait()
    assert [picture["waits"] for picture in state["pictures"]] == [True, True]
    assert state["picture"]["instances"]["1"]["box"] == (0, 0, 96, 96)  # the detector found nothing
    visitor.ask("edit", project=state["project"], edit={"picture": 1, "instances": {1: {}}, "accepted": True})
    assert visitor.wait()["learned"] == 1

    for stranger.key in (None, "0" * 32):
        assert stranger.ask("edit", project=state["project"], edit={"picture": 1})["project"] is None
        assert "deleted" in stranger.ask("picture", id=1)
    for what in ("project", "quick-model"):
        shutil.unpack_archive(visitor.ask("download", what=what), tmp_path)
    assert len(read_dataset(tmp_path / "spac-project").without_predictions()) == 1
    assert load_model(tmp_path / "spac-quick-model").skeleton.names == tuple(DOTS)
    assert visitor.key not in visitor.ask("download", what="project")

    cache.sweep(most_seconds=-1)
    assert visitor.ask("state")["project"] is None


def test_a_visitor_is_kept_within_the_limits(public, cache, tmp_path):
    visitor, outside = Page(public), dots(tmp_path / "private", 1).records[0].image
    visitor.ask("upload", files=(files := uploads(cache, 1)))
    project = visitor.wait()["project"]
    herd = {id: {"box": [0, 0, 9, 9]} for id in range(10, 10 + limits.ANIMALS)}
    nowhere = {1: {"points": {"nose": [float("nan"), 0, 2, 1]}}}
    for action, details, message in [
        ("upload", {"files": files * limits.PROJECT_PICTURES}, "room for"),
        ("upload", {"files": [{"path": str(outside)}]}, "Choose it again"),
        ("edit", {"project": project, "edit": {"picture": 1, "instances": herd}}, "animals"),
        ("edit", {"project": project, "edit": {"picture": 1, "instances": nowhere}}, "cannot use"),
        ("edit", {"project": project}, "cannot use"),
        ("skeleton", {"names": [f"point {n}" for n in range(limits.PROJECT_KEYPOINTS + 1)]}, "keypoints"),
        ("picture", {"id": "../labels.json"}, "cannot use"),
        ("folder", {}, "cannot use"),
        ("train", {}, "your own machine"),
        ("more", {"count": 1}, "your own machine"),
    ]:
        assert message in visitor.ask(action, **details)
    assert len(visitor.ask("state")["picture"]["instances"]) == 1
    visitor.key = "../" * 3 + "private"
    assert "cannot use" in visitor.ask("state")


def test_the_editors_address_takes_only_small_json(page):
    address = f"{page.local_url}gradio_api/component_server/"
    assert httpx.post(address, content="{}", headers={"content-type": "text/plain"}).status_code == 403
    assert httpx.post(address, json={"data": {"path": "/elsewhere"}}).status_code == 403
    assert httpx.post(address, json={"data": "x" * limits.EDIT_BYTES}).status_code == 413


def test_training_can_be_cancelled_and_offers_its_model(tmp_path, cache):
    (project, truth), models = dot_project(tmp_path / "dots", 7), TinyModels(tmp_path / "tiny")
    own = OwnProject(project, "tiny", str(tmp_path / "tiny"), (), None, any_host=False)
    with closing(Desk(models, cache, own)) as desk:
        user = Page(desk)
        assert "127.0.0.1" in Page(desk, "rebound.example:7860").ask("state")
        assert "Accept a picture first" in user.ask("train")
        for id, record in enumerate(truth.records[:6], 1):
            user.ask("edit", project=project.id, edit=correction(record, id))
        user.ask("train")
        assert "under way" in user.ask("train")
        user.ask("cancel")
        assert user.ask("state")["training"]["stage"] == "cancelled"

        user.ask("train")
        state = user.wait(lambda state: state["training"]["stage"] != "running")
        assert state["training"]["stage"] == "trained", state
        assert state["training"]["share"] > 0.5 and state["training"]["seconds_left"] is not None
        outcome = user.ask("outcome")
        assert "6 photos" in outcome["findings"] and outcome["pictures"][0][2] is False
        assert models.names[0] == "dots/1" and [path.name for path in (project.folder / "models").iterdir()] == ["1"]
        with zipfile.ZipFile(user.ask("download", what="model")) as archive:
            assert "spac-model/model.safetensors" in archive.namelist()
    assert read_dataset(project.folder).notes == ()
