"""A head start: fit the decoder's last layer alone, on features that are computed once.

One pass through the backbone costs as much as a hundred through this layer. New keypoints find their place here, and
known ones move to where this user puts them, before any gradient can disturb the backbone.
"""

import math
import time
from collections.abc import Sequence

import torch
from tqdm import tqdm

from spac.core.seeds import stream
from spac.models.decoders import Decoder
from spac.models.devices import autocast
from spac.models.network import PoseNetwork
from spac.training.batches import Batch, CropMaker
from spac.training.learner import masked_loss
from spac.training.recipe import Recipe

_BATCH, _RATE = 8, 0.02
_KNOWN_SHARE = 0.25  # of that rate, for keypoints that the starting model has


def fit_readout(network: PoseNetwork, maker: CropMaker, known: list[int], dtype: torch.dtype, seconds: float) -> None:
    """Fit in place, and cut the work short if it would take over `seconds`. The `known` keypoints move more slowly."""
    recipe, device, began = maker.recipe, network.mean.device, time.monotonic()
    network.eval()
    bank: list[tuple[list[torch.Tensor], Batch]] = []
    for first in tqdm(range(0, recipe.readout_crops, _BATCH), desc="Placing keypoints", leave=False, disable=None):
        batch = maker.batch(range(first, first + _BATCH)).to(device)
        with torch.no_grad(), autocast(device, dtype):
            bank.append(([maps.half() for maps in network.describe(batch.pixels)], batch))
        if time.monotonic() - began > 0.7 * seconds:
            break
    steps = recipe.readout_steps * len(bank) * _BATCH // recipe.readout_crops
    order = stream(maker.seed, 0, "readout").permutation(steps) % len(bank)
    fit_to_features(network.decoder, [bank[index] for index in order], known, recipe, began + seconds)


def fit_to_features(
    decoder: Decoder,
    lessons: Sequence[tuple[list[torch.Tensor], Batch]],
    known: list[int],
    recipe: Recipe,
    deadline: float = math.inf,
) -> None:
    """Take one step on each batch, given with what `describe` made of it, until `time.monotonic` passes `deadline`."""
    parameters = list(decoder.readout.requires_grad_().parameters())
    optimizer = torch.optim.Adam(parameters)
    for step, (features, batch) in enumerate(lessons):
        optimizer.param_groups[0]["lr"] = _RATE * recipe.rate_at((step + 0.5) / len(lessons))
        masked_loss(decoder.read([maps.float() for maps in features]), batch, recipe.sigma).backward()
        earlier = [parameter.data[known] for parameter in parameters]
        optimizer.step()
        for parameter, rows in zip(parameters, earlier, strict=True):
            parameter.data[known] = rows.lerp(parameter.data[known], _KNOWN_SHARE)
        optimizer.zero_grad()
        if time.monotonic() > deadline:
            break
