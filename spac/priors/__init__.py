"""Pose priors: a small VAE's decoder and its pose filter. Sampling needs only NumPy."""

from spac.priors.sampling import Prior
from spac.priors.storage import bundled_prior, load_prior, save_prior

__all__ = ["Prior", "bundled_prior", "load_prior", "save_prior"]
