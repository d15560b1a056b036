"""An animal going round a course at a steady gait, with each foot held on its footprint.

Places and directions on the ground are complex numbers, x + iz, in metres.
"""

from dataclasses import dataclass

import numpy as np

from spac.animals.poser import Gait, Poser
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.pose import FLEXION, FORELEG, HIND_LEG, JOINT_INDEX, NECK, ROLL, SIDES, TAIL, TRUNK, YAW, Pose
from spac.core.skinning import joint_transforms, skin

FEET = tuple(f"{side}_{end}_paw" for end in ("back", "front") for side in SIDES)  # in the order of a gait's touchdowns
_LEGS = [[JOINT_INDEX[f"{side}_{joint}"] for joint in leg] for leg in (HIND_LEG, FORELEG) for side in SIDES]
# Strides a second, in units of sqrt(g / hip height): animals of all sizes move alike at these.
STRIDE_RATES = {"walking": 0.32, "trotting": 0.5, "galloping": 0.68}
_STIFF = [JOINT_INDEX[f"{side}_carpus"] for side in SIDES]  # it stays straight under load
_DEGREES_A_HIP_HEIGHT = 450  # a carpus bent by 45 degrees lifts its paw by a tenth of the hip's height
_WIDEST_SWEEP = 28  # degrees: wider steps would need a deep crouch
_SOLVER_STEPS, _DIPS = 20, 12
_EXACT, _MOST_SLIP = 1e-4, 1e-3  # in hip heights


@dataclass(frozen=True)
class Course:
    """An oval: two straights, joined by half circles."""

    centre: complex
    along: complex  # the direction of the first straight
    straight: float  # the length of each
    radius: float
    turns_left: bool

    @property
    def lap(self) -> float:
        return 2 * self.straight + 2 * np.pi * self.radius

    def at(self, travelled: float) -> tuple[complex, complex]:
        """The place and the direction, some metres after the middle of the first straight."""
        half_laps, rest = divmod(travelled + self.straight / 2, self.lap / 2)
        direction = np.exp(-1j * max(rest - self.straight, 0) / self.radius)
        own = np.array([min(rest, self.straight) - self.straight / 2 + 1j * self.radius * direction, direction])
        place, direction = (own if self.turns_left else own.conj()) * self.along * (-1) ** int(half_laps)
        return self.centre + place, direction


