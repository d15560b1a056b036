import shutil
from fractions import Fraction

import numpy as np
import pytest
import torch
from diffusers import ControlNetModel
from safetensors.torch import save_file

from spac.benchmarks.mock_renders import mock_render
from spac.benchmarks.random_networks import TINY
from spac.core.errors import SpacError
from spac.models.devices import choose_device
from spac.styling import readiness
from spac.styling.diffusion import fitting_batch_size
from spac.styling.networks import EdgeDetector, hed_module, load_edge_detector, load_networks
from spac.styling.presets import HED_FILE, LORA_FILE, MODEL_ROLES, PRESETS, STABLE_DIFFUSION
from spac.styling.settings import StyleSettings
from spac.synthesis.painter import Painter
from tests.styling.tiny_models import tiny_folders, tiny_settings


def load(**options):
    return load_networks(tiny_settings(**options).recipe, torch.device("cpu"))


def test_batched_edges_are_those_of_controlnet_aux():
    pictures = [mock_render(index, (128, 64)).image for index in range(2)]
    reference = hed_module().HEDdetector.from_pretrained(tiny_folders()["hed"])
    for picture, edges in zip(pictures, load_edge_detector(tiny_folders()["hed"])(pictures), strict=True):
        expected = reference(picture, detect_resolution=64, image_resolution=64, output_type="np")[..., 0]
        assert expected.std() > 5
        assert np.abs(edges.astype(int) - expected).max() <= 1


def test_a_picture_seen_before_is_not_detected_again():
    batches = []

    class Network(torch.nn.Conv2d):
        def forward(self, batch):
            batches.append(len(batch))
            return [super().forward(batch / 255)]

    detect, (a, b, c) = EdgeDetector(Network(3, 1, 1)), (mock_render(index, (32, 32)).image for index in range(3))
    first, second = detect([a, b, a]), detect([c, b])
    assert batches == [2, 1]
    assert (first[1] == second[1]).all()
    assert (first[0] != first[1]).any()


@pytest.mark.parametrize("role", MODEL_ROLES)
def test_a_model_that_fails_to_load_is_named(role, tmp_path):
    with pytest.raises(SpacError, match=f"Cannot load {tmp_path}: .* --{role.replace('_', '-')} "):
        load(**{role: tmp_path})


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(SpacError, match="no such file or folder"):
        load(controlnet=tmp_path / "absent")


def test_hed_weights_may_hold_only_tensors(tmp_path):
    torch.save({"norm": Fraction(1)}, tmp_path / HED_FILE)
    with pytest.raises(SpacError, match="Weights only load failed"):
        load_edge_detector(str(tmp_path))


@pytest.mark.parametrize(
    ("role", "file"),
    [
        ("controlnet", "diffusion_pytorch_model.safetensors"),
        ("diffusion_model", "unet/diffusion_pytorch_model.safetensors"),
        ("lora", LORA_FILE),
    ],
)
def test_weights_of_something_else_never_leave_a_model_untrained(role, file, tmp_path):
    shutil.copytree(tiny_folders()[role], tmp_path / role)
    save_file({"other.lora.weight": torch.ones(1)}, tmp_path / role / file)
    with pytest.raises(SpacError, match="Cannot load"):
        load(**{role: tmp_path / role})


def test_a_controlnet_for_another_family_is_refused(tmp_path):
    ControlNetModel(**TINY["unet"] | {"cross_attention_dim": 32}).save_pretrained(tmp_path)
    with pytest.raises(SpacError, match="another model family"):
        load(controlnet=tmp_path)


def test_each_rank_takes_its_own_gpu_and_a_batch_that_fits(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert choose_device() == torch.device("cuda:2")
    sizes = []
    for free in (1e9, 5e9, 70e9):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device, free=free: (free, 80e9))
        sizes.append(fitting_batch_size(PRESETS["default"], choose_device(), torch.half))
    assert 1 == sizes[0] < sizes[1] < sizes[2] == 16


def test_readiness_names_the_obstacle(monkeypatch, tmp_path):
    def refuse(*arguments, **options):
        raise OSError("403")

    monkeypatch.setattr(readiness, "get_hf_file_metadata", refuse)
    monkeypatch.setattr(readiness, "try_to_load_from_cache", lambda *arguments: None)
    assert "no GPU" in readiness.why_no_diffusion(tiny_settings(), no_gpu="There is no GPU.")
    assert readiness.why_no_diffusion(tiny_settings(preset="fast", depth=True)) is None
    assert STABLE_DIFFUSION in readiness.why_no_diffusion(StyleSettings("controlnet"))
    assert str(tmp_path) in readiness.why_no_diffusion(tiny_settings(hed=tmp_path))


def test_networks_take_turns_on_a_small_gpu(monkeypatch):
    offloaded = []
    monkeypatch.setattr("spac.styling.networks.load_edge_detector", lambda *_: None)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1e9, 2e9))
    monkeypatch.setattr(
        "diffusers.DiffusionPipeline.enable_model_cpu_offload", lambda _, device: offloaded.append(device.type)
    )
    assert load_networks(tiny_settings().recipe, torch.device("cuda")).pipeline.device.type == "cpu"
    assert offloaded == ["cuda"]


def test_a_full_gpu_is_not_blamed_on_the_model(monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("diffusers.DiffusionPipeline.to", full)
    with pytest.raises(SpacError, match=r"^The GPU is out of memory"):
        Painter(tiny_settings())
