"""What synthetic data adds to a user's labels. torch loads when `compare` is first used."""

from spac.core.lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__, {"compare": "experiments"})
