"""Renders that know where any point of the body lies in them. They are made in workers, so torch stays out."""

from typing import NamedTuple

import numpy as np

from spac.animals.places import Placer
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.pose import JOINTS
from spac.core.skinning import joint_transforms, skin
from spac.synthesis.scenes import SceneSettings, posed_actor, render_sample

_STEP = 0.05  # of the back's height


class Probe(NamedTuple):
    """One animal and its L `landmarks`."""

    image: Array
    box: Array  # (4,)
    pixels: Array  # (L, 2)
    slopes: Array  # (L, 2, 3): how far each moves in the picture for a shift of one back's height on the resting body


def landmarks(animal: Animal) -> tuple[Array, Array]:
    """The (L, 3) points and (L, J) weights of the anchors and then the joints, which between them cover the body."""
    return np.vstack([animal.anchors.points, animal.joints]), np.vstack([animal.anchors.weights, np.eye(len(JOINTS))])


def render_probe(scene: SceneSettings, index: int) -> Probe:
    """The scene must show one whole animal, labelled with all its anchors in their own order."""
    sample, actor = render_sample(scene, index), posed_actor(scene, index)
    assert sample.geometry
    (points, weights), transforms = landmarks(actor.animal), joint_transforms(actor.animal.joints, actor.pose)
    steps = _STEP * Placer(actor.animal).height * np.eye(4, 3, -1)
    posed = np.array([np.c_[skin(points + step, weights, transforms), np.ones(len(points))] for step in steps])
    known = sample.geometry.keypoints_3d[0]
    seen = posed @ np.linalg.lstsq(posed[0, : len(known)], known)[0] @ sample.geometry.intrinsics.T
    pixels = seen[..., :2] / seen[..., 2:]
    return Probe(sample.image, sample.keypoints.boxes[0], pixels[0], np.moveaxis(pixels[1:] - pixels[0], 0, -1) / _STEP)
