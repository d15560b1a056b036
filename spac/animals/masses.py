"""The flesh of a body: tapered, flattened capsules for its bones and muscles, in shoulder heights."""

from dataclasses import dataclass, replace

import numpy as np

from spac.animals.frame import FORWARD, SIDE_SIGNS, UP, Frame, heading
from spac.core.arrays import Array
from spac.core.pose import SIDES


@dataclass(frozen=True, eq=False)
class Mass:
    joint: str  # what carries it
    start: Array
    end: Array
    start_radius: float
    end_radius: float
    width: float = 1.0  # side to side, as a share of its depth
    blend: float = 0.04  # how far the skin bridges to its neighbours

    def distance(self, x: Array, y: Array, z: Array) -> Array:
        """About the signed distance from its surface. The coordinates broadcast against each other."""
        (x0, y0, z0), (dx, dy, dz) = self.start.tolist(), (self.end - self.start).tolist()
        width, radius, growth = float(self.width), float(self.start_radius), float(self.end_radius - self.start_radius)
        x, y, z, dz = x - x0, y - y0, (z - z0) / width, dz / width
        along = np.clip((x * dx + y * dy + z * dz) / (dx * dx + dy * dy + dz * dz + 1e-9), 0, 1)
        gap = np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2 + (z - along * dz) ** 2)
        return (gap - radius - along * growth) * min(1.0, width) ** 0.5

    @property
    def bounds(self) -> Array:
        reach = max(self.start_radius, self.end_radius) * np.array([1, 1, self.width])
        return np.array([np.minimum(self.start, self.end) - reach, np.maximum(self.start, self.end) + reach])


def between(start: Array, end: Array, share: float) -> Array:
    return start + share * (end - start)


def body_masses(frame: Frame) -> list[Mass]:
    legs = [mass for side in SIDE_SIGNS for mass in _foreleg(frame, side) + _hind_leg(frame, side)]
    return [_fleeced(mass, frame) for mass in _trunk(frame) + _neck(frame) + legs] + _head(frame)


def _fleeced(mass: Mass, frame: Frame) -> Mass:
    """Thickened by the coat, which thins toward the head and the feet."""
    fleece = frame.species.skin.fleece
    start, end = (fleece * float(np.interp(point[1], (0.15, 0.6), (0.1, 1))) for point in (mass.start, mass.end))
    end *= 0.4 if mass.joint == "upper_neck" else 1
    if mass.joint.startswith(SIDES):
        start, end = 0.7 * start, 0.6 * end
    # Blending more would fuse the legs, or the head to the chest.
    blend = mass.blend + 0.3 * min(start, end)
    return replace(mass, start_radius=mass.start_radius + start, end_radius=mass.end_radius + end, blend=blend)


def _trunk(frame: Frame) -> list[Mass]:
    trunk = frame.species.trunk
    front, half, width = trunk.length / 2, trunk.depth / 2, trunk.width / trunk.depth
    top, rump = 1 + frame.rise, trunk.rump_height + frame.rise

    def section(x: float, upper: float, lower: float) -> tuple[Array, float]:
        return np.array([x, (upper + lower) / 2, 0]), max(upper - lower, half) / 2

    floor, back = top - trunk.depth, (top + rump) / 2 - 0.035 + trunk.back
    breast, breast_r = section(front - 0.75 * half, top - 0.45 * half, floor + 0.15 * half)
    ribs, ribs_r = section(front - 1.5 * half, top - 0.02, floor)
    belly, belly_r = section(-0.08 * front, back, floor - trunk.belly)
    loin, loin_r = section(-front + 1.5 * half, rump - 0.02, floor + 0.4 * half - trunk.belly + (rump - top) / 2)
    croup, croup_r = section(-front + 0.8 * half, rump - 0.015, rump - 1.5 * half)
    withers = np.array([front - 1.45 * half, top - 0.4 * half - 0.012, 0])
    pins = frame.points["tail_base"] + half * np.array([0.14, -0.2, 0])
    masses = [
        Mass("chest", breast, ribs, breast_r, ribs_r, width * 0.88),
        Mass(
            "spine",
            between(ribs, belly, 0.3),
            belly,
            0.7 * ribs_r + 0.3 * belly_r,
            belly_r,
            width * half / belly_r,
            0.012,
        ),
        Mass("pelvis", between(belly, loin, 0.4), loin, 0.6 * belly_r + 0.4 * loin_r, loin_r, width * 1.05, 0.012),
        Mass("pelvis", loin + UP * (loin_r - croup_r), croup, croup_r, croup_r, width * 1.15, 0.012),
        Mass("pelvis", croup, pins, 0.7 * croup_r, 0.3 * half, 1.3, 0.015),
        Mass("chest", withers, withers + 0.3 * half * FORWARD, 0.4 * half, 0.4 * half, 0.7, 0.03),
    ]
    if trunk.hump:
        hump = withers + 0.55 * half * FORWARD + (trunk.hump - 0.22 * half) * UP
        masses.append(Mass("chest", withers - 0.2 * half * UP, hump, 0.55 * half, 0.5 * half, 0.8, 0.04))
    if trunk.udder:
        udder = np.array([-front + 1.25 * half, floor + 0.3 * trunk.udder, 0])
        masses.append(Mass("pelvis", udder + 0.1 * UP, udder, trunk.udder, trunk.udder, 0.8, 0.02))
    return masses


