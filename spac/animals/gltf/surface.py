"""Points spread over a body at rest, from which its keypoints are found."""

from dataclasses import dataclass

import numpy as np

from spac.core.arrays import Array
from spac.core.pose import JOINT_INDEX


@dataclass(frozen=True, eq=False)
class Surface:
    points: Array  # (S, 3)
    weights: Array  # (S, J)

    def of(self, *joints: str) -> "Surface":
        """The skin that these joints mostly carry, or failing that the skin that they carry most."""
        shares = self.weights[:, [JOINT_INDEX[joint] for joint in joints]].sum(axis=1)
        return self.where(shares >= min(0.5, np.sort(shares)[-min(12, len(shares))]))

    def where(self, chosen: Array) -> "Surface":
        return Surface(self.points[chosen], self.weights[chosen])

    def section(self, point: Array, normal: Array, thickness: float) -> "Surface":
        """A slice through a point, thickened if need be until it holds some skin."""
        gaps = np.abs((self.points - point) @ normal)
        return self.where(gaps <= max(thickness / 2, np.sort(gaps)[:16][-1]))

    @property
    def middle(self) -> Array:
        return np.percentile(self.points, (3, 97), axis=0).mean(axis=0)

    @property
    def radius(self) -> float:
        return float(np.percentile(np.linalg.norm(self.points - self.middle, axis=1), 90))
