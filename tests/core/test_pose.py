import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.core.errors import SpacError
from spac.core.pose import FLEXION, JOINT_INDEX, JOINTS, PARENTS, ROLL, YAW, Pose
from spac.core.skinning import joint_transforms, skin

seeds = st.integers(0, 2**32 - 1)


def random_pose(rng):
    return Pose(rng.uniform(-1, 1, (len(JOINTS), 3)) * (170, 80, 170))


@given(seeds)
def test_angles_survive_a_trip_through_rotations(seed):
    pose = random_pose(np.random.default_rng(seed))
    assert np.allclose(Pose.from_rotations(pose.rotations).angles, pose.angles)


@given(seeds)
def test_posing_keeps_bone_lengths(seed):
    rng = np.random.default_rng(seed)
    joints = rng.normal(size=(len(JOINTS), 3))
    posed = skin(joints, np.eye(len(JOINTS)), joint_transforms(joints, random_pose(rng)))
    before, after = (np.linalg.norm(points[1:] - points[list(PARENTS[1:])], axis=1) for points in (joints, posed))
    assert np.allclose(before, after)


@given(seeds)
def test_a_mirrored_pose_is_the_reflection_of_the_other_side(seed):
    pose, flip = random_pose(np.random.default_rng(seed)), np.diag([1, 1, -1])
    left, right = JOINT_INDEX["left_hock"], JOINT_INDEX["right_hock"]
    assert np.allclose(pose.mirrored().rotations[left], flip @ pose.rotations[right] @ flip)


@pytest.mark.parametrize(
    ("axis", "bone", "expected"),
    [(FLEXION, (0, -1, 0), (-1, 0, 0)), (ROLL, (0, -1, 0), (0, 0, -1)), (YAW, (1, 0, 0), (0, 0, -1))],
)
def test_positive_angles_turn_as_documented(axis, bone, expected):
    pose = Pose.rest()
    pose.angles[0, axis] = 90
    assert np.allclose(pose.rotations[0] @ bone, expected)


def test_a_pose_of_the_wrong_shape_is_refused():
    with pytest.raises(SpacError, match="shape"):
        Pose(np.zeros((12, 3)))
