"""A small render that shows where each built-in keypoint belongs."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from spac.animals.building import build_animal
from spac.animals.species import load_species
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.seeds import stream
from spac.core.skeleton import AP10K, OPENMONKEY, Skeleton
from spac.synthesis.rig_preview import bare_sketch, stride_pose

_BACKDROP, _CLAY = (231, 229, 228), (168, 150, 132)  # plain, so that a small dot stands out


class Guide(NamedTuple):
    image: Array  # (H, W, 3) uint8
    places: dict[str, list[float]]  # x and y as shares of the picture, by the skeleton's canonical names


def guides(skeleton: Skeleton) -> dict[str, Guide]:
    """The animal that suits the skeleton best, from its "left" and from its "right"."""
    as_primate, as_quadruped = (len(skeleton.shared_with(known)[0]) / len(known) for known in (OPENMONKEY, AP10K))
    found = {}
    for side in ("left", "right"):
        image, anchors, xy = _sketch("macaque" if as_primate > as_quadruped else "horse", side)
        ours, theirs = skeleton.shared_with(anchors)
        shares = (xy[theirs] / image.shape[1::-1]).round(4).tolist()
        found[side] = Guide(image, {skeleton.keys[index]: share for index, share in zip(ours, shares, strict=True)})
    return found


@cache
def _animal(species: str) -> Animal:
    animal = build_animal(load_species(species), stream(0, 0, "guide"))
    plain = replace(
        animal.coat, texture=np.full_like(animal.coat.texture, _CLAY), colors=np.ones_like(animal.coat.colors)
    )
    return replace(animal, coat=plain)


@cache
def _sketch(species: str, side: str) -> tuple[Array, Skeleton, Array]:
    animal = _animal(species)
    image, xy, _ = bare_sketch(animal, stride_pose(), -155 if side == "left" else -25, 8)
    image[(image == image[0, 0]).all(axis=2)] = _BACKDROP
    return image, Skeleton.from_names(animal.anchors.names), xy
