"""A plain mesh's plan and joints, from keypoints that a model saw on it, drawn to the middle of its flesh."""

from dataclasses import dataclass

import numpy as np

from spac.animals.anchors import LEG_PLACES
from spac.animals.rigs.mapping import CHAINS, EYES
from spac.animals.rigs.plain.flesh import Flesh
from spac.animals.rigs.plain.standing import moved
from spac.core.arrays import Array
from spac.core.meshes import across, distances, unit
from spac.core.pose import SIDES

_LEGS = {"front": ("shoulder_joint", CHAINS[:2]), "hind": ("hip_joint", CHAINS[2:4])}
_NECK_PLACE = 0.2  # how far the neck's keypoint is from its root toward the head
LEAST_AGREEMENT = 0.35
_TAIL_REMOTENESS = 2.5  # a tip that is no more remote than this from the body is only the rump


@dataclass(frozen=True, eq=False)
class Survey:
    """Keypoints by name."""

    points: dict[str, Array]
    agreement: dict[str, float]  # the share of the views that put it there

    def moved(self, motion: Array) -> "Survey":
        """After a (4, 4) motion onto the animal's own axes, where the left one of a pair is the one with less z."""
        at, agreement = {name: moved(motion, point) for name, point in self.points.items()}, dict(self.agreement)
        for left, right in ((name, name.replace("left_", "right_")) for name in at if name.startswith("left_")):
            if at[left][2] > at[right][2]:
                at[left], at[right] = at[right], at[left]
                agreement[left], agreement[right] = agreement[right], agreement[left]
        return Survey(at, agreement)

    def pair(self, name: str) -> Array:
        return np.array([self.points[f"{side}_{name}"] for side in SIDES])

    def trust(self, name: str) -> Array:
        """Weights for a pair. When views cannot tell two points apart, one of them is left to chance."""
        weights = np.array([self.agreement[f"{side}_{name}"] for side in SIDES]) ** 4 + 1e-9
        return weights / weights.sum()

    def middle(self, name: str) -> Array:
        return self.trust(name) @ self.pair(name) * (1, 1, 0) + self.pair(name).mean(axis=0) * (0, 0, 1)


def seen_axes(seen: Survey, rough: Array) -> Array:
    """Forward, up and right as rows, from `rough` axes whose up may be tilted and whose forward may be backward."""
    fore, hind = seen.pair("front_paw"), seen.pair("back_paw")
    trunk = seen.points["withers"] + seen.points["neck"] - seen.points["root_of_tail"] - seen.points["hip"]
    up = across(seen.points["mid_back"] - (fore + hind).mean(axis=0) / 2, unit(trunk))
    # The mirror plane is more exact than the keypoints, if they bear it out.
    right = np.cross(unit(trunk), up)
    right = rough[2] * np.sign(rough[2] @ right) if abs(rough[2] @ right) > 0.95 else right
    forward = across(fore[(fore @ up).argmin()] - hind[(hind @ up).argmin()], right)
    axes = np.array([forward, np.cross(right, forward), right])
    return axes if np.linalg.det(axes) > 0.99 else rough  # keypoints that lie in a heap give no directions


def seen_plan(seen: Survey) -> str:
    """On a primate the shoulder and hip are labelled at the true joints. Paws are long, and go with a short muzzle."""

    def length(start: str, end: str) -> float:
        return float(distances(seen.middle(start)[:2], seen.middle(end)[:2])) + 1e-9

    legs = (("shoulder", "wrist", "front_paw"), ("hip", "ankle", "back_paw"))
    if np.mean([length(top, f"{top}_joint") / length(f"{top}_joint", paw) for top, _, paw in legs]) < 0.13:
        return "primate"
    feet = np.mean([(seen.middle(paw) - seen.middle(joint))[0] / length(top, paw) for top, joint, paw in legs])
    eye, ear = (distances(seen.middle(name), seen.points["nose"]) + 1e-9 for name in ("eye", "ear"))
    toes = length("ankle", "back_paw") / length("knee", "ankle")
    votes = np.clip([(feet - 0.065) / 0.05, (toes - 0.38) / 0.03, (0.61 - eye / ear) / 0.1], -1.5, 1.5)
    return "pawed" if votes.sum() > 0 else "hoofed"


