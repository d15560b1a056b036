"""Poses written from gait tables and anatomy: what the bundled priors learn from. Angles are degrees from rest."""

from dataclasses import dataclass

import numpy as np

from spac.core.arrays import Array
from spac.core.pose import FLEXION, FORELEG, HIND_LEG, JOINT_INDEX, NECK, ROLL, SIDES, TAIL, TRUNK, YAW, Pose

# How often each behaviour is seen.
BEHAVIOURS = {
    "hoofed": {
        "standing": 26, "walking": 26, "trotting": 12, "galloping": 9, "grazing": 13, "looking-back": 6,
        "rearing": 3, "lying": 4, "sitting": 1,
    },
    "pawed": {
        "standing": 18, "walking": 22, "trotting": 10, "galloping": 7, "grazing": 6, "looking-back": 6,
        "rearing": 3, "lying": 15, "sitting": 13,
    },
    "primate": {
        "standing": 8, "walking": 18, "trotting": 2, "galloping": 3, "grazing": 4, "looking-back": 4,
        "rearing": 5, "lying": 5, "sitting": 27, "climbing": 8, "hanging": 7, "reaching": 9,
    },
}  # fmt: skip


@dataclass(frozen=True)
class Gait:
    touchdowns: tuple[float, float, float, float]  # phases of left hind, right hind, left fore, right fore
    duty: float  # share of the cycle on the ground
    sweep: float  # of a whole leg, to either side of upright
    lift: float  # of the carpus at the top of its swing


GAITS = {
    "walking": Gait((0, 0.5, 0.22, 0.72), 0.64, 20, 55),
    "trotting": Gait((0, 0.5, 0.52, 0.02), 0.45, 25, 85),
    "cantering": Gait((0, 0.21, 0.28, 0.48), 0.45, 30, 90),
    "galloping": Gait((0, 0.15, 0.3, 0.46), 0.27, 38, 105),
}
_PRIMATE_WALK = Gait((0, 0.5, 0.63, 0.13), 0.63, 28, 50)


class _Poser:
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

    def splay(self, joint: str, side: str, degrees: float) -> None:
        self.add((joint,), (degrees if side == "left" else -degrees,), side, ROLL)

    def stride(self, gait: Gait, vigour: float) -> None:
        phase, lift = self.rng.random(), gait.lift * vigour * self.rng.uniform(0.75, 1.15)
        for leg, touchdown in enumerate(gait.touchdowns):
            time = (phase - touchdown + self.rng.normal(0, 0.02)) % 1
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
        self.add(("head",), (self.rng.normal(0, 6),), axis=ROLL)

    def look_about(self, lower: float = 4) -> None:
        self.look(self.rng.normal(lower, 16), self.rng.normal(0, 28 if self.plan == "hoofed" else 38))

    def upright(self, pitch: float) -> None:
        """Raise the trunk, with the head still facing ahead and the tail clear of the legs."""
        self.add(("pelvis", "tail_base"), (-pitch, 0.6 * pitch))
        self.add(NECK, np.array([0.35, 0.2, 0.4]) * pitch)
        # With the spine upright, a roll about it is what turns the head aside.
        self.add(NECK, np.array([0.3, 0.3, 0.3]) * self.rng.normal(0, 0.5 * pitch), axis=ROLL)
        self.look(self.rng.normal(0, 8), self.rng.normal(0, 15))

    def arm(self, side: str, swing: tuple[float, float], bend: tuple[float, float], spread: float) -> None:
        self.add(FORELEG[1:], (self.rng.uniform(*swing), -self.rng.uniform(*bend), self.rng.uniform(0, 60)), side)
        self.add(("shoulder",), (self.rng.uniform(-0.2, 1) * spread * (1 if side == "left" else -1),), side, YAW)

    def squat(self, side: str, pitch: float, fold: float) -> None:
        """Fold a hind leg under a trunk that is raised by `pitch`."""
        hock = 45 if self.plan == "primate" else 105
        self.add(
            HIND_LEG, (pitch - 78 * fold, 88 * fold, -hock * fold, 0 if self.plan == "primate" else 60 * fold), side
        )
        self.splay("hip", side, self.rng.uniform(5, 28) * fold)


def _lie(poser: _Poser) -> None:
    rng = poser.rng
    paws_ahead = poser.plan != "hoofed"
    poser.add(("pelvis", "spine", "chest"), np.array([1, -0.4, -0.4]) * rng.uniform(0, 32), axis=ROLL)
    for side in SIDES:
        folded = (0, 22, -98, 0, 0) if paws_ahead else (0, 15, -88, 158, 20)
        poser.add(FORELEG, np.add(folded, rng.normal(0, 5, 5)), side)
        poser.add(HIND_LEG, np.add((-48, 92, -128, 55 if paws_ahead else 15), rng.normal(0, 5, 4)), side)
        poser.splay("hip", side, rng.uniform(12, 32))
        poser.splay("shoulder", side, rng.uniform(3, 12))
    poser.look_about(-5)


