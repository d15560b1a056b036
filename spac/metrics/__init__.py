"""Accuracy measures, as pure functions of arrays."""

from spac.metrics.distances import PointScores, challenge_ap, challenge_mpjpe, challenge_pck, pck, pixel_errors

__all__ = ["PointScores", "challenge_ap", "challenge_mpjpe", "challenge_pck", "pck", "pixel_errors"]