def place_points(flesh: Flesh, seen: Survey, plan: str) -> dict[str, Array]:
    """Each point of `CHAINS`, and the eyes if they were seen."""
    hips, shoulders = seen.middle("hip_joint"), seen.middle("shoulder_joint")
    centre = flesh.deepest((hips + shoulders) / 2, 0.3 * distances(hips, shoulders))
    [nose] = flesh.inside(seen.points["nose"][None])
    *legs, spine = flesh.routes(centre, np.vstack([seen.pair("front_paw"), seen.pair("back_paw"), nose]))
    at = _legs(flesh, seen, plan, "front", legs[:2]) | _legs(flesh, seen, plan, "hind", legs[2:])
    head = nearest_on(spine, (seen.middle("ear") + seen.points["throat"]) / 2)
    neck = nearest_on(spine, head + (seen.points["neck"] - head) / (1 - _NECK_PLACE))
    at |= {"neck": neck, "head": head, "nose": nose} | _eyes(flesh, seen, nose - head)
    body = np.vstack([np.linspace(flesh.points[centre], hips), *legs[2:]])
    tail = place_tail(flesh, seen.points["root_of_tail"], seen.points["tail"], body)
    return at | dict(zip(CHAINS[-1], tail, strict=True))


def _eyes(flesh: Flesh, seen: Survey, muzzle: Array) -> dict[str, Array]:
    """Both, if they lie side by side at the skin. Views confuse close-set eyes, which are then left to the shape."""
    eyes = seen.pair("eye")
    apart = unit(eyes[1] - eyes[0])
    level = abs(apart @ unit(muzzle)) < 0.25 and abs(apart[1]) < 0.25
    agreed = min(seen.agreement[eye] for eye in EYES) >= LEAST_AGREEMENT
    return dict(zip(EYES, eyes, strict=True)) if level and agreed and flesh.at_skin(eyes) else {}


def _legs(flesh: Flesh, seen: Survey, plan: str, leg: str, routes: list[Array]) -> dict[str, Array]:
    """Keypoints have known places between the joints. Twin legs share their lengths, measured up from the paw."""
    (top, chains), places = _LEGS[leg], LEG_PLACES[plan][leg]
    first = int(leg == "front")  # the shoulder blade is not placed here
    arcs = [arcs_of(route) for route in routes]

    def rise(name: str) -> float:
        """Each keypoint goes to the nearer leg, since its side may be mistaken."""
        gaps = distances(seen.pair(name)[:, None], np.vstack(routes))
        return seen.trust(name) @ np.concatenate(arcs)[gaps.argmin(axis=1)]

    below = {name: place for name, place in places.items() if place > first + 0.5}
    rises = np.sort([rise(name) for name in below])[::-1]
    *_, wrist, paw = below.values()
    at: dict[str, Array] = {}
    for chain, route, arc in zip(chains, routes, arcs, strict=True):
        *joints, above_paw = along(route, arc, np.interp([*(first + np.arange(1, 4)), wrist], [*below.values()], rises))
        toe = route[0] + (route[0] - above_paw) * min((first + 4 - paw) / (paw - wrist), 1)
        if paw < first + 3:
            joints[-1] = (route[0] + toe) / 2
        root = np.append(seen.middle(top)[:2], (joints[0][2] + joints[1][2]) / 2)
        at |= dict(zip(chain, flesh.inside(np.array([root, *joints, toe])), strict=True))
    return at


def place_tail(flesh: Flesh, start: Array, on_tail: Array, body: Array) -> Array:
    """Four points, all at the start if there is no tail. `body` holds points along the trunk and hind legs."""
    root, middle = flesh.nearest(np.array([start, on_tail]))
    remoteness = flesh.remoteness(body)
    # The tail runs on to the most remote flesh that is reached by way of that point.
    onward = flesh.remoteness(flesh.points[[middle]])
    tip = np.argmax(np.where(remoteness - onward > 0.5 * remoteness[middle], remoteness - 0.5 * onward, -np.inf))
    if remoteness[tip] < _TAIL_REMOTENESS:
        return flesh.points[[root] * 4]
    girth = flesh.radii[flesh.deepest(flesh.points[middle], 3 * flesh.cell)]
    route = flesh.routes(root, flesh.points[[tip]], 1.5 * girth)[0][::-1]
    arc = arcs_of(route)
    return along(route, arc, np.linspace(0, arc[-1], 4))


def nearest_on(route: Array, point: Array) -> Array:
    return route[distances(route, point).argmin()]


def arcs_of(route: Array) -> Array:
    return np.cumsum([0, *distances(route[1:], route[:-1])])


def along(route: Array, arcs: Array, lengths: Array) -> Array:
    return np.column_stack([np.interp(lengths, arcs, axis) for axis in route.T])
