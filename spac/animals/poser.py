"""The moves that written poses are made of. Angles are degrees from rest."""

from dataclasses import dataclass

import numpy as np

from spac.core.arrays import Array
from spac.core.pose import FLEXION, FORELEG, HIND_LEG, JOINT_INDEX, NECK, ROLL, SIDES, TRUNK, YAW, Pose

_NECK_SLOPES = np.array([1, 0.65, 0.45])  # what is left of a raised trunk's pitch below each joint of the neck


@dataclass(frozen=True)
class Gait:
    touchdowns: tuple[float, float, float, float]  # phases of left hind, right hind, left fore, right fore
    duty: float  # share of the cycle on the ground
    sweep: float  # of a whole leg, to either side of upright
    lift: float  # of the carpus at the top of its swing


class Poser:
    """Builds one pose by adding turns."""

    def __init__(self, plan: str, rng: np.random.Generator) -> None:
        self.plan, self.rng, self.angles = plan, rng, Pose.rest().angles

    def add(
        self, joints: tuple[str, ...], degrees: tuple[float, ...] | Array, side: str = "", axis: int = FLEXION
    ) -> None:
        for joint, turn in zip(joints, degrees, strict=False):
            self.angles[JOINT_INDEX[f"{side}_{joint}" if side else joint], axis] += turn

    def between(self, low: tuple[float, ...], high: tuple[float, ...]) -> Array:
        """Somewhere on the way from one set of angles to another."""
        return np.add(low, self.rng.random() * np.subtract(high, low))

    def leg(self, joints: tuple[str, ...], degrees: tuple[float, ...] | Array, side: str) -> None:
        """The last turn keeps the foot level. A primate's sole lies flat, so there it moves up to wrist or ankle."""
        if self.plan == "primate":
            degrees = (*degrees[:-2], degrees[-2] + 0.8 * degrees[-1], 0.2 * degrees[-1])
        self.add(joints, degrees, side)

    def splay(self, joint: str, side: str, degrees: float, axis: int = ROLL) -> None:
        """Swing a limb outward: by roll where it hangs from the trunk, and by yaw where it points ahead."""
        self.add((joint,), (degrees if side == "left" else -degrees,), side, axis)

    def stride(self, gait: Gait, vigour: float) -> None:
        phase, lift = self.rng.random(), gait.lift * vigour * self.rng.uniform(0.75, 1.15)
        self.stride_at(gait, vigour, phase, lift, self.rng.normal(0, 0.02, 4))

    def stride_at(self, gait: Gait, vigour: float, phase: float, lift: float, leads: Array) -> None:
        """One moment of the cycle, which each leg is ahead of by its share in `leads`."""
        for leg, touchdown in enumerate(gait.touchdowns):
            time = (phase - touchdown + leads[leg]) % 1
            swing = max(time - gait.duty, 0) / (1 - gait.duty)
            sweep = gait.sweep * vigour * (np.cos(np.pi * swing**1.15) if swing else 2 * time / gait.duty - 1)
            toe, early, late = (lift * np.sin(np.pi * swing**power) for power in (0.55, 0.8, 1.15))
            foot = 0.7 * toe - 0.6 * sweep * (1 - np.sin(np.pi * swing**0.5))
            turns: tuple[float, ...]
            if leg < 2:
                push = max(sweep, 0)
                turns = (0.85 * sweep - 0.3 * late, 0.5 * early + 0.1 * push, 0.3 * push - 0.62 * late, foot)
                self.leg(HIND_LEG, turns, SIDES[leg])
            else:
                wrist = early * (0.3 if self.plan == "primate" else 1)
                turns = (0.45 * sweep, 0.35 * sweep + 0.12 * early, 0.2 * sweep - 0.68 * late, wrist, foot)
                self.leg(FORELEG, turns, SIDES[leg - 2])
        if gait.duty < 0.5 and gait.touchdowns[1] < 0.5:
            rock = np.cos(2 * np.pi * (phase - 0.05))
            self.add(TRUNK, np.array([-11, 4, 2]) * rock * (1 if self.plan == "hoofed" else 1.6))

    def stand(self) -> None:
        for side in SIDES:
            fore, hind = self.rng.normal(0, 6), self.rng.normal(0, 9)
            self.leg(FORELEG, np.array([0.4, 0.4, 0.2, 0, -0.7]) * fore, side)
            self.leg(HIND_LEG, np.array([0.9, 0, 0.15, -0.7]) * hind, side)
        if self.rng.random() < 0.2:
            self.add(HIND_LEG, self.between((0, 0, 0, 10), (-14, 22, -24, 55)), "left")
        elif self.rng.random() < 0.1:
            self.add(FORELEG, self.between((0, 0, -10, 20, 20), (-10, 0, -65, 95, 40)), "left")

    def look(self, lower: float, turn: float) -> None:
        """Lower the neck and turn it, while the face keeps about its own slope."""
        nod = self.rng.normal(0, 11) - 0.55 * lower
        self.add(NECK, (0.8 * lower, 0.2 * lower + self.rng.normal(0, 4), nod))
        self.add(NECK, np.array([0.36, 0.34, 0.3]) * turn, axis=YAW)
        self.add(("head",), (self.rng.normal(0, 6 if self.plan == "hoofed" else 13),), axis=ROLL)

    def look_about(self, lower: float = 4) -> None:
        self.look(self.rng.normal(lower, 16), self.rng.normal(0, 28 if self.plan == "hoofed" else 45))

    def upright(self, pitch: float) -> None:
        """Raise the trunk, with the head still facing ahead and the tail clear of the legs."""
        self.add(("pelvis", "tail_base"), (-pitch, 0.6 * pitch))
        self.add(NECK, np.array([0.35, 0.2, 0.4]) * pitch)
        # The more upright the spine, the more it is a roll about it that turns the head aside.
        turn, slopes = self.rng.normal(0, 15 if self.plan == "hoofed" else 45) / 3, np.radians(pitch * _NECK_SLOPES)
        self.add(NECK, turn * np.sin(slopes), axis=ROLL)
        self.add(NECK, turn * np.cos(slopes), axis=YAW)
        self.look(self.rng.normal(0, 10), 0)

    def hunch(self, pitch: float, bend: float) -> None:
        """Round the back by `bend`, with the chest raised by `pitch` and the pelvis by both."""
        self.upright(pitch)
        self.add((*TRUNK, "tail_base"), np.array([-1, 0.55, 0.45, 0.6]) * bend)

    def curl(self, joints: tuple[str, ...], degrees: tuple[float, ...] | Array, roll: float) -> None:
        """Bend a chain that points forward along the ground, toward the legs of a body that is rolled by `roll`."""
        self.add(joints, np.multiply(degrees, np.sin(np.radians(roll))))
        self.add(joints, np.multiply(degrees, np.cos(np.radians(roll))), axis=YAW)

    def arm(self, side: str, swing: tuple[float, float], bend: tuple[float, float], spread: float) -> None:
        self.add(FORELEG[1:], (self.rng.uniform(*swing), -self.rng.uniform(*bend), self.rng.uniform(0, 60)), side)
        self.splay("shoulder", side, self.rng.uniform(-0.2, 1) * spread, YAW)

    def squat(self, side: str, pitch: float, fold: float) -> None:
        """Fold a hind leg under a trunk that is raised by `pitch`."""
        hock = 45 if self.plan == "primate" else 105
        self.add(
            HIND_LEG, (pitch - 78 * fold, 88 * fold, -hock * fold, 0 if self.plan == "primate" else 60 * fold), side
        )
        self.splay("hip", side, self.rng.uniform(5, 28) * fold)
