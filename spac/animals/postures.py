"""Poses that are no gait: resting, sitting, rearing and climbing. Angles are degrees from rest.

A body that is rolled over lies on its right side, with its legs to the left.
"""

import numpy as np

from spac.animals.poser import Poser
from spac.core.pose import FORELEG, HIND_LEG, NECK, ROLL, SIDES, TAIL, TRUNK, YAW

# How far each bone of a standing primate points ahead of straight down.
_THIGH, _SHIN, _FOOT, _UPPER_ARM, _FOREARM = 24, -31, 54, -12, 11


def lie(poser: Poser, loaf: bool = False) -> None:
    """On the breastbone, as a sphinx does, or as a loaf with the back rounded and the paws tucked in."""
    rng = poser.rng
    paws_ahead = poser.plan != "hoofed"
    poser.add(("pelvis", "spine", "chest"), np.array([1, -0.4, -0.4]) * rng.uniform(0, 32), axis=ROLL)
    for side in SIDES:
        tucked = not paws_ahead or (loaf and rng.random() < 0.7)
        shoulder = rng.uniform(0, 30)
        folded = (0, 15, -88, 158, 20) if tucked else (0, shoulder, -82 - shoulder, 0, 0)
        poser.add(FORELEG, np.add(folded, rng.normal(0, 5, 5)), side)
        poser.add(HIND_LEG, np.add((-48, 92, -128, 55 if paws_ahead else 15), rng.normal(0, 5, 4)), side)
        poser.splay("hip", side, rng.uniform(12, 32))
        poser.splay("shoulder", side, rng.uniform(3, 12))
    poser.add(TRUNK, np.array([-1, 1, 0.8]) * rng.uniform(5, 18) * loaf)
    poser.look_about(-5)


def sit(poser: Poser, reaching: bool = False) -> None:
    rng = poser.rng
    pitch = rng.uniform(55, 92) if poser.plan == "primate" else rng.uniform(34, 58)
    poser.upright(pitch)
    poser.add(TRUNK, np.array([-1, 0.9, 0.7]) * rng.uniform(0, 22))
    for side in SIDES:
        poser.squat(side, pitch, rng.uniform(1.0, 1.25) if poser.plan == "primate" else 1.0)
        if poser.plan != "primate":
            poser.add(FORELEG, np.array([0.4, 0.3, 0.3]) * (pitch + rng.normal(-4, 5)), side)
        elif reaching and side == "left":
            poser.arm(side, (-80, 10), (0, 35), 45)
        else:
            poser.arm(side, (pitch - 50, pitch - 5), (0, 110), 20)


def rear(poser: Poser) -> None:
    rng = poser.rng
    pitch = rng.uniform(28, 58) if poser.plan == "hoofed" else rng.uniform(58, 85)
    poser.upright(pitch)
    for side in SIDES:
        poser.squat(side, pitch, rng.uniform(0.08, 0.35))
        if poser.plan == "hoofed":
            poser.add(FORELEG, (0, rng.uniform(-15, 15), rng.uniform(-75, -20), rng.uniform(45, 120), 40), side)
        else:
            poser.arm(side, (pitch - 40, pitch), (5, 70), 15)


def leave_the_ground(poser: Poser, hanging: bool = False) -> None:
    rng, pitch = poser.rng, poser.rng.uniform(70, 98)
    poser.upright(pitch)
    for side in SIDES:
        poser.squat(side, pitch, rng.uniform(0.05, 0.8) if hanging else rng.uniform(0.5, 1.2))
        if hanging and (side == "left" or rng.random() < 0.6):
            poser.arm(side, (-92, -72), (0, 25), 18)
        else:
            poser.arm(side, (-60, 50), (10, 70), 25)


def _slack_hind_legs(poser: Poser, least_fold: float, sag: float) -> None:
    """Legs that bear no weight. The upper one sinks by up to `sag` toward the lower."""
    rng = poser.rng
    fold = rng.uniform(least_fold, 0.9)
    for side in SIDES:
        own = np.clip(fold + rng.normal(0, 0.18), 0, 1)
        poser.add(HIND_LEG, np.array([-55, 70, -85, 0]) * own + rng.normal((-8, 0, 0, 20), (16, 8, 12, 12)), side)
    poser.splay("hip", "left", -sag * rng.uniform(0.3, 1))


