"""Fitting a starter's classifier, to the visibility flags and the species of renders."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch
from tqdm import tqdm

from spac.core.arrays import Array
from spac.core.dataset import Record
from spac.core.images import read_image
from spac.core.keypoints import Keypoints
from spac.models.backbones import continue_network
from spac.models.pose_model import PoseModel

# How far each flag counts as in view. A render hides a point behind the thinnest cover, where people still see it.
_IN_VIEW = np.array([0, 0.4, 1])
_PENALTY, _PRIMATE_PENALTY = 5000, 30
_ENTROPY_SCALE = 60  # it carries over to photos better than any one feature, so it is penalised less
_PRIMATE_MARGIN = 2.0  # in logits: in photos, a curled cat or a pug leans toward the primates
_SMALLEST = 48  # pixels
_COMPARED = 24  # pictures


def with_classifier(model: PoseModel, renders: Sequence[Record], primates: Collection[str]) -> PoseModel:
    """A copy that tells what is in view, and which animals are of the species `primates`. It trims its crops."""
    config = replace(model.config, trimmed=True, classifier=True)
    network = continue_network(model.network, model.skeleton, config, model.skeleton).to(model.device)
    model = replace(model, network=network)
    renders = [
        one.take(np.flatnonzero(one.keypoints.boxes[:, 2:].max(axis=1) >= _SMALLEST).tolist()) for one in renders
    ]
    looks = [
        (look.local.cpu().numpy(), look.whole.cpu().numpy())
        for one in tqdm(renders, desc="Classifying", leave=False, disable=None)
        for look in model.looks([read_image(one.image)], [one.keypoints.boxes])
    ]
    flags = Keypoints.concatenate([one.keypoints for one in renders]).on(model.skeleton).visibility
    local, whole = map(np.concatenate, zip(*looks, strict=True))
    fit_classifier(model, local, whole, flags, np.array([name in primates for one in renders for name in one.species]))
    return model


def keep_body_plan(model: PoseModel, start: PoseModel, learned: Sequence[Record]) -> None:
    """Training shifts its animals' features, until some monkeys pass for four-footed. The bias takes that back."""
    ours, theirs = model.network.classifier, start.network.classifier
    if not (ours and theirs and learned and model.skeleton.has_both_plans):
        return
    shifts = []
    for record in learned[:: 1 + len(learned) // _COMPARED]:
        animals = [read_image(record.image)], [record.keypoints.boxes]
        for before, after in zip(start.looks(*animals), model.looks(*animals), strict=True):
            shifts.append(theirs.primate_logits(before.whole).cpu() - ours.primate_logits(after.whole).cpu())
    ours.primate_bias.add_(torch.cat(shifts).mean().item())


def fit_classifier(model: PoseModel, local: Array, whole: Array, flags: Array, primate: Array) -> None:
    """From N animals' `Look`, their (N, K) visibility flags, and which are primates."""
    classifier, scale = model.network.classifier, np.append(np.ones(whole.shape[1]), _ENTROPY_SCALE)
    assert classifier is not None
    for keypoint, seen in enumerate(_IN_VIEW[flags].T):
        weights, bias = _logistic(local[:, keypoint] * scale, seen, 1 - seen, _PENALTY)
        classifier.keypoint_weights[keypoint], classifier.keypoint_biases[keypoint] = (
            weights * torch.tensor(scale),
            bias,
        )
    weights, bias = _logistic(whole, primate, ~primate, _PRIMATE_PENALTY)
    classifier.primate_weights.copy_(weights)
    classifier.primate_bias.fill_(bias - _PRIMATE_MARGIN)


def _logistic(inputs: Array, yes: Array, no: Array, penalty: float) -> tuple[torch.Tensor, float]:
    """The weights and bias for (N, C) inputs, each of which counts so much as a yes and so much as a no."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    mean, answers = inputs.mean(axis=0), np.repeat([1, 0], len(inputs))
    fitted = LogisticRegression(C=1 / penalty, max_iter=500)
    fitted.fit(np.tile(inputs - mean, (2, 1)), answers, np.concatenate([yes, no]) + 1e-6)
    return torch.tensor(fitted.coef_[0]), float(fitted.intercept_[0] - fitted.coef_[0] @ mean)
