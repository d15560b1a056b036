"""What a starter tells besides places: which keypoints are in view, and whether the animal is a primate."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CLASSIFIER = "classifier."
KEYPOINT_ROWS = "classifier.keypoint_"  # these tensors have a row for each keypoint
_UNJUDGED = 8.0  # the logit of a keypoint that nothing was learned about: in view


class Classifier(nn.Module):
    """Linear in the backbone's features, so it is fitted in seconds, after the network and with no effect on it."""

    def __init__(self, channels: int, keypoints: int) -> None:
        super().__init__()
        self.keypoint_weights = nn.Buffer(torch.zeros(keypoints, channels + 1))
        self.keypoint_biases = nn.Buffer(torch.full((keypoints,), _UNJUDGED))
        self.primate_weights, self.primate_bias = nn.Buffer(torch.zeros(channels)), nn.Buffer(torch.zeros(()))

    def forward(self, local: Tensor, whole: Tensor) -> Tensor:
        """(B, K + 1) chances: of each keypoint being in view, and then of a primate."""
        in_view = (local * self.keypoint_weights).sum(-1) + self.keypoint_biases
        return torch.column_stack([in_view, self.primate_logits(whole)]).sigmoid()

    def primate_logits(self, whole: Tensor) -> Tensor:
        return (whole * self.primate_weights).sum(-1) + self.primate_bias


def features_under(heatmaps: Tensor, features: Tensor) -> Tensor:
    """(B, K, C + 1): the mean of the features under each heatmap, and its entropy."""
    cells = heatmaps.shape[3] // features.shape[3]  # along a patch's side
    under = (functional.avg_pool2d(heatmaps, cells) * cells**2 if cells > 1 else heatmaps).flatten(2)
    entropy = -(heatmaps * heatmaps.clamp(min=1e-12).log()).sum((2, 3))
    return torch.dstack([under @ features.float().flatten(2).mT, entropy])
