"""What synthetic data adds to a user's labels. torch loads when `compare` is first used."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "compare":
        raise AttributeError(f"module 'spac.comparison' has no attribute {name!r}")
    from spac.comparison.experiments import compare

    return compare
