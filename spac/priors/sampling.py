"""Drawing poses from a trained prior."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.pose import FLEXION, JOINT_INDEX, Pose

LATENT_SIZE = 16
SAMPLING_DEVIATION = 2**0.5  # N(0, 2I): wider than training, to reach rare poses; the filter drops the wild ones
_DRAWS_AT_ONCE, _MOST_ROUNDS = 32, 1000


@dataclass(frozen=True, eq=False)
class Prior:
    """A decoder from a latent code and one of B behaviours to the angles of M joints. Other joints stay at rest."""

    plan: str
    joints: tuple[str, ...]
    behaviours: dict[str, float]  # how often each is drawn
    means: Array  # (B, M, 3): the decoder gives a pose's difference from these
    layers: tuple[tuple[Array, Array], ...]  # weight (out, in) and bias, with ReLU between
    flexion_ranges: Array  # (B, M, 2): the pose filter, set by the pre-test
    seen_ranges: Array  # (M, 3, 2): each angle's range in the training poses

    def choose_behaviour(self, rng: np.random.Generator, never: Collection[str] = ()) -> str:
        names = [name for name in self.behaviours if name not in never] or list(self.behaviours)
        odds = np.array([self.behaviours[name] for name in names], float)
        return names[rng.choice(len(names), p=odds / odds.sum())]

    def decode(self, codes: Array, behaviour: str) -> Array:
        """(N, M, 3) degrees from (N, LATENT_SIZE) codes."""
        label = np.eye(len(self.behaviours))[self._index(behaviour)]
        values = np.hstack([codes, np.tile(label, (len(codes), 1))])
        for depth, (weight, bias) in enumerate(self.layers):
            values = (np.maximum(values, 0) if depth else values) @ weight.T + bias
        return self.means[self._index(behaviour)] + values.reshape(len(codes), -1, 3)

    def propose(self, rng: np.random.Generator, behaviour: str, count: int) -> tuple[Array, Array]:
        """Unfiltered draws, and which of them have every joint's flexion in range."""
        angles = self.decode(rng.normal(0, SAMPLING_DEVIATION, (count, LATENT_SIZE)), behaviour)
        low, high = self.flexion_ranges[self._index(behaviour)].T
        return angles, ((angles[..., FLEXION] >= low) & (angles[..., FLEXION] <= high)).all(axis=1)

    def sample(self, rng: np.random.Generator, behaviour: str | None = None) -> Pose:
        behaviour = behaviour or self.choose_behaviour(rng)
        for _ in range(_MOST_ROUNDS):
            angles, passed = self.propose(rng, behaviour, _DRAWS_AT_ONCE)
            if passed.any():
                return self._pose(angles[passed.argmax()])
        raise SpacError(f"The prior's filter rejects every {behaviour} pose. Rebuild it with `spac prior`.")

    def sample_uniform(self, rng: np.random.Generator) -> Pose:
        """The baseline: every angle on its own, anywhere in its range. The trunk is not tipped over."""
        pose = self._pose(rng.uniform(self.seen_ranges[..., 0], self.seen_ranges[..., 1]))
        pose.angles[JOINT_INDEX["pelvis"]] = 0
        return pose

    def rejection_rate(self, draws: int = 10_000) -> float:
        """The share of draws that the filter drops, over the behaviours as they are weighted."""
        rng = np.random.default_rng(0)
        rates = [1 - self.propose(rng, behaviour, draws)[1].mean() for behaviour in self.behaviours]
        return float(np.average(rates, weights=list(self.behaviours.values())))

    def _index(self, behaviour: str) -> int:
        if behaviour not in self.behaviours:
            raise SpacError(f"This {self.plan} prior has no {behaviour!r}. It has: {', '.join(self.behaviours)}.")
        return list(self.behaviours).index(behaviour)

    def _pose(self, angles: Array) -> Pose:
        pose = Pose.rest()
        pose.angles[[JOINT_INDEX[name] for name in self.joints]] = angles
        return pose
