"""The anatomy of a rigged mesh: its limbs, joints, face and keypoints, and its animations, on our joint tree."""

from spac.animals.rigs.clips import load_clips
from spac.animals.rigs.rig import AnimalFile, load_rig, rig_digest

__all__ = ["AnimalFile", "load_clips", "load_rig", "rig_digest"]