class Locomotion:
    """One animal's gait: written poses, whose legs are then bent to reach the footprints."""

    def __init__(self, animal: Animal, gait: Gait, rate: float, rng: np.random.Generator) -> None:
        """`rate` is one of `STRIDE_RATES`."""
        self.animal, self.gait, self._phase = animal, gait, rng.random()
        self._vigour = rng.uniform(0.7, 0.9) * min(_WIDEST_SWEEP / gait.sweep, 1)
        paws = [animal.anchors.names.index(foot) for foot in FEET]
        self._paws, self._weights = animal.anchors.points[paws], animal.anchors.weights[paws]
        self._hip_height = float(animal.joints[JOINT_INDEX["left_hip"], 1])
        self.frequency = rate * rng.uniform(0.9, 1.1) * float(np.sqrt(9.81 / self._hip_height))
        carriage = Poser(animal.plan, rng)
        carriage.look(rng.uniform(0, 20) * animal.neck_mobility, 0)
        carriage.add(TAIL, np.array([1, 0.1, -0.2]) * rng.uniform(5, 15 if gait.duty > 0.5 else 60))
        self._carriage = carriage.angles

        step = 2 * self._hip_height * np.sin(np.radians(gait.sweep * self._vigour))  # of the body over a planted foot
        self.speed = float(step * self.frequency / gait.duty)
        self._lift = self._hip_height * self._vigour * gait.lift / _DEGREES_A_HIP_HEIGHT
        self._crouch = max(self._shortfall(foot, end, step) for foot in range(4) for end in (0, 1))

    def footfalls(self, seconds: float) -> list[tuple[str, Array]]:
        """A foot with its touchdown, liftoff and next touchdown, for each cycle that overlaps the first `seconds`."""
        return [
            (foot, (cycle - start + np.array([0, self.gait.duty, 1])) / self.frequency)
            for foot, start in zip(FEET, self._cycles(0), strict=True)
            for cycle in range(int(np.floor(start)), int(np.ceil(start + seconds * self.frequency)))
        ]

    def posed(self, course: Course, start: float, time: float) -> tuple[Pose, Array]:
        """The pose, and its joints' (J, 4, 4) transforms into the world, `time` seconds after `start` metres."""

        def at(cycles_later: float) -> tuple[complex, complex]:
            return course.at(start + self.speed * (time + cycles_later / self.frequency))

        (place, direction), duty, targets = at(0), self.gait.duty, []
        for foot, into in enumerate(self._cycles(time) % 1):
            # A footprint lies where the paw's standing position passes at mid-stance.
            last, following = (
                np.dot(at(duty / 2 - into + later), (1, complex(*self._paws[foot, ::2]))) for later in (0, 1)
            )
            swing = max(into - duty, 0) / (1 - duty)
            eased = swing + min(duty / 0.6, 1) ** 2 * swing * (1 - swing) * (2 * swing - 1)  # a slow foot lands softly
            own = (last + (following - last) * eased - place) / direction
            targets.append((own.real, self._paws[foot, 1] + self._lift * np.sin(np.pi * swing**0.8), own.imag))
        angles, crouch = self._written(self._phase + time * self.frequency), self._crouch
        for _ in range(_DIPS):  # a bend can take a footprint out of reach, and then the body dips
            misses = self._reach(angles, np.add(targets, (0, crouch, 0)))
            if (slip := misses[self._cycles(time) % 1 <= duty].max(initial=0)) < _MOST_SLIP:
                break
            crouch += 1.5 * slip * self._hip_height
        else:
            raise SpacError(f"The legs of a {self.animal.species} cannot keep their footing at this gait. Try walking.")
        x, z = direction.real, direction.imag
        world = np.array([[x, 0, -z, place.real], [0, 1, 0, -crouch], [z, 0, x, place.imag], [0, 0, 0, 1]])
        return Pose(angles), world @ joint_transforms(self.animal.joints, Pose(angles))

    def _cycles(self, time: float) -> Array:
        """How many cycles each foot has made. It lands at whole numbers."""
        return self._phase + time * self.frequency - np.array(self.gait.touchdowns)

    def _written(self, phase: float) -> Array:
        poser = Poser(self.animal.plan, np.random.default_rng(0))
        poser.stride_at(self.gait, self._vigour, phase, self.gait.lift * self._vigour, np.zeros(4))
        poser.angles[: len(TRUNK)] *= 0.4  # photos catch a gallop's extremes, which planted legs could not follow
        poser.add(NECK[:1], (2.5 * np.sin(4 * np.pi * phase),))
        poser.add(TAIL, np.full(3, 4 * np.sin(2 * np.pi * phase)), axis=ROLL if poser.plan == "hoofed" else YAW)
        return poser.angles + self._carriage

    def _shortfall(self, foot: int, end: int, step: float) -> float:
        """How far the body must sink for a leg, half straightened, to reach the ground at one end of its stance."""
        pose, leg = Pose(self._written(self.gait.touchdowns[foot] + end * self.gait.duty)), _LEGS[foot]
        chain = np.vstack([self.animal.joints[leg[:-1]], self._paws[foot]])[:, :2]
        length = (np.linalg.norm(np.diff(chain, axis=0), axis=1).sum() + np.linalg.norm(chain[-1] - chain[0])) / 2
        top = joint_transforms(self.animal.joints, pose)[leg[0]] @ (*self.animal.joints[leg[0]], 1)
        ahead, above = top[:2] - chain[-1] - ((0.5 - end) * step, 0)
        return float(above - np.sqrt(max((0.99 * length) ** 2 - ahead**2, 0)))

    def _reach(self, angles: Array, targets: Array) -> Array:
        """Change `angles` as little as puts the paws at (4, 3) `targets`, and give each paw's miss in hip heights.

        This is damped least squares. Feet keep their slope.
        """
        for _ in range(_SOLVER_STEPS):
            transforms = joint_transforms(self.animal.joints, Pose(angles))
            paws = skin(self._paws, self._weights, transforms)
            errors = (targets - paws) / self._hip_height
            if abs(errors).max() < _EXACT:
                break
            joints = np.einsum("jab,jb->ja", transforms[:, :3, :3], self.animal.joints) + transforms[:, :3, 3]
            for leg, weights, paw, error in zip(_LEGS, self._weights, paws, errors, strict=True):
                *above, foot = leg[: max(weights[leg].argmax(), 2) + 1]
                give = np.array([0.3 if joint in _STIFF else 1 for joint in above] + [1])
                flexed = np.cross((0, 0, -1), joints[foot] - joints[above])
                effects = (
                    np.vstack([flexed, np.cross((1, 0, 0), paw - joints[leg[0]])]) * give[:, None] / self._hip_height
                )
                damping = 1e-3 + error @ error
                *turns, roll = np.degrees(
                    give * (effects @ np.linalg.solve(effects.T @ effects + damping * np.eye(3), error))
                )
                angles[[*above, foot], FLEXION] += (*turns, -sum(turns))
                angles[leg[0], ROLL] += roll
        return np.linalg.norm(errors, axis=1)
