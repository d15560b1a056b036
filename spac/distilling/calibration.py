"""What a trained student still has to be told: which crops are usual, and what its teacher says besides places."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from spac.core.arrays import Array
from spac.core.dataset import Record
from spac.core.images import read_image
from spac.core.keypoints import Keypoints
from spac.models import PoseModel
from spac.models.resnet import ResNet

_MOST_ANIMALS = 400
_RIDGE = 0.1  # times the features' mean variance
_SUREST = 0.02  # chances are kept this far from 0 and 1


def calibrate(model: PoseModel, learned: Sequence[Record], held: Sequence[Record]) -> None:
    """Fit the student's `Familiarity`, and its classifier if it has one, to the teacher's cutouts. It takes seconds."""
    learned, backbone = learned[:: 1 + len(learned) // _MOST_ANIMALS], model.network.backbone
    assert isinstance(backbone, ResNet)
    textures, local, whole = _features(model, backbone, learned)
    backbone.familiarity.fit(textures, _features(model, backbone, held)[0])
    if classifier := model.network.classifier:
        told = Keypoints.concatenate([one.keypoints for one in learned])
        assert told.in_view is not None
        orders = [list(range(len(model.skeleton))), model.skeleton.mirror_order][: 1 + model.mirrorable]
        in_view = np.concatenate([told.in_view[:, order] for order in orders])
        classifier.keypoint_weights[:], classifier.keypoint_biases[:] = _ridge(local.transpose(0, 1), in_view.T)
        if told.primate is not None:
            primate = np.tile(told.primate, len(orders))
            classifier.primate_weights[:], classifier.primate_bias[...] = _ridge(whole, primate)


def _features(model: PoseModel, backbone: ResNet, animals: Sequence[Record]) -> tuple[Tensor, Tensor, Tensor]:
    """Of every animal, and then of its mirror image. A cutout's box is in its middle, and so serves both."""
    textures: list[Tensor] = []
    with backbone.familiarity.register_forward_pre_hook(lambda _, given: textures.append(given[0])):
        looks = [
            look[1:]
            for step in (1, -1)[: 1 + model.mirrorable]
            for one in animals
            for look in model.looks([read_image(one.image)[:, ::step]], [one.keypoints.boxes])
        ]
    whole, local = map(torch.cat, zip(*looks, strict=True))
    return torch.cat(textures), local, whole


def _ridge(features: Tensor, chances: Array) -> tuple[Tensor, Tensor]:
    """The (..., C) weights and (...) biases with which (..., N, C) features give the logits of (..., N) chances."""
    logits = torch.from_numpy(chances).to(features).logit(_SUREST)
    centre = features.mean(-2)
    centred = features - centre[..., None, :]
    spread = centred.mT @ centred
    damping = (_RIDGE * spread.diagonal(dim1=-2, dim2=-1).mean(-1, keepdim=True) + 1e-3).expand_as(centre).diag_embed()
    weights = torch.linalg.solve(spread + damping, centred.mT @ logits[..., None])[..., 0]
    return weights, logits.mean(-1) - (weights * centre).sum(-1)
