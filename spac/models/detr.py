"""The default detector's network, straight from its tensors.

Importing transformers and timm takes several times as long as finding the animals in a photo. A test holds this to
their answers.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from spac.models.devices import autocast, fastest_dtype
from spac.models.network import IMAGENET, State

_RESNET = "model.backbone.conv_encoder.model."
_HEADS = 8


class Detr:
    """Turns (B, H, W, 3) uint8 pictures into (B, Q, classes + 1) logits and (B, Q, 4) relative centres and sizes."""

    def __init__(self, state: State, device: torch.device) -> None:
        self.device, self._dtype = device, fastest_dtype(device)
        for name in [name.removesuffix(".running_var") for name in state if name.endswith(".running_var")]:
            layer = name.replace(".bn", ".conv").replace("downsample.1", "downsample.0")  # takes in its frozen norm
            scale = state[f"{name}.weight"] * (state[f"{name}.running_var"] + 1e-5).rsqrt()
            weight = state[f"{layer}.weight"] * scale.view(-1, 1, 1, 1)
            state[f"{layer}.weight"] = weight.to(self._dtype, memory_format=torch.channels_last)
            state[f"{layer}.bias"] = (state[f"{name}.bias"] - scale * state[f"{name}.running_mean"]).to(self._dtype)
        self._state = {name: tensor.to(device) for name, tensor in state.items()}

    def __call__(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        mean, deviation = 255 * torch.tensor(IMAGENET, device=self.device)
        pixels = ((pictures.to(self.device) - mean) / deviation).permute(0, 3, 1, 2)
        with autocast(self.device, self._dtype):
            found = self._decode(*self._encode(self._convolve("model.input_projection", self._resnet(pixels))))
        # In half precision, a box's edge could be off by several pixels.
        boxes = self._linear("bbox_predictor.layers.0", found := found.float())
        boxes = self._linear("bbox_predictor.layers.2", self._linear("bbox_predictor.layers.1", boxes.relu()).relu())
        return self._linear("class_labels_classifier", found), boxes.sigmoid()

    def _resnet(self, pixels: Tensor) -> Tensor:
        x = functional.max_pool2d(self._convolve(f"{_RESNET}conv1", pixels, 2), 3, 2, 1).relu_()
        for stage in range(1, 5):
            for index, block in enumerate(self._layers(f"{_RESNET}layer{stage}")):
                stride = 2 if stage > 1 and not index else 1
                y = self._convolve(f"{block}.conv2", self._convolve(f"{block}.conv1", x).relu_(), stride).relu_()
                skipped = x if index else self._convolve(f"{block}.downsample.0", x, stride)
                x = self._convolve(f"{block}.conv3", y).add_(skipped).relu_()
        return x

    def _encode(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The picture's tokens, and their positions."""
        tokens, places = maps.flatten(2).mT.float(), _positions(*maps.shape[1:]).to(self.device)
        for layer in self._layers("model.encoder.layers"):
            tokens = self._attend(f"{layer}.self_attn", tokens, places, tokens, places)
            tokens = self._feed_forward(layer, tokens)
        return tokens, places

    def _decode(self, tokens: Tensor, places: Tensor) -> Tensor:
        asked = self._state["model.query_position_embeddings.weight"]
        found = asked.new_zeros(len(tokens), *asked.shape)
        for layer in self._layers("model.decoder.layers"):
            found = self._attend(f"{layer}.self_attn", found, asked, found, asked)
            found = self._feed_forward(layer, self._attend(f"{layer}.encoder_attn", found, asked, tokens, places))
        return self._norm("model.decoder.layernorm", found)

    def _attend(self, name: str, x: Tensor, places: Tensor, others: Tensor, their_places: Tensor) -> Tensor:
        inputs = {"q": x + places, "k": others + their_places, "v": others}
        query, key, value = (
            self._linear(f"{name}.{part}_proj", tokens).unflatten(-1, (_HEADS, -1)).transpose(1, 2)
            for part, tokens in inputs.items()
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        return self._norm(f"{name}_layer_norm", x + self._linear(f"{name}.out_proj", attended))

    def _feed_forward(self, layer: str, x: Tensor) -> Tensor:
        change = self._linear(f"{layer}.fc2", self._linear(f"{layer}.fc1", x).relu_())
        return self._norm(f"{layer}.final_layer_norm", x + change)

    def _convolve(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        weight, bias = self._tensors(name)
        return functional.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, *self._tensors(name))

    def _norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self._tensors(name))

    def _tensors(self, name: str) -> tuple[Tensor, Tensor]:
        return self._state[f"{name}.weight"], self._state[f"{name}.bias"]

    def _layers(self, stack: str) -> list[str]:
        indices = {int(name.removeprefix(stack).split(".")[1]) for name in self._state if name.startswith(stack)}
        return [f"{stack}.{index}" for index in sorted(indices)]


def _positions(width: int, rows: int, columns: int) -> Tensor:
    """(rows * columns, width) sines and cosines, of the row and then of the column."""
    periods = 10_000 ** (torch.arange(width // 4) / (width // 4))
    turns = torch.meshgrid(*(2 * math.pi * torch.arange(1, side + 1) / side for side in (rows, columns)), indexing="ij")
    angles = torch.stack(turns, -1)[..., None] / periods
    return torch.stack([angles.sin(), angles.cos()], -1).reshape(rows * columns, width)
