"""A backbone small enough to train in a test, and pictures of coloured dots for it to find."""

import numpy as np
import torch
from PIL import Image, ImageDraw
from safetensors.torch import save_file

from spac.core.dataset import Dataset, Record
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.models import ModelConfig, PoseModel
from spac.models.backbones import new_network

TINY = ModelConfig(weights="stand-in/tiny-dino", size=56, rank=4, taps=(0, -1), decoder_width=32)
DOT_RADIUS = 8  # a guess lies about 30 pixels off
DOTS = {"nose": "red", "tail": "lime", "withers": "blue"}


def timm_transformer(width=64, depth=2, patch=14, positions=26, seed=0):
    """Random tensors, named as timm and the original ViTPose name them."""
    generator = torch.Generator().manual_seed(seed)
    shapes = {"patch_embed.proj": (width, 3, patch, patch), "norm": (width,)}
    for block in range(depth):
        layers = {"attn.qkv": (3 * width, width), "attn.proj": (width, width), "norm1": (width,), "norm2": (width,)}
        layers |= {"mlp.fc1": (2 * width, width), "mlp.fc2": (width, 2 * width)}
        shapes |= {f"blocks.{block}.{name}": shape for name, shape in layers.items()}
    shapes = {f"{name}.weight": s for name, s in shapes.items()} | {f"{name}.bias": s[:1] for name, s in shapes.items()}
    shapes |= {"pos_embed": (1, positions, width), "cls_token": (1, 1, width)}
    state = {name: 0.04 * torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    return {name: tensor + ("norm" in name and "weight" in name) for name, tensor in state.items()}


def write_backbones(folder):
    """A folder for SPAC_BACKBONES that holds TINY's weights."""
    (folder / "tiny-dino").mkdir(parents=True)
    save_file(timm_transformer(), folder / "tiny-dino" / "model.safetensors")
    return folder


def random_model(skeleton, config=TINY):
    """A model whose adapters and readout have an effect."""
    torch.manual_seed(0)
    network = new_network(config, len(skeleton))
    for name, tensor in network.state_dict().items():
        if name.endswith(".up") or "readout" in name:
            tensor.normal_(std=0.05 if name.endswith(".up") else 1)
    return PoseModel(network.eval(), skeleton, mirrorable=True)


def dots(folder, count, colors=DOTS, seed=0, split=None, synthetic=False):
    """Pictures with one dot for each keypoint."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, skeleton, records = np.random.default_rng(seed), Skeleton.from_names(colors), []
    for index in range(count):
        corners = rng.permutation([[30, 30], [66, 30], [30, 66], [66, 66]])
        xy = corners[: len(colors)] + rng.integers(-9, 10, (len(colors), 2)) + 0.5
        picture = Image.new("RGB", (96, 96), (124, 116, 104))
        for point, color in zip(xy, colors.values(), strict=True):
            ImageDraw.Draw(picture).circle(tuple(point - 0.5), DOT_RADIUS, color)
        picture.save(path := folder / f"{seed}-{index}.png")
        labels = Keypoints(skeleton, xy[None], np.full((1, len(colors)), 2), np.array([[4.0, 4, 88, 88]]))
        records.append(Record(index, path.name, path, labels, ("dot",), (index,), (96, 96), split))
    return Dataset(skeleton, tuple(records), synthetic)


def answer_with(monkeypatch, model, logits_of):
    """Put a function from crops to logits in place of the model's network."""
    seen = []

    def features(crops):
        seen.append(crops)
        return torch.zeros(len(crops), model.network.backbone.channels, 1, 1)

    monkeypatch.setattr(model.network, "features", features)
    monkeypatch.setattr(model.network.decoder, "describe", lambda _: seen.pop())
    monkeypatch.setattr(model.network.decoder, "read", logits_of)
