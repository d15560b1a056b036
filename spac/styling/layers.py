"""The layers of a render that painting needs."""

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.sample import Sample


def layer(sample: Sample, name: str) -> Array:
    """The sample's "mask", "depth" or "background"."""
    if (found := getattr(sample, name)) is None:
        raise SpacError(f"This style needs each picture's {name}, which only renders from `spac generate` have.")
    return found
