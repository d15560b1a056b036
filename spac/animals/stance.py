"""Fit a pose to one body: feet on the ground, head and tail above it, limbs outside the trunk."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from spac.animals.gaits import ROLLED
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.pose import FLEXION, JOINT_INDEX, NECK, SIDES, TAIL, TRUNK, Pose
from spac.core.skinning import joint_transforms, skin

ALOFT = ("climbing", "hanging", "perching", "crouching")  # on a trunk or a branch
UNSUPPORTED = frozenset({"galloping", "rearing", *ALOFT})  # not resting on both ends
_MOST_TILT = 30  # degrees: a steeper pose was not meant to rest on both ends
_NECK, _TAIL, _TRUNK = ([JOINT_INDEX[name] for name in chain] for chain in (NECK, TAIL, TRUNK))
_SHANKS = [
    [JOINT_INDEX[f"{side}_{name}"] for name in bone]
    for bone in (("carpus", "front_fetlock"), ("hock", "hind_fetlock"))
    for side in SIDES
]


class Stance:
    """Poses one animal, judging by a few hundred of its vertices."""

    def __init__(self, animal: Animal) -> None:
        self.animal = animal
        step = max(1, len(animal.vertices) // 900)
        soles = np.flatnonzero(animal.vertices[:, 1] < 0.01 * animal.vertices[:, 1].max())
        chosen = np.union1d(np.arange(0, len(animal.vertices), step), soles[:: max(1, len(soles) // 100)])
        self.points, self.weights = animal.vertices[chosen], animal.weights[chosen]
        self.head, self.tail, trunk = (self.weights[:, chain].sum(axis=1) > 0.4 for chain in (_NECK, _TAIL, _TRUNK))
        self.support = ~self.head & ~self.tail
        low, high = np.quantile(self.points[trunk if trunk.sum() > 3 else self.support], (0.02, 0.98), axis=0)
        self.trunk_centre, self.trunk_radii = (low + high) / 2, (high - low) / 2 + 1e-6
        self.least_clearance = np.minimum((0.72, 0.14), 0.8 * self._clearance(Pose.rest()))

    def is_clear(self, pose: Pose) -> bool:
        """Whether the lower legs stay out of the trunk and of each other."""
        return bool((self._clearance(pose) >= self.least_clearance).all())

    def draw(self, sample: Callable[[], Pose], behaviour: str) -> Pose:
        """A sampled pose that this body can take, settled on the ground."""
        # Each refusal eases the next draw toward rest, which is clear, so even an odd body gets a pose.
        ease = 1.0
        while not self.is_clear(pose := Pose(sample().angles * ease)):
            ease *= 0.99
        angles = pose.angles.copy()
        angles[_NECK] *= self.animal.neck_mobility
        if behaviour in ROLLED:  # flexion runs along the ground, so it would neither level the body nor lift the head
            return Pose(angles)
        if behaviour not in UNSUPPORTED:
            angles[0, FLEXION] += self._tilt(Pose(angles))
        for _ in range(24):
            heights = self._posed(Pose(angles))[:, 1]
            sunk = heights < heights[self.support].min()
            if sunk[self.head].any():
                angles[_NECK[:2], FLEXION] -= (4, 1)
                angles[_NECK[2], FLEXION] += 2 * (angles[_NECK[2], FLEXION] < 0)
            if sunk[self.tail].any() and behaviour not in ALOFT:
                angles[_TAIL, FLEXION] += (6, 4, 2)
            elif not sunk[self.head].any():
                break
        return Pose(angles)

    def _posed(self, pose: Pose) -> Array:
        return skin(self.points, self.weights, joint_transforms(self.animal.joints, pose))

    def _clearance(self, pose: Pose) -> Array:
        """How near the lower legs come to the trunk's centre and to each other, in trunk radii."""
        transforms = joint_transforms(self.animal.joints, pose)
        in_trunk = np.linalg.inv(transforms[JOINT_INDEX["spine"]]) @ transforms
        joints = np.einsum("jab,jb->ja", in_trunk[:, :3, :3], self.animal.joints) + in_trunk[:, :3, 3]
        shanks = np.array([np.linspace(joints[top], joints[bottom], 5) for top, bottom in _SHANKS])
        from_trunk = np.linalg.norm((shanks - self.trunk_centre) / self.trunk_radii, axis=-1).min()
        gaps = cdist(shanks.reshape(-1, 3), shanks.reshape(-1, 3)).reshape(4, 5, 4, 5).min(axis=(1, 3))
        return np.array([from_trunk, gaps[np.triu_indices(4, 1)].min() / self.trunk_radii[2]])

    def _tilt(self, pose: Pose) -> float:
        """The pitch that lays the body on the edge of its outline that is under its weight."""
        outline = self._posed(pose)[self.support, :2]
        planes = ConvexHull(outline, qhull_options="QJ").equations
        across, down, offset = planes[planes[:, 1] < -1e-6].T
        under = np.argmax(-(across * outline[:, 0].mean() + offset) / down)
        tilt = float(np.degrees(np.arctan2(across[under], -down[under])))
        return tilt if abs(tilt) < _MOST_TILT else 0.0


def grounded(animal: Animal, pose: Pose) -> tuple[Array, Array]:
    """The posed vertices and anchors, centred over the origin and resting on y = 0."""
    transforms = joint_transforms(animal.joints, pose)
    vertices = skin(animal.vertices, animal.weights, transforms)
    x, y, z = vertices.T
    shift = np.array([(x.min() + x.max()) / 2, y.min(), (z.min() + z.max()) / 2])
    return vertices - shift, skin(animal.anchors.points, animal.anchors.weights, transforms) - shift
