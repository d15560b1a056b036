"""Viewpoints, behaviours and proportions, from the posed bodies whose keypoints look most like the photos'."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from spac.animals.stance import Stance
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.keypoints import Keypoints
from spac.core.meshes import distances
from spac.core.pose import SIDES
from spac.core.skeleton import Skeleton
from spac.core.skinning import joint_transforms, skin
from spac.priors import Prior
from spac.synthesis.scene_ranges import SceneOverrides

_POSES, _BEST = 400, 8
_VIEWS = np.array(list(product(range(-180, 180, 15), (-15, 0, 10, 20, 35, 50, 70, 88))))  # azimuth, elevation
_MARGIN = 10  # degrees beyond those seen
_FEWEST = 5  # animals: fewer tell too little of how the others are seen
_BONES = {
    "legs": [
        (f"{side}_{upper}", f"{side}_{lower}")
        for side in SIDES
        for upper, lower in (("shoulder", "elbow"), ("elbow", "front_paw"), ("hip", "knee"), ("knee", "back_paw"))
    ],
    "trunk": [("neck", "root_of_tail")],
    "neck": [("neck", "head")],
    "head": [("head", "nose")],
}


@dataclass(frozen=True)
class Matches:
    """For each of N photographed animals, the B posed bodies that fit it best."""

    seen: Keypoints  # on the body's anchors
    xy: Array  # (N, B, K, 2) in the photo's pixels
    views: Array  # (N, B, 2) degrees of azimuth and elevation
    behaviours: Array  # (N, B) names

    def ranges(self) -> SceneOverrides:
        """What the photos show, with a margin. The azimuth is narrowed only if all are taken from one side."""
        if len(self.seen) < _FEWEST:
            return SceneOverrides()
        low, high = np.quantile(np.median(self.views[..., 1], axis=1), (0.1, 0.9)).round()
        turns = np.exp(1j * np.radians(self.views[:, 0, 0]))
        middle, reach = np.angle(turns.mean(), deg=True), np.abs(np.angle(turns / turns.mean(), deg=True)).max()
        reach += 2 * _MARGIN
        return SceneOverrides(
            elevation=(max(low - _MARGIN, -20), min(high + _MARGIN, 90)),
            azimuth=(round(middle - reach), round(middle + reach)) if reach < 90 else None,
        )

    def unseen(self, behaviours: Iterable[str]) -> list[str]:
        """Those of the behaviours that no animal comes near."""
        return [name for name in behaviours if name not in self.behaviours and len(self.seen) >= _FEWEST]

    def proportions(self) -> dict[str, float]:
        """How much longer each part is in the photos than on the body. What may be chance is taken off."""
        assert self.seen.scores is not None
        factors = {}
        for part, bones in _BONES.items():
            ends = np.array([[self.seen.skeleton.keys.index(name) for name in bone] for bone in bones]).T
            trust = self.seen.scores[:, ends].min(axis=1) + 1e-6
            seen, posed = (distances(xy[..., ends[0], :], xy[..., ends[1], :]) for xy in (self.seen.xy, self.xy))
            ratios = np.log((trust * (seen + 1e-6)).sum(axis=1) / (trust * (posed.mean(axis=1) + 1e-6)).sum(axis=1))
            usual = np.median(ratios)
            chance = max(1.5 * np.median(np.abs(ratios - usual)), 0.05) / len(ratios) ** 0.5
            factors[part] = float(np.exp(np.sign(usual) * np.clip(abs(usual) - chance, 0, 0.35)).round(2))
        return factors


def match_poses(
    seen: Keypoints, animal: Animal, prior: Prior, never: tuple[str, ...], rng: np.random.Generator
) -> Matches:
    """Try many poses from all round against each animal's scored points. Each may only be scaled and moved to fit."""
    seen, stance = seen.on(Skeleton.from_names(animal.anchors.names)), Stance(animal)
    assert seen.scores is not None
    behaviours = np.array([prior.choose_behaviour(rng, never) for _ in range(_POSES)])
    poses = (stance.draw(partial(prior.sample, rng, name), name) for name in behaviours)
    posed = [
        skin(animal.anchors.points, animal.anchors.weights, joint_transforms(animal.joints, pose)) for pose in poses
    ]
    cameras = Rotation.from_euler("yx", _VIEWS * (-1, 1) - (90, 0), degrees=True).as_matrix()[:, :2] * [[1], [-1]]
    bank = (
        np.einsum("via,pka->pvki", cameras, posed, optimize=True).reshape(-1, len(seen.skeleton), 2).astype(np.float32)
    )
    fitted, chosen = [], []
    for xy, scores in zip(np.nan_to_num(seen.xy).astype(np.float32), seen.scores.astype(np.float32), strict=True):
        weights = (scores**2 + 1e-9) / (scores**2 + 1e-9).sum()
        centred = bank - (weights @ bank)[:, None]
        overlap = np.tensordot(centred, weights[:, None] * (xy - weights @ xy))
        scales = overlap.clip(min=0) / (np.einsum("nki,nki->nk", centred, centred) @ weights)
        placed = scales[:, None, None] * centred + weights @ xy
        errors = (np.hypot(*np.moveaxis(placed - xy, -1, 0)) @ weights).reshape(_POSES, len(_VIEWS))
        nearest = np.argsort(errors.min(axis=1))[:_BEST]
        best = nearest * len(_VIEWS) + errors[nearest].argmin(axis=1)  # each of those poses from its best view
        fitted.append(placed[best])
        chosen.append(best)
    pose_numbers, view_numbers = np.divmod(chosen, len(_VIEWS))
    return Matches(seen, np.array(fitted), _VIEWS[view_numbers], behaviours[pose_numbers])
