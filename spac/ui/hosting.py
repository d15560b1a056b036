"""What differs on a Hugging Face Space."""

import os
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_GPU_SECONDS = 45


def default_host() -> str:
    return "0.0.0.0" if os.environ.get("SYSTEM") == "spaces" else "127.0.0.1"


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def with_gpu(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """On ZeroGPU, the function runs in a forked process that has a GPU. Wrap it before torch touches CUDA."""
    if not on_zero_gpu():
        return function
    import spaces

    return spaces.GPU(function, duration=_GPU_SECONDS)