def _slack_forelegs(poser: Poser, least_fold: float, sag: float) -> None:
    rng = poser.rng
    for side in SIDES:
        elbow = -100 * rng.uniform(least_fold, 1)
        poser.add(FORELEG, (rng.normal(0, 8), rng.normal(0, 22), elbow, 110 * rng.random() ** 2, 15), side)
    poser.splay("shoulder", "left", -sag * rng.uniform(0.3, 1))


def lounge(poser: Poser) -> None:
    """The hips lie on their side, while the chest is propped on the elbows."""
    rng = poser.rng
    roll, untwist = rng.uniform(50, 88), rng.uniform(0.25, 0.42)
    poser.add((*TRUNK, "neck"), roll * np.array([1, -untwist, -untwist, 2 * untwist - 1]), axis=ROLL)
    bend = rng.uniform(-5, 32)
    poser.curl(("spine",), (bend,), roll * (1 - untwist))
    poser.curl(("chest",), (bend,), roll * (1 - 2 * untwist))
    poser.add(("spine",), (rng.uniform(6, 20),), axis=YAW)  # lifts the chest, since the pelvis is rolled
    _slack_hind_legs(poser, 0.25, 18)
    for side in SIDES:
        carpus = rng.uniform(60, 150) if poser.plan == "hoofed" or rng.random() < 0.2 else rng.uniform(-5, 25)
        shoulder = rng.uniform(-15, 35)
        poser.add(FORELEG, (0, shoulder, rng.normal(-72, 7) - shoulder, carpus, 15), side)
        poser.splay("elbow", side, rng.normal(0, 14), YAW)
    poser.look(rng.uniform(-20, 45), rng.normal(25, 35))


def lie_flat(poser: Poser) -> None:
    """On the side, with the head down or just lifted."""
    rng = poser.rng
    poser.add(("pelvis",), (rng.uniform(76, 98),), axis=ROLL)
    poser.add(TRUNK[1:], np.ones(2) * rng.uniform(-8, 24))
    _slack_hind_legs(poser, 0, 20)
    _slack_forelegs(poser, 0, 22)
    lift = rng.random() ** 2
    poser.add(NECK, rng.normal((18, 5, 0), (16, 8, 16)))
    poser.add(NECK, np.array([25, 15, 0]) * lift, axis=YAW)
    poser.add(NECK, np.array([-15, -20, -30]) * lift, axis=ROLL)


def curl_up(poser: Poser) -> None:
    rng = poser.rng
    roll, tightness = rng.uniform(45, 88), rng.uniform(0.55, 1.1)
    poser.add(("pelvis",), (roll,), axis=ROLL)
    poser.curl((*TRUNK[1:], *NECK), np.array([48, 46, 48, 28, 12]) * tightness + rng.normal(0, 5, 5), roll)
    poser.add(NECK, (18 * np.cos(np.radians(roll)), 0, 0))
    poser.add(NECK[1:], np.ones(2) * rng.uniform(-28, 8), axis=ROLL)
    poser.curl(TAIL, np.array([-55, -50, -40]) * rng.uniform(0.4, 1.1), roll)
    _slack_hind_legs(poser, 0.55, 18)
    _slack_forelegs(poser, 0.55, 18)


def sprawl(poser: Poser) -> None:
    """On the belly, with the legs spread and the chin low."""
    rng, stretched = poser.rng, poser.rng.random()
    for side in SIDES:
        poser.add(FORELEG, np.add((-8, -12, -66, 0, 20), rng.normal(0, 7, 5)), side)
        poser.splay("shoulder", side, rng.uniform(-5, 35), YAW)
        poser.add(HIND_LEG, np.array([-50, 90, -120, 50]) + stretched**2 * np.array([135, -115, 155, 0]), side)
        poser.splay("hip", side, rng.uniform(25, 55))
    poser.look(rng.uniform(10, 55), rng.normal(0, 25))


