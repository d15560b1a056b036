"""Anchors for a user's own keypoints, found from the skin and joints of any animal, built in or imported."""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from spac.animals.frame import RIGHT
from spac.animals.gltf.skinned_mesh import even_sampler
from spac.animals.rigs.landmarks import Anchor, Surface, belly_and_back
from spac.core.animal import Anchors, Animal
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.meshes import distances, unit
from spac.core.places import Place, Places
from spac.core.pose import FORELEG, HIND_LEG, JOINT_INDEX, NECK, SIDES, TAIL, TRUNK

_CHAINS = {"head": NECK[2:], "neck": NECK[:2], "trunk": TRUNK, "tail": TAIL} | {
    f"{side}_{leg}_leg": tuple(f"{side}_{joint}" for joint in chain)
    for side in SIDES
    for leg, chain in (("front", FORELEG[1:]), ("back", HIND_LEG))
}


@lru_cache(maxsize=4)  # a rig is the same animal in every picture
def with_places(animal: Animal, places: Places) -> Animal:
    """The animal with an anchor at each place, instead of any of that name, but none at keypoints that it lacks."""
    if not places:
        return animal
    old, body = animal.anchors, Placer(animal)
    for name, place in places:
        if name in old.names and place.keypoint not in (None, *old.names):
            raise SpacError(f"{name} is placed at the {place.keypoint}, which {animal.species} lacks. Use a part.")
    anchors = body.anchors | {
        name: body.anchor(place) for name, place in places if place.part or place.keypoint in old.names
    }
    points, weights, reach = map(np.array, zip(*anchors.values(), strict=True))
    return replace(animal, anchors=Anchors(tuple(anchors), points, weights.astype(old.weights.dtype), reach))


class Placer:
    """Finds places on one animal at rest."""

    def __init__(self, animal: Animal) -> None:
        own, self.joints = animal.anchors, animal.joints
        self.anchors: dict[str, Anchor] = dict(
            zip(own.names, zip(own.points, own.weights, own.reach, strict=True), strict=True)
        )
        self.skin = Surface(animal.vertices, animal.weights)
        if not animal.closed:  # a rig may have few vertices
            sampler = even_sampler(animal.vertices, animal.faces, 40_000)
            self.skin = Surface(sampler @ animal.vertices, sampler @ animal.weights)
        self.height = float(belly_and_back(self.skin, animal.joints)[1])
        self._skin_of = cache(self.skin.of)

    def anchor(self, place: Place) -> Anchor:
        point, weights, reach = self.anchors[place.keypoint] if place.keypoint else self._on_part(place)
        shift = self.height * np.array(place.shift)
        return point + shift, weights, reach + float(np.linalg.norm(shift))

    def _on_part(self, place: Place) -> Anchor:
        part = str(place.part)
        chain, line = _CHAINS[part], self._line(part)
        lengths = distances(line[1:], line[:-1]) + 1e-9
        travelled = np.interp(place.along * lengths.sum(), np.cumsum([0, *lengths]), np.arange(len(line)))
        bone = min(int(travelled), len(lengths) - 1)
        outward = (line[bone + 1] - line[bone]) / lengths[bone]
        point = line[bone] + (travelled - bone) * lengths[bone] * outward
        ring = self._skin_of(*(chain if part == "trunk" else chain[max(bone - 1, 0) : bone + 2]))
        ring = ring.section(point, outward, 0.03 * self.height)
        # A rig's bones need not run through the middle of its flesh. The head's, though, is pulled aside by horns.
        if part != "head" and 0.1 < place.along < 0.95:
            point = ring.middle - outward * ((ring.middle - point) @ outward)
        if not part.endswith("leg"):
            point = point * (1, 1, 0)
        if place.side == "middle":
            return point, ring.weights.mean(axis=0), 1.6 * ring.radius
        return self._skin_toward(point, _direction(part, outward, place.side), 0.5 * ring.radius)

    def _line(self, part: str) -> Array:
        """Points from the part's start to its end."""
        line = self.joints[[JOINT_INDEX[joint] for joint in _CHAINS[part]]]
        if part == "trunk":
            shoulder, tail = (self.joints[JOINT_INDEX[joint], 0] for joint in ("left_shoulder", "tail_base"))
            return np.array([(shoulder, line[-1, 1], 0), (tail, line[0, 1], 0)])
        if part in ("head", "neck"):
            return np.array([*line, self.anchors["nose"][0] if part == "head" else self.joints[JOINT_INDEX["head"]]])
        last = self._skin_of(_CHAINS[part][-1])
        farthest = distances(last.points, line[-1])
        return np.array([*line, last.where(farthest >= np.quantile(farthest, 0.9)).middle])

    def _skin_toward(self, start: Array, direction: Array, reach: float) -> Anchor:
        """The first skin that a ray meets."""
        depths = ((self.skin.points - start) @ direction).clip(min=0)
        misses = distances(self.skin.points, start + depths[:, None] * direction) + self.height * (depths == 0)
        near = np.flatnonzero(misses <= misses.min() + 0.012 * self.height)
        first = near[depths[near].argmin()]
        return start + depths[first] * direction, self.skin.weights[first], reach + 0.02 * self.height


def _direction(part: str, outward: Array, side: str) -> Array:
    """A leg's front faces the head, and its top the trunk. Other parts have their front toward the nose."""
    if part.endswith("leg"):
        front, top = np.cross(RIGHT, outward), -outward
    else:
        front = outward if part in ("head", "neck") else -outward
        top = np.cross(RIGHT, front)
    dip = 0.7 * top * (part == "trunk")  # to the breast and the buttocks, not along the neck or the tail
    return unit(
        {"front": front - dip, "back": -front - dip, "top": top, "bottom": -top, "right": RIGHT, "left": -RIGHT}[side]
    )
