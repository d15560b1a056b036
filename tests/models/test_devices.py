import pytest
import torch

from spac.core.errors import SpacError
from spac.models import devices


@pytest.fixture(autouse=True)
def no_accelerator(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices._warn_once.cache_clear()


@pytest.mark.parametrize(
    ("card", "cuda", "message"),
    [(None, None, "has no (GPU|cuda)"), ("RTX 3060", None, "RTX 3060.*no CUDA"), ("RTX 3060", "13.0", "driver")],
)
def test_an_unused_card_is_explained(monkeypatch, caplog, card, cuda, message):
    monkeypatch.setattr(devices, "_nvidia_card", lambda: card)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    assert devices.choose_device().type == "cpu" and ("pytorch.org" in caplog.text) == bool(card)
    assert (card or "no GPU") in devices.why_no_gpu()
    with pytest.raises(SpacError, match=message):
        devices.choose_device("cuda")


@pytest.mark.parametrize(("capability", "usable"), [((6, 1), False), ((8, 9), True), ((10, 0), False), ((13, 0), True)])
def test_a_card_needs_code_for_its_generation(monkeypatch, capability, usable):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "card")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_86", "sm_90a", "compute_120"])
    assert (devices.why_card_is_unusable() is None) == usable