def _neck(frame: Frame) -> list[Mass]:
    neck = frame.species.neck
    base, middle, top = (frame.points[name] for name in ("neck", "upper_neck", "head"))
    base_r, top_r = neck.base_depth / 2, neck.top_depth / 2
    middle_r = 0.42 * base_r + 0.58 * top_r
    masses = [
        Mass("neck", base, middle, base_r, middle_r, neck.width, 0.035),
        Mass("upper_neck", middle, top, middle_r, top_r, neck.width * 1.1, 0.01),
    ]
    if neck.dewlap:
        brisket, throat = base - (base_r * 0.5 + neck.dewlap) * UP, middle - (0.2 * middle_r + neck.dewlap) * UP
        masses.append(Mass("neck", brisket, throat, 0.75 * base_r, 0.7 * middle_r, 0.3))
    return masses


def proboscis_path(frame: Frame) -> Array:
    """Points down an elephant's trunk, which hangs from the muzzle and curls as its tail does."""
    head = frame.species.head
    root = frame.on_head(head.length - head.muzzle_depth / 2, head.stop + head.muzzle_depth / 2)
    bends = -75 + np.linspace(0, 1, 6) ** 2 * frame.species.tail.curl * 4 - np.linspace(0, 20, 6)
    return np.vstack([root, root + np.cumsum(heading(bends) * head.proboscis / 6, axis=0)])


def _head(frame: Frame) -> list[Mass]:
    head, at = frame.species.head, frame.on_head
    skull_r, jaw_r, snout_r = min(head.width, head.depth) / 2, 0.36 * head.depth, 0.4 * head.muzzle_depth
    chin_r, snout_width = 0.3 * head.muzzle_depth, head.muzzle_width / (2 * snout_r)
    brow = at(max(head.skull * head.length - 0.5 * skull_r, skull_r), skull_r)
    snout = at(head.length - snout_r, head.stop + snout_r)
    chin = at(head.length - 1.25 * chin_r, head.stop + head.muzzle_depth - chin_r)
    bridge_r = min(0.88 * skull_r, 1.4 * snout_r)
    bridge = at(min(head.skull * head.length, head.length - 1.5 * bridge_r), 0.8 * head.stop + bridge_r)
    blend = 0.07 * head.depth
    masses = [
        Mass("head", at(0.85 * skull_r, skull_r), brow, 0.92 * skull_r, skull_r, head.width / (2 * skull_r), blend),
        Mass("head", at(0.28 * head.length, head.depth - jaw_r), chin, jaw_r, chin_r, 0.42 * head.width / jaw_r, blend),
        Mass("head", bridge, snout, bridge_r, 0.95 * snout_r, min(snout_width, 1.0), blend),
        Mass("head", snout, snout, snout_r, snout_r, snout_width, blend),
    ]
    if head.proboscis:
        path, radii = proboscis_path(frame), np.linspace(1.1, 0.35, 7) * snout_r
        masses += [Mass("head", path[i], path[i + 1], radii[i], radii[i + 1], 1, 0.005) for i in range(6)]
    return masses


def _foreleg(frame: Frame, side: str) -> list[Mass]:
    scapula, shoulder, elbow = (f"{side}_{name}" for name in ("scapula", "shoulder", "elbow"))
    at, r = frame.points, frame.radii
    masses = [
        Mass(scapula, at[scapula], at[shoulder], r[scapula], r[shoulder], 0.75, 0.04),
        Mass(shoulder, at[shoulder], at[elbow], r[shoulder], r[elbow], 0.8, 0.015),
    ]
    if frame.species.plan != "primate":
        triceps = between(at[scapula], at[elbow], 0.6) + np.array([0, 0, SIDE_SIGNS[side] * 0.2 * r[shoulder]])
        masses.append(Mass(shoulder, triceps, at[elbow], 1.1 * r[shoulder], r[elbow], 0.7, 0.015))
    return masses + _lower_leg(frame, elbow, f"{side}_carpus", f"{side}_front_fetlock", f"{side}_front_toe")


def _hind_leg(frame: Frame, side: str) -> list[Mass]:
    hip, stifle, hock = (f"{side}_{name}" for name in ("hip", "stifle", "hock"))
    at, r = frame.points, frame.radii
    heel = at[hock] + r[hock] * np.array([-0.7, 0.8, 0])
    gaskin = between(at[stifle], at[hock], 0.25)
    masses = [
        Mass(hip, at[hip], at[stifle], r[hip], r[stifle], 0.66 if frame.species.plan != "primate" else 0.85, 0.025),
        Mass(stifle, gaskin, heel, 0.6 * r[stifle], 0.55 * r[hock], 0.7, 0.01),
    ]
    return masses + _lower_leg(frame, stifle, hock, f"{side}_hind_fetlock", f"{side}_hind_toe")


def _lower_leg(frame: Frame, top: str, middle: str, fetlock: str, toe: str) -> list[Mass]:
    at, r, legs = frame.points, frame.radii, frame.species.legs
    narrow, shank = between(at[top], at[middle], 0.72), legs.slimness * r[fetlock]
    narrow_r = r[middle] * (0.2 + legs.slimness)
    width = float(np.clip(legs.slimness, 0.7, 0.92))
    return [
        Mass(top, at[top], narrow, r[top], narrow_r, width, 0.008),
        Mass(top, narrow, at[middle], narrow_r, r[middle], 0.95, 0.004),
        Mass(middle, at[middle], between(at[middle], at[fetlock], 0.3), r[middle], shank, 0.95, 0.004),
        Mass(middle, at[middle], at[fetlock], shank, shank, 0.9, 0.004),
        Mass(fetlock, at[fetlock], at[fetlock], r[fetlock], r[fetlock], 0.95, 0.006),
        Mass(fetlock, at[fetlock], at[toe], shank, r[toe], 1.0, 0.004),
    ]
