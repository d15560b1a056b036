"""One joint tree for every body, and poses on it.

A body at rest stands square on y = 0, with x forward, y up and z to its right. At rest every joint's axes are
those same axes, and a pose holds only turns away from rest, so one pose suits bodies of any proportions.
"""

from dataclasses import dataclass

import numpy as np

from spac.core.arrays import Array, require_shape
from spac.core.errors import SpacError

SIDES = ("left", "right")
TRUNK = ("pelvis", "spine", "chest")
NECK = ("neck", "upper_neck", "head")
TAIL = ("tail_base", "tail_middle", "tail_end")
# Anatomical names: the carpus is a wrist, the hock an ankle, and a fetlock is where the toes start.
FORELEG = ("scapula", "shoulder", "elbow", "carpus", "front_fetlock")
HIND_LEG = ("hip", "stifle", "hock", "hind_fetlock")


def _joint_tree() -> dict[str, str | None]:
    chains: list[tuple[str | None, tuple[str, ...]]] = [(None, TRUNK), ("chest", NECK), ("pelvis", TAIL)]
    for root, leg in (("chest", FORELEG), ("pelvis", HIND_LEG)):
        chains += [(root, tuple(f"{side}_{joint}" for joint in leg)) for side in SIDES]
    return {joint: parent for root, chain in chains for joint, parent in zip(chain, (root, *chain), strict=False)}


_TREE = _joint_tree()
JOINTS = tuple(_TREE)  # parents come before their children
JOINT_INDEX = {name: index for index, name in enumerate(JOINTS)}
PARENTS = tuple(-1 if parent is None else JOINT_INDEX[parent] for parent in _TREE.values())

FLEXION, ROLL, YAW = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Pose:
    """Degrees of flexion, roll and yaw at each of `JOINTS`, applied in that order about the parent's axes.

    Positive flexion swings a hanging bone toward the tail, and lowers a bone that points forward.
    Positive roll (about x) swings a hanging bone to the left. Positive yaw (about y) turns to the left.
    """

    angles: Array  # (J, 3)

    def __post_init__(self) -> None:
        require_shape("A pose", self.angles, (len(JOINTS), 3))
        if not np.isfinite(self.angles).all():
            raise SpacError("A pose's angles must be finite.")

    @classmethod
    def rest(cls) -> "Pose":
        return cls(np.zeros((len(JOINTS), 3)))

    @classmethod
    def from_rotations(cls, rotations: Array) -> "Pose":
        """The inverse of `rotations`."""
        from scipy.spatial.transform import Rotation  # late: label readers import this module only for its names

        return cls(Rotation.from_matrix(rotations).as_euler("zxy", degrees=True) * (-1, 1, 1))

    @property
    def rotations(self) -> Array:
        """(J, 3, 3): each joint's turn relative to its parent."""
        from scipy.spatial.transform import Rotation

        return Rotation.from_euler("zxy", self.angles * (-1, 1, 1), degrees=True).as_matrix()

    def mirrored(self) -> "Pose":
        """The same pose with left and right exchanged."""
        swap = {"left": "right", "right": "left"}
        names = ["_".join(swap.get(word, word) for word in name.split("_")) for name in JOINTS]
        return Pose(self.angles[[JOINT_INDEX[name] for name in names]] * (1, -1, -1))
