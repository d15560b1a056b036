"""A file's animations as poses on our joints."""

import logging
from itertools import pairwise
from pathlib import Path

import numpy as np

from spac.animals.gltf.document import reporting_damage
from spac.animals.gltf.skinned_mesh import sample_animation
from spac.animals.rigs.bones import LIMBS
from spac.animals.rigs.mapping import mapping_path
from spac.animals.rigs.rig import Rig, fit_rig, given_mapping, open_skinned_mesh
from spac.animals.rigs.stance import relative_turns
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.meshes import swing
from spac.core.pose import JOINT_INDEX, JOINTS, NECK, PARENTS, ROLL, TAIL, YAW, Pose
from spac.core.skeleton import canonical_name
from spac.core.skinning import skin

log = logging.getLogger(__name__)


FRAMES = 48  # from each clip, so that a long idle does not outweigh a short gallop
MAX_CLIPS = 1000
_MAX_ROLL = 35
_UNNATURAL = {"death", "dead", "die", "dies", "dying", "ragdoll", "tpose", "pose"}


def load_clips(path: str | Path) -> tuple[str, dict[str, Array]]:
    """The body plan, and (n, J, 3) `Pose` angles by clip name, without the body's travel or heading.

    Deaths, reference poses and frames in which the body has rolled over are left out, with a note.
    Jumps and attacks stay, since live animals are photographed in them.
    """
    path = Path(path)
    model = open_skinned_mesh(path)
    if model.plain:
        raise SpacError(f"{path.name} is not rigged, and a prior is learned from the animations of bones.")
    animations = model.document.all("animations")
    if not 0 < len(animations) <= MAX_CLIPS:
        raise SpacError(f"{path.name} has {len(animations):,} animations, and a prior needs from 1 to {MAX_CLIPS:,}.")
    rig = fit_rig(model, given_mapping(model, mapping_path(path)), mapping_path(path))
    tracker = _Tracker(rig)
    clips: dict[str, Array] = {}
    for number, animation in enumerate(animations, 1):
        with reporting_damage(path):
            name = str(animation.get("name") or f"clip {number}").rpartition("|")[2]
            if _UNNATURAL.intersection(canonical_name(name).split("_")):
                log.info("%s: left out the clip %r, which is not a pose from life.", path.name, name)
                continue
            frames = sample_animation(model, animation, FRAMES)
        angles = np.array([tracker.angles(bones) for bones in frames])
        standing = np.abs(angles[:, 0, ROLL]) <= _MAX_ROLL
        if not standing.all():
            log.info(
                "%s: left out %d frames of %r, in which the body is on its side.", path.name, (~standing).sum(), name
            )
        if standing.any():
            clips[f"{name} {number}" if name in clips else name] = angles[standing]
    if not clips:
        raise SpacError(f"No animation in {path.name} shows the animal on its feet. Use a file with walks or runs.")
    return rig.animal.plan, clips


class _Tracker:
    """Reads each joint's turn from the skin that it carries, so that IK controls and twist bones do not matter."""

    def __init__(self, rig: Rig) -> None:
        self.rig, model = rig, rig.layout.bones.model
        rows = np.unique(np.argsort(-rig.animal.weights, axis=0)[:100])
        self.points, self.bone_weights = model.vertices[rows], model.weights[rows].toarray()
        shares = rig.animal.weights[rows].T.astype(float) ** 4
        self.has_skin = (shares > 1e-3).sum(axis=1) >= 4
        self.shares = shares / (shares.sum(axis=1, keepdims=True) + 1e-30)
        self.rest = rig.animal.vertices[rows] - (self.shares @ rig.animal.vertices[rows])[:, None]
        # Clips play on the file's own level ground, to which the bind pose may be tilted.
        up = rig.layout.axes[1]
        vertical = np.sign(up) * (np.abs(up) > 0.9)
        self.axes = rig.layout.axes @ swing(vertical, up)
        self.unbind = np.linalg.pinv(model.bind)
        self.links = [
            (JOINT_INDEX[joint], JOINT_INDEX[child], rig.chosen[joint], rig.chosen[child])
            for chain in (NECK, TAIL, *LIMBS)
            for joint, child in pairwise(chain)
            if joint in rig.chosen and child in rig.chosen
        ]

    def angles(self, bones: Array) -> Array:
        """(J, 3) from the (B, 4, 4) bones of one frame."""
        axes, joints = self.axes, self.rig.animal.joints
        moved = skin(self.points, self.bone_weights, bones @ self.unbind) @ axes.T
        left, _, right = np.linalg.svd(moved.T @ (self.shares[:, :, None] * self.rest))
        left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        turns = left @ right
        for joint in range(1, len(JOINTS)):
            if not self.has_skin[joint]:
                turns[joint] = turns[PARENTS[joint]]
        # Skin lags behind a short bone, so aim each bone exactly where both its ends are known.
        for joint, child, bone, next_bone in self.links:
            span = axes @ (bones[next_bone, :3, 3] - bones[bone, :3, 3])
            turns[joint] = swing(turns[joint] @ (joints[child] - joints[joint]), span) @ turns[joint]
        angles = Pose.from_rotations(relative_turns(turns)).angles
        angles[0, YAW] = 0
        return angles
