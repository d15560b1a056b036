"""Forward kinematics and linear blend skinning."""

import numpy as np

from spac.core.arrays import Array
from spac.core.pose import PARENTS, Pose


def joint_transforms(joints: Array, pose: Pose) -> Array:
    """(J, 4, 4): for each joint, the motion from rest to `pose` of whatever it carries. `joints` is (J, 3)."""
    rotations = pose.rotations
    transforms = np.tile(np.eye(4), (len(joints), 1, 1))
    transforms[:, :3, :3] = rotations
    transforms[:, :3, 3] = joints - np.einsum("jab,jb->ja", rotations, joints)
    for joint, parent in enumerate(PARENTS):
        if parent >= 0:
            transforms[joint] = transforms[parent] @ transforms[joint]
    return transforms


def skin(points: Array, weights: Array, transforms: Array) -> Array:
    """Move (V, 3) rest points by their (V, J) blend of the joints' transforms."""
    blended = (weights @ transforms[:, :3].reshape(-1, 12).astype(weights.dtype)).reshape(-1, 3, 4)
    return np.einsum("vab,vb->va", blended[:, :, :3], points) + blended[:, :, 3]