def lie_on_back(poser: Poser) -> None:
    rng = poser.rng
    poser.add(TRUNK, (rng.uniform(125, 180), *rng.normal(-8, 10, 2)), axis=ROLL)
    poser.add(TRUNK[1:], np.ones(2) * rng.normal(0, 14), axis=YAW)
    _slack_hind_legs(poser, 0.2, 0)
    _slack_forelegs(poser, 0.4, 0)
    for side in SIDES:
        poser.splay("hip", side, rng.uniform(8, 45))
        poser.add(("carpus",), (35,), side)
    poser.add(NECK, rng.normal((40, 10, 0), 14))
    poser.add(NECK, np.ones(3) * rng.uniform(-28, 0), axis=ROLL)


def groom(poser: Poser) -> None:
    """A primate picks at what it holds. Others sit and lick a paw or a flank."""
    rng = poser.rng
    if poser.plan == "primate":
        huddle(poser, least_bend=60)
        poser.look(rng.uniform(10, 35), 0)
        poser.add(("head",), (rng.uniform(10, 35),))
        return
    sit(poser)
    paw = rng.random()
    poser.add(FORELEG, np.array([-10, -25, -85, 80, 25]) * paw, "left")
    poser.look(rng.uniform(15, 50), (1 - paw) * rng.uniform(50, 120))
    poser.add(("head",), (rng.uniform(20, 50),))


def _aim_leg(poser: Poser, side: str, pitch: float, thigh: float, shin: float) -> None:
    """Point a primate's bones at these angles ahead of straight down, under a pelvis that is raised by `pitch`."""
    hip = _THIGH + pitch - thigh
    knee = _SHIN + pitch - hip - shin
    poser.add(HIND_LEG, (hip, knee, _FOOT + pitch - hip - knee - poser.rng.uniform(45, 85), 15), side)
    spread = poser.rng.uniform(2, 32)
    poser.splay("hip", side, spread * np.cos(np.radians(thigh - pitch)))
    poser.splay("hip", side, spread * np.sin(np.radians(thigh - pitch)), YAW)


def _aim_arm(poser: Poser, side: str, pitch: float, upper_arm: float, forearm: float) -> None:
    """The same for an arm, under a chest that is raised by `pitch`."""
    rng, shoulder = poser.rng, _UPPER_ARM + pitch - upper_arm
    poser.add(FORELEG[1:], (shoulder, _FOREARM + pitch - shoulder - forearm, rng.uniform(10, 75), 15), side)
    poser.splay("shoulder", side, -rng.uniform(3, 22) * np.sin(np.radians(pitch)), YAW)
    poser.splay("shoulder", side, rng.uniform(-4, 14))
    poser.splay("elbow", side, -rng.uniform(0, 0.4) * (forearm - upper_arm), YAW)


def huddle(poser: Poser, least_bend: float = 0) -> None:
    """A primate sits on its rump with a round back and its knees drawn up. The elbows bend by `least_bend` or more."""
    rng = poser.rng
    pitch, bend, thighs = rng.uniform(25, 72), rng.uniform(15, 52), rng.uniform(105, 158)
    poser.hunch(pitch, bend)
    for side in SIDES:
        thigh = thighs + rng.normal(0, 9)
        _aim_leg(poser, side, pitch + bend, thigh, max(thigh - 150, rng.uniform(-35, 50)))
        upper_arm = rng.uniform(-18, 42)
        _aim_arm(poser, side, pitch, upper_arm, upper_arm + least_bend + (125 - least_bend) * rng.random() ** 1.5)


def crouch(poser: Poser) -> None:
    """A primate on all fours, with its limbs folded under a round back."""
    rng = poser.rng
    pitch, bend, depth = rng.uniform(-22, 25), rng.uniform(18, 58), rng.uniform(0.3, 1)
    poser.hunch(pitch, bend)
    poser.look(0, rng.normal(0, 20))
    for side in SIDES:
        _aim_leg(poser, side, pitch + bend, 40 + 72 * depth + rng.normal(0, 10), -32 - 18 * depth + rng.normal(0, 9))
        _aim_arm(poser, side, pitch, rng.normal(0.6 * pitch - 30 * depth, 16), rng.normal(15 + 50 * depth, 20))
