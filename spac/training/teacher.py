"""A model's best guess at unlabelled animals, and which of its points are good enough to learn from."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from spac.core.arrays import Array
from spac.core.cropping import Size, Surroundings, box_to_crop, move_points, scale_then_shift
from spac.core.keypoints import UNLABELLED, VISIBLE, Keypoints
from spac.models import heatmaps
from spac.models.devices import autocast, fastest_dtype
from spac.models.pose_model import PoseModel

# Degrees, scale and mirror. Further views add little to two that differ in all three.
_VIEWS = ((0.0, 1.0, False), (-12.0, 0.85, True))
_LOWEST_SCORE = 0.3  # under it, the joint is more likely out of sight than hard
_SURE_SCORE = 0.9  # always good enough


def guess(model: PoseModel, image: Array, box: Array) -> Keypoints:
    """One animal's keypoints, from the mean heatmaps of several views. Views that disagree give a low score.

    Args:
        model: The teacher.
        image: An (H, W, 3) uint8 RGB picture.
        box: The animal's left, top, width and height in pixels.
    """
    config, size = model.config, model.config.crop_size
    to_crop, to_pixels = box_to_crop(box, size, config.padding), heatmaps.cells_to_crop(config)
    views = [(angle, scale, mirror and model.mirrorable) for angle, scale, mirror in _VIEWS]
    near = Surroundings.of(image, to_crop, size)
    crops = torch.from_numpy(np.stack([near.crop(_turn(size, *view) @ to_crop, size) for view in views]))
    if model.network.training:
        model.network.eval()
    with torch.no_grad(), autocast(model.device, fastest_dtype(model.device)):
        logits = model.network(crops.to(model.device).permute(0, 3, 1, 2).float())
    aligned = []
    for maps, (angle, scale, mirror) in zip(heatmaps.probabilities(logits).cpu().numpy(), views, strict=True):
        from_view = np.linalg.inv(_turn(size, angle, scale, mirror) @ to_pixels) @ to_pixels
        own = maps[model.skeleton.mirror_order] if mirror else maps
        aligned.append([scale**2 * cv2.warpAffine(one, from_view[:2], config.heatmap_size) for one in own])
    cells, scores = heatmaps.decode(torch.from_numpy(np.mean(aligned, axis=0)[None]), config)
    xy = move_points(np.linalg.inv(to_crop) @ to_pixels, cells.numpy())
    return Keypoints(model.skeleton, xy, np.full(scores.shape, VISIBLE, np.int8), box[None], scores.numpy())


def _turn(size: Size, angle: float, scale: float, mirror: bool) -> Array:
    turn = np.vstack([cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, scale), [0, 0, 1]])
    return scale_then_shift((-1, 1), (size[0], 0)) @ turn if mirror else turn


def surest(guesses: Keypoints, share: float) -> Keypoints:
    """The best `share` of each keypoint's guesses, and any others that are sure. The rest become unlabelled.

    One threshold for all would keep nearly every eye and hardly a knee, and the hard joints would never improve.
    """
    assert guesses.scores is not None
    thresholds = np.quantile(guesses.scores, 1 - share, axis=0).clip(_LOWEST_SCORE, _SURE_SCORE)
    kept = guesses.scores >= thresholds
    visibility = np.where(kept, VISIBLE, UNLABELLED).astype(np.int8)
    return replace(guesses, xy=np.where(kept[..., None], guesses.xy, np.nan), visibility=visibility)