def _sit(poser: _Poser, reaching: bool) -> None:
    rng = poser.rng
    pitch = rng.uniform(55, 92) if poser.plan == "primate" else rng.uniform(36, 50)
    poser.upright(pitch)
    poser.add(TRUNK, np.array([-1, 0.9, 0.7]) * rng.uniform(0, 16))
    for side in SIDES:
        poser.squat(side, pitch, rng.uniform(1.0, 1.25) if poser.plan == "primate" else 1.0)
        if poser.plan != "primate":
            poser.add(FORELEG, np.array([0.4, 0.3, 0.3]) * (pitch + rng.normal(-4, 5)), side)
        elif reaching and side == "left":
            poser.arm(side, (-80, 10), (0, 35), 45)
        else:
            poser.arm(side, (pitch - 50, pitch - 5), (0, 110), 20)


def _rear(poser: _Poser) -> None:
    rng = poser.rng
    pitch = rng.uniform(28, 58) if poser.plan == "hoofed" else rng.uniform(58, 85)
    poser.upright(pitch)
    for side in SIDES:
        poser.squat(side, pitch, rng.uniform(0.08, 0.35))
        if poser.plan == "hoofed":
            poser.add(FORELEG, (0, rng.uniform(-15, 15), rng.uniform(-75, -20), rng.uniform(45, 120), 40), side)
        else:
            poser.arm(side, (pitch - 40, pitch), (5, 70), 15)


def _leave_the_ground(poser: _Poser, hanging: bool) -> None:
    rng, pitch = poser.rng, poser.rng.uniform(70, 98)
    poser.upright(pitch)
    for side in SIDES:
        poser.squat(side, pitch, rng.uniform(0.05, 0.8) if hanging else rng.uniform(0.5, 1.2))
        if hanging and (side == "left" or rng.random() < 0.6):
            poser.arm(side, (-92, -72), (0, 25), 18)
        else:
            poser.arm(side, (-60, 50), (10, 70), 25)


def written_pose(plan: str, behaviour: str, rng: np.random.Generator) -> Pose:
    """One random moment of a behaviour in `BEHAVIOURS[plan]`."""
    poser = _Poser(plan, rng)
    if behaviour in GAITS:
        gait = GAITS["cantering" if behaviour == "galloping" and rng.random() < 0.5 else behaviour]
        poser.stride(_PRIMATE_WALK if (plan, behaviour) == ("primate", "walking") else gait, rng.uniform(0.7, 1.15))
        poser.look(rng.normal(10 if behaviour == "walking" else 0, 14), rng.normal(0, 15))
    elif behaviour == "grazing":
        poser.stride(GAITS["walking"], rng.uniform(0.2, 0.8))
        poser.add(TRUNK, (0, 2, 3))
        poser.look(rng.uniform(60, 105), rng.normal(0, 14))
        poser.add(("head",), (-18,))
    elif behaviour == "looking-back":
        poser.stand()
        poser.look(rng.normal(0, 14), rng.uniform(60, 125))
        poser.add(TRUNK[1:], (6, 8), axis=YAW)
    elif behaviour == "standing":
        poser.stand()
        poser.look_about()
    elif behaviour == "lying":
        _lie(poser)
    elif behaviour == "rearing":
        _rear(poser)
    elif behaviour in ("sitting", "reaching"):
        _sit(poser, behaviour == "reaching")
    else:
        _leave_the_ground(poser, behaviour == "hanging")

    fast = behaviour in ("trotting", "galloping")
    poser.add(TAIL, np.array([1, 0.1, -0.2]) * (rng.uniform(0, 75) if fast else rng.exponential(9) - 3))
    poser.add(TAIL, np.array([0.7, 1, 1]) * rng.normal(0, 9), axis=ROLL if plan == "hoofed" else YAW)
    poser.add(TRUNK[1:], np.ones(2) * rng.normal(0, 3 if plan == "hoofed" else 6), axis=YAW)
    for joint in ("scapula", "hip"):
        spread = rng.normal(0, 2.5)
        for side in SIDES:
            poser.splay(joint, side, spread)
    pose = Pose(poser.angles)
    return pose.mirrored() if rng.random() < 0.5 else pose


def written_poses(plan: str, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """(count, J, 3) angles for each behaviour of a body plan."""
    return {
        behaviour: np.array([written_pose(plan, behaviour, rng).angles for _ in range(count)])
        for behaviour in BEHAVIOURS[plan]
    }
