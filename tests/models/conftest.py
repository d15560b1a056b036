import pytest

from tests.tiny_models import write_backbones


@pytest.fixture(autouse=True)
def tiny_backbone(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SPAC_BACKBONES", str(write_backbones(tmp_path_factory.mktemp("backbones"))))
