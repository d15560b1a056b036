"""Signs that the bones given to a plain mesh would pose or label it wrongly."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spac.animals.gltf.skinned_mesh import SkinnedMesh
from spac.animals.rigs.mapping import CHAINS, POINTS
from spac.animals.rigs.plain.binding import HEAD, TAIL, Binding
from spac.animals.rigs.plain.joints import LEAST_AGREEMENT, Survey
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.meshes import distances, vertex_areas
from spac.core.pose import SIDES

_LEG_NAMES = ("left foreleg", "right foreleg", "left hind leg", "right hind leg")
_STRAY = 3.5  # local radii from the nearest bone
_MOST_STRAY = 0.04  # of the skin


@dataclass(frozen=True, eq=False)
class Fault:
    text: str
    places: Array  # (n, 3) to mark on the preview


def require_sound(
    model: SkinnedMesh, faults: Sequence[Fault], advice: str = "Run `spac rig` on it to see where, and to correct it."
) -> None:
    if faults:
        raise SpacError(f"Cannot fit a body to {model.name}: {'; '.join(fault.text for fault in faults[:3])}. {advice}")


def find_faults(binding: Binding) -> list[Fault]:
    return [*_misplaced_joints(binding), *_unsound_legs(binding), *_stray_skin(binding)]


def unseen_parts(seen: Survey, binding: Binding, given: Collection[str]) -> Iterator[Fault]:
    """Legs, or a head, about which the views disagree, unless all their points are `given`."""
    grounds = [(f"{side}_{paw}",) for paw in ("front_paw", "back_paw") for side in SIDES] + [("nose", "neck")]
    for name, chain, keypoints in zip((*_LEG_NAMES, "head"), CHAINS, grounds, strict=False):
        if min(seen.agreement[keypoint] for keypoint in keypoints) < LEAST_AGREEMENT and not set(chain) <= set(given):
            yield Fault(f"its {name} is not recognised", np.array([binding.at[point] for point in chain]))


def _misplaced_joints(binding: Binding) -> Iterator[Fault]:
    at = binding.at
    if outside := [point for point in POINTS if binding.flesh.gaps(at[point]) > 3 * binding.flesh.cell]:
        yield Fault(f"the body does not hold {', '.join(outside)}", np.array([at[point] for point in outside]))
    head, shoulders = distances(np.array([at["head"], (at["left_shoulder"] + at["right_shoulder"]) / 2]), at["pelvis"])
    if not binding.skin_of(HEAD).any() or head < shoulders:
        yield Fault("no head is found beyond the shoulders", at["head"][None])


def _unsound_legs(binding: Binding) -> Iterator[Fault]:
    model = binding.model
    legs = np.array([[binding.at[point] for point in chain] for chain in CHAINS[:4]])
    bones = distances(legs[:, 1:], legs[:, :-1])
    lengths = bones.sum(axis=1)
    areas = [vertex_areas(model.vertices, model.faces) @ binding.skin_of(leg) for leg in range(len(legs))]
    rises, corners = legs[:, 0, 1] - legs[:, -1, 1], model.faces[binding.seams]
    owners = binding.owners[corners]
    for leg, name in enumerate(_LEG_NAMES):
        seam = model.vertices[corners[(owners == leg).any(axis=1) & ((owners > leg) & (owners < HEAD)).any(axis=1)]]
        if areas[leg] <= 0.3 * areas[leg ^ 1] or bones[leg, :-1].min() < 0.01 * lengths[leg]:
            yield Fault(f"no {name} is found", legs[leg])
        elif len(seam) and np.ptp(seam[..., 1]) > 0.2 * lengths[leg]:
            yield Fault(f"the {name} is joined to another", seam.mean(axis=1))
        elif lengths[leg] < 0.75 * lengths[leg ^ 1]:
            yield Fault(f"the {name} is much shorter than its twin", legs[leg])
        elif leg % 2 and legs[leg, :, 2].mean() <= legs[leg - 1, :, 2].mean():
            yield Fault(f"the {name} is not to the right of its twin", legs[leg])
        elif leg >= 2 and rises[leg] < max(0.55 * lengths[leg], 0.45 * rises[leg - 2]):
            yield Fault(f"it does not stand on its {name}", legs[leg])


def _stray_skin(binding: Binding) -> Iterator[Fault]:
    """A rider, a wing, a fifth leg, or a leg that was missed. Horns, ears and tails may be of any shape."""
    vertices, areas = binding.model.vertices, vertex_areas(binding.model.vertices, binding.model.faces)
    stray = (binding.remoteness > _STRAY) & ~binding.skin_of(HEAD) & ~binding.skin_of(TAIL)
    if areas @ stray > _MOST_STRAY * areas.sum():
        yield Fault("much of it is no part of a four-limbed body", vertices[stray])
