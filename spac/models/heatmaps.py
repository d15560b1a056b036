"""Keypoints to heatmaps and back. A heatmap is a probability distribution over cells; points are in cell indices."""

import math

import numpy as np
import torch
from torch import Tensor

from spac.core.arrays import Array
from spac.core.cropping import scale_then_shift
from spac.models.config import ModelConfig

_PEAK_SIGMA = 1.5  # in cells: mass this close together counts as one peak
_REFINEMENTS = 6
_BELL_REACH, _MOST_SHIFT = 5, 2  # cells: beyond which a bell is nothing, and by which refining moves a peak
SCORE_RADIUS = 0.1  # of the box's side
DOUBTFUL_SCORE = 0.8  # where every keypoint in view scores more, a look in the mirror has little to add


def cells_to_crop(config: ModelConfig) -> Array:
    """The transform from cell indices to crop pixels.

    Our cells tile the crop ("centres"). ViTPose puts its outer cells on the outer pixels ("corners"), and mmpose's
    HRNet puts each cell on the first pixel of its tile ("origins").
    """
    pixels, cells = np.array(config.crop_size), np.array(config.heatmap_size)
    if config.grid == "corners":
        return scale_then_shift((pixels - 1) / (cells - 1), 0.5)
    return scale_then_shift(pixels / cells, 0.5 if config.grid == "origins" else pixels / cells / 2)


def _offsets(points: Tensor, heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """From each of (B, K, 2) points to every column (B, K, W) and row (B, K, H)."""
    rows, columns = (torch.arange(side, device=heatmaps.device) for side in heatmaps.shape[2:])
    return columns - points[..., :1], rows - points[..., 1:]


def _bell(offsets: Tensor, sigma: float) -> Tensor:
    # The floor keeps far cells out of the subnormal range, where CPUs are very slow.
    return (-0.5 * (offsets / sigma) ** 2).clamp(min=-25).exp()


def cross_entropy(logits: Tensor, points: Tensor, sigma: float) -> Tensor:
    """(B, K) losses of (B, K, H, W) logits against Gaussians round the points. A perfect heatmap scores zero."""
    logits = logits.float()
    bells = [_bell(offsets, sigma) for offsets in _offsets(points, logits)]
    across, down = (bell / bell.sum(-1, keepdim=True) for bell in bells)
    expected = ((logits * across[..., None, :]).sum(-1) * down).sum(-1)
    entropy = -(across * across.log()).sum(-1) - (down * down.log()).sum(-1)
    return logits.flatten(2).logsumexp(-1) - expected - entropy


def probabilities(logits: Tensor) -> Tensor:
    """(B, K, H, W) heatmaps that each sum to one."""
    return logits.float().flatten(2).softmax(-1).view_as(logits)


def decode(heatmaps: Tensor, config: ModelConfig) -> tuple[Tensor, Tensor]:
    """The (B, K, 2) centres of the heaviest peaks, and the (B, K) probability within `SCORE_RADIUS` of them."""
    height, width = heatmaps.shape[2:]
    rows, columns = (torch.arange(side, device=heatmaps.device) for side in (height, width))
    blur_down, blur_across = (_bell(cells - cells[:, None], _PEAK_SIGMA) for cells in (rows, columns))
    peaks = (blur_down @ heatmaps @ blur_across).flatten(2).argmax(-1)
    peak_rows, peak_columns = peaks // width, peaks % width
    # The rest needs only a window round each peak.
    radius = SCORE_RADIUS * max(height, width) / config.padding
    reach = max(math.ceil(radius), _BELL_REACH) + _MOST_SHIFT
    steps = torch.arange(-reach, reach + 1, device=heatmaps.device)
    down, across = peak_rows[..., None] + steps, peak_columns[..., None] + steps
    cells = (width * down.clamp(0, height - 1)[..., None] + across.clamp(0, width - 1)[..., None, :]).flatten(2)
    inside = ((down >= 0) & (down < height))[..., None] & ((across >= 0) & (across < width))[..., None, :]
    window = heatmaps.flatten(2).gather(2, cells) * inside.flatten(2)
    places = torch.stack(torch.meshgrid(steps, steps, indexing="xy")).flatten(1).float()
    squares, shift = places.square().sum(0), torch.zeros_like(window[..., :2])
    # Mean shift: a cell's weight is its mass times a bell round the point. Factors that all cells share are left out.
    logits, slopes = window.clamp(min=1e-30).log() - squares / (2 * _PEAK_SIGMA**2), places / _PEAK_SIGMA**2
    for _ in range(_REFINEMENTS):
        shift = (logits + shift @ slopes).softmax(-1) @ places.T
    within = squares - 2 * shift @ places + shift.square().sum(-1, keepdim=True) <= radius**2
    return torch.stack([peak_columns, peak_rows], dim=-1) + shift, (window * within).sum(-1).clamp(0, 1)


def are_doubtful(scores: Tensor, chances: Tensor | None) -> Tensor:
    """(B,), true for each animal that is worth a second look, from its (B, K) scores and any classifier's chances."""
    doubtful = scores < DOUBTFUL_SCORE
    return (doubtful if chances is None else doubtful & (chances[:, :-1] > 0.5)).any(1)


def with_mirror(heatmaps: Tensor, mirrored: Tensor, mirror_order: list[int]) -> Tensor:
    """The mean of some crops' heatmaps and those of their mirror images."""
    return (heatmaps + mirrored[:, mirror_order].flip(-1)) / 2
