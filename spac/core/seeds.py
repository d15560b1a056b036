"""Random streams that depend on what is being drawn, never on who draws it or when."""

import zlib

import numpy as np


def stream(seed: int, index: int, stage: str) -> np.random.Generator:
    """The generator for one stage (such as "pose") of one sample."""
    return np.random.default_rng([seed, index, zlib.crc32(stage.encode())])
