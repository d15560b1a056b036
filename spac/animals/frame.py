"""Where an individual's joints stand, in shoulder heights."""

from dataclasses import dataclass

import numpy as np

from spac.animals.species import Species
from spac.core.arrays import Array
from spac.core.pose import FORELEG, HIND_LEG, JOINTS, SIDES, TAIL

FORWARD, UP, RIGHT = np.eye(3)
SIDE_SIGNS = dict(zip(SIDES, (-1, 1), strict=True))
LEG_CHAINS = {"front": (*FORELEG, "front_toe"), "hind": (*HIND_LEG, "hind_toe")}


def heading(degrees: float | Array) -> Array:
    """Unit vectors in the body's middle plane, at angles above straight ahead."""
    angle = np.radians(degrees)
    return np.stack([np.cos(angle), np.sin(angle), np.zeros_like(angle)], axis=-1)


@dataclass(frozen=True, eq=False)
class Frame:
    """The joints, and the landmarks (`poll`, `tail_tip`, toes) that end their chains."""

    species: Species
    points: dict[str, Array]
    radii: dict[str, float]  # of the legs at each of their points
    rise: float  # how far longer legs have lifted the trunk

    @property
    def joints(self) -> Array:
        return np.array([self.points[name] for name in JOINTS])

    @property
    def head_axes(self) -> Array:
        """Rows: along the face, out of the forehead, to the right."""
        return np.array([heading(self.species.head.angle), heading(self.species.head.angle + 90), RIGHT])

    @property
    def tail_arch(self) -> Array:
        """A hanging tail leaves the rump backward by this much before it falls."""
        tail = self.species.tail
        return -FORWARD * min(0.07, 0.2 * tail.length) * abs(np.sin(np.radians(tail.angle)))

    def on_head(self, along: float, below: float, right: float = 0) -> Array:
        """A point measured from the top of the back of the skull."""
        return self.points["poll"] + np.array([along, -below, right]) @ self.head_axes


def build_frame(species: Species) -> Frame:
    trunk, neck, head, legs, tail = species.trunk, species.neck, species.head, species.legs, species.tail
    front, underside = trunk.length / 2, max(1 - trunk.depth, 0.05)
    rise = underside * (legs.length - 1)
    top, rump = 1 + rise, trunk.rump_height + rise
    points = {
        "pelvis": np.array([-front + 0.5 * trunk.depth, rump - 0.35 * trunk.depth, 0]),
        "spine": np.array([-0.12 * front, (top + rump) / 2 - 0.4 * trunk.depth, 0]),
        "chest": np.array([0.3 * front, top - 0.4 * trunk.depth, 0]),
        "neck": np.array([front - 0.32 * trunk.depth, top - 0.44 * trunk.depth, 0]),
        "tail_base": np.array([-front + 0.1 * trunk.depth, rump - tail.drop, 0]),
    }
    points["upper_neck"] = points["neck"] + 0.5 * neck.length * heading(neck.angle + 6)
    points["head"] = points["upper_neck"] + 0.5 * neck.length * heading(neck.angle - 6)
    points["poll"] = points["head"] + max(0.42 * head.depth, 0.48 * neck.top_depth) * heading(head.angle + 90)
    points["poll"] -= 0.12 * head.length * heading(head.angle)
    for third, (root, tip) in enumerate(zip(TAIL, (*TAIL[1:], "tail_tip"), strict=True)):
        points[tip] = points[root] + tail.length / 3 * heading(180 - tail.angle - tail.curl * (third - 1) / 2)

    radii = {}
    for chain, stations, end in ((LEG_CHAINS["front"], legs.front, front), (LEG_CHAINS["hind"], legs.hind, -front)):
        for name, (ahead, height, radius) in zip(chain, stations, strict=True):
            radius *= legs.thickness if height < underside + 0.05 else legs.thickness**0.4
            # Legs hang from the flanks and close in toward the feet, but never touch each other.
            outward: float = trunk.width * np.interp(
                height, (0, underside, 1 - trunk.depth / 2, 1), (0.24, 0.29, 0.28, 0.12)
            )
            outward = max(outward, min(radius, 0.1) + 0.018) if height < underside else outward
            height = min(height, underside) * legs.length + max(height - underside, 0)
            for side, sign in SIDE_SIGNS.items():
                points[f"{side}_{name}"] = np.array([end + ahead, height, sign * outward])
                radii[f"{side}_{name}"] = radius
    return Frame(species, points, radii, rise)
