"""Rigged glTF animals, and their animations, on our joint tree."""

from spac.animals.gltf.clips import load_clips
from spac.animals.gltf.rigs import load_rig, rig_digest

__all__ = ["load_clips", "load_rig", "rig_digest"]
