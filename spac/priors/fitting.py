"""The paper's VAE and pre-test. The VAE is also told the behaviour, so that it never blends lying with galloping."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import nn
from tqdm import trange

from spac.core.arrays import Array
from spac.core.pose import FLEXION, JOINT_INDEX, JOINTS, SIDES
from spac.priors.sampling import LATENT_SIZE, Prior

PAPER_JOINTS = tuple(
    f"{side}_{joint}" for side in SIDES for joint in ("shoulder", "elbow", "carpus", "hip", "stifle", "hock")
)
KL_WEIGHT, ERROR_WEIGHT, LEARNING_RATE, BATCH, EPOCHS = 0.005, 0.01, 1e-3, 128, 250
PRETEST_DRAWS = 10_000
_ERROR_UNIT = 8.0  # degrees: with the paper's loss weights, this keeps the codes near N(0, I) and still fits gaits
_NETWORK_UNIT = 30.0  # degrees
_WIDTH = 128
_PRETEST_TAIL, _PRETEST_MARGIN = 0.005, 1.0  # a range leaves out this share at each end, then widens by these degrees


def _dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, outputs)
    )


def fit_prior(
    plan: str,
    poses: Mapping[str, Array],
    odds: Mapping[str, float],
    *,
    joints: tuple[str, ...] = JOINTS,
    epochs: int = EPOCHS,
    seed: int = 0,
) -> Prior:
    """Learn from (N, J, 3) angles for each behaviour. `odds` says how often each behaviour is to be drawn."""
    angles = np.concatenate(list(poses.values()))[:, [JOINT_INDEX[name] for name in joints]]
    labels = np.repeat(np.eye(len(poses)), [len(group) for group in poses.values()], axis=0)
    means = np.array([angles[chosen].mean(axis=0) for chosen in labels.T > 0])
    differences = (angles - means[labels.argmax(axis=1)]) / _NETWORK_UNIT
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        decoder = _train(torch.tensor(differences).float().flatten(1), torch.tensor(labels).float(), epochs)
    layers = [
        (layer.weight.detach().numpy(), layer.bias.detach().numpy())
        for layer in decoder
        if isinstance(layer, nn.Linear)
    ]
    layers[-1] = (layers[-1][0] * _NETWORK_UNIT, layers[-1][1] * _NETWORK_UNIT)
    seen = np.stack([angles.min(axis=0), angles.max(axis=0)], axis=-1)
    unfiltered = Prior(plan, joints, {name: odds[name] for name in poses}, means, tuple(layers), np.empty(0), seen)
    return replace(unfiltered, flexion_ranges=_pretest(unfiltered, np.random.default_rng(seed)))


def _train(angles: torch.Tensor, labels: torch.Tensor, epochs: int) -> nn.Sequential:
    encoder = _dense(angles.shape[1] + labels.shape[1], 2 * LATENT_SIZE)
    decoder = _dense(LATENT_SIZE + labels.shape[1], angles.shape[1])
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], LEARNING_RATE, fused=True)
    for _ in trange(epochs, desc="Learning poses", unit="epoch", leave=False, disable=None):
        for batch in torch.randperm(len(angles)).split(BATCH):
            mean, log_variance = encoder(torch.cat([angles[batch], labels[batch]], dim=1)).chunk(2, dim=1)
            codes = mean + torch.randn_like(mean) * (log_variance / 2).exp()
            error = (decoder(torch.cat([codes, labels[batch]], dim=1)) - angles[batch]) * _NETWORK_UNIT / _ERROR_UNIT
            divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
            optimizer.zero_grad()
            ((KL_WEIGHT * divergence + ERROR_WEIGHT * error.square().sum()) / len(batch)).backward()
            optimizer.step()
    return decoder


def _pretest(prior: Prior, rng: np.random.Generator) -> Array:
    """Each joint's range of flexion, read off what the decoder makes of codes from N(0, I)."""
    draws = [prior.decode(rng.normal(size=(PRETEST_DRAWS, LATENT_SIZE)), name) for name in prior.behaviours]
    ranges = np.quantile(np.array(draws)[..., FLEXION], (_PRETEST_TAIL, 1 - _PRETEST_TAIL), axis=1)
    return np.moveaxis(ranges, 0, -1) + np.array([-_PRETEST_MARGIN, _PRETEST_MARGIN])
