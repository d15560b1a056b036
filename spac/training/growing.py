"""A head start for a larger backbone: it takes over a trained model's decoder."""

from dataclasses import replace

import torch

from spac.models.backbones import continue_network, new_network
from spac.models.devices import autocast, fastest_dtype
from spac.models.pose_model import PoseModel
from spac.training.batches import CropMaker

_BATCH, _RIDGE = 8, 0.02


def grown(model: PoseModel, maker: CropMaker, crops: int) -> PoseModel:
    """A model of the maker's config, whose decoder reads its backbone as `model`'s reads its own.

    One linear map from the new features to the old is fitted, and folded into the two layers that read them.
    """
    smaller = replace(model.config, size=maker.config.size)
    teacher = continue_network(model.network, model.skeleton, smaller, model.skeleton).to(model.device).eval()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(maker.seed)
        network = new_network(maker.config, len(model.skeleton)).to(model.device).eval()
    channels = network.backbone.channels
    products = torch.zeros(channels, channels + teacher.backbone.channels, dtype=torch.float64)
    for first in range(0, crops, _BATCH):
        pixels = maker.batch(range(first, first + _BATCH)).to(model.device).pixels
        with torch.no_grad(), autocast(model.device, fastest_dtype(model.device)):
            both = torch.cat([network.features(pixels), teacher.features(pixels)], dim=1)
        patches = both.float().transpose(0, 1).flatten(1)
        products += (patches[:channels] @ patches.T).cpu()
    own, across = products.tensor_split([channels], dim=1)
    mapping = torch.linalg.solve(own + _RIDGE * own.diag().mean() * torch.eye(channels), across).float()
    state = teacher.decoder.cpu().state_dict()
    # The direct readout's input is scaled by the root of its channels.
    for name, scale in (("trunk.0.0.weight", 1), ("readout.1.weight", (channels / len(mapping.T)) ** 0.5)):
        state[name] = (scale * state[name].flatten(1) @ mapping.T)[..., None, None]
    network.decoder.load_state_dict(state)
    return PoseModel(network, model.skeleton, model.mirrorable)
