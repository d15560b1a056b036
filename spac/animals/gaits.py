"""Poses written from gait tables and anatomy: what the bundled priors learn from. Angles are degrees from rest."""

from collections.abc import Callable
from functools import partial

import numpy as np

from spac.animals import postures
from spac.animals.poser import Gait, Poser
from spac.core.arrays import Array
from spac.core.pose import ROLL, SIDES, TAIL, TRUNK, YAW, Pose

# How often each behaviour is seen.
BEHAVIOURS = {
    "hoofed": {
        "standing": 26, "walking": 25, "trotting": 11, "galloping": 8, "grazing": 13, "looking-back": 6,
        "rearing": 2, "lying": 5, "sitting": 1, "lounging": 2, "lying-flat": 1,
    },
    "pawed": {
        "standing": 13, "walking": 13, "trotting": 5, "galloping": 4, "grazing": 3, "looking-back": 3,
        "rearing": 2, "lying": 8, "sitting": 15, "lounging": 13, "lying-flat": 7, "curled": 5, "loafing": 3,
        "sprawling": 2, "on-the-back": 2, "grooming": 2,
    },
    "primate": {
        "standing": 6, "walking": 13, "trotting": 1, "galloping": 2, "grazing": 3, "looking-back": 2,
        "rearing": 3, "lying": 1, "sitting": 7, "climbing": 6, "hanging": 4, "reaching": 3, "lying-flat": 1,
        "on-the-back": 1, "grooming": 5, "huddling": 13, "perching": 13, "crouching": 16,
    },
}  # fmt: skip
BEHAVIOUR_NAMES = tuple(dict.fromkeys(name for names in BEHAVIOURS.values() for name in names))
ROLLED = frozenset({"lounging", "lying-flat", "curled", "on-the-back"})  # the priors hold only their right sides
_TAIL_WRAPPED = frozenset({"lying", "sitting", "loafing", "grooming", "huddling"})
_NEAR = (
    ("standing", "walking"), ("walking", "trotting"), ("standing", "grazing"), ("standing", "looking-back"),
    ("lying", "loafing"), ("lying", "sprawling"), ("lounging", "lying-flat"), ("lounging", "curled"),
    ("lying-flat", "curled"), ("lying-flat", "on-the-back"), ("sitting", "grooming"), ("sitting", "huddling"),
    ("perching", "reaching"), ("perching", "crouching"), ("crouching", "walking"), ("climbing", "hanging"),
)  # fmt: skip
_BLENDED_SHARE = 0.3

GAITS = {
    "walking": Gait((0, 0.5, 0.22, 0.72), 0.64, 20, 55),
    "trotting": Gait((0, 0.5, 0.52, 0.02), 0.45, 25, 85),
    "cantering": Gait((0, 0.21, 0.28, 0.48), 0.45, 30, 90),
    "galloping": Gait((0, 0.15, 0.3, 0.46), 0.27, 38, 105),
}
_PRIMATE_WALK = Gait((0, 0.5, 0.63, 0.13), 0.63, 28, 50)
_POSTURES: dict[str, Callable[[Poser], None]] = {
    "lying": postures.lie,
    "loafing": partial(postures.lie, loaf=True),
    "lounging": postures.lounge,
    "lying-flat": postures.lie_flat,
    "curled": postures.curl_up,
    "sprawling": postures.sprawl,
    "on-the-back": postures.lie_on_back,
    "sitting": postures.sit,
    "reaching": partial(postures.sit, reaching=True),
    "grooming": postures.groom,
    "huddling": postures.huddle,
    "perching": postures.huddle,
    "crouching": postures.crouch,
    "rearing": postures.rear,
    "climbing": postures.leave_the_ground,
    "hanging": partial(postures.leave_the_ground, hanging=True),
}


def draw_gait(plan: str, behaviour: str, rng: np.random.Generator) -> Gait:
    """Half of all gallops are canters."""
    gait = GAITS["cantering" if behaviour == "galloping" and rng.random() < 0.5 else behaviour]
    return _PRIMATE_WALK if (plan, behaviour) == ("primate", "walking") else gait


def _textbook_angles(plan: str, behaviour: str, rng: np.random.Generator) -> Array:
    poser = Poser(plan, rng)
    if behaviour in GAITS:
        poser.stride(draw_gait(plan, behaviour, rng), rng.uniform(0.7, 1.15))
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
    else:
        _POSTURES[behaviour](poser)

    if behaviour in ("perching", "crouching"):  # the tail hangs from the branch
        poser.add(TAIL, (-rng.uniform(20, 70), 0, 0))
    fast = behaviour in ("trotting", "galloping")
    poser.add(TAIL, np.array([1, 0.1, -0.2]) * (rng.uniform(0, 75) if fast else rng.exponential(9) - 3))
    poser.add(
        TAIL,
        np.array([0.7, 1, 1]) * rng.normal(0, 30 if behaviour in _TAIL_WRAPPED else 9),
        axis=ROLL if plan == "hoofed" else YAW,
    )
    poser.add(TRUNK[1:], np.ones(2) * rng.normal(0, 3 if plan == "hoofed" else 6), axis=YAW)
    for joint in ("scapula", "hip"):
        spread = rng.normal(0, 2.5)
        for side in SIDES:
            poser.splay(joint, side, spread)
    return poser.angles


def written_pose(plan: str, behaviour: str, rng: np.random.Generator) -> Pose:
    """One random moment of a behaviour in `BEHAVIOURS[plan]`, which may be part of the way to a near one."""
    angles = _textbook_angles(plan, behaviour, rng)
    near = [
        name for pair in _NEAR if behaviour in pair for name in pair if name in BEHAVIOURS[plan].keys() - {behaviour}
    ]
    if near and rng.random() < _BLENDED_SHARE:
        angles += rng.uniform(0, 0.5) * (_textbook_angles(plan, near[rng.integers(len(near))], rng) - angles)
    # A prior that saw both sides of a rolled pose would also draw the upright ones between them.
    return Pose(angles).mirrored() if behaviour not in ROLLED and rng.random() < 0.5 else Pose(angles)


def written_poses(plan: str, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """(count, J, 3) angles for each behaviour of a body plan."""
    return {
        behaviour: np.array([written_pose(plan, behaviour, rng).angles for _ in range(count)])
        for behaviour in BEHAVIOURS[plan]
    }
