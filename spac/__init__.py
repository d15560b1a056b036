"""SPAC: animal pose models for species that have almost no labelled photos.

Each verb of the command is a function here. They load on first use, so `import spac` is instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "generate": "spac.synthesis.generation",
    "stylize": "spac.synthesis.repainting",
    "prior": "spac.synthesis.prior_building",
    "rig": "spac.synthesis.rig_preview",
    "train": "spac.training",
    "starter": "spac.starter_recipe",
    "predict": "spac.inference",
    "export": "spac.inference",
    "evaluate": "spac.evaluation",
    "compare": "spac.comparison",
    "check": "spac.checking",
    "convert": "spac.conversion",
    "push": "spac.hub",
    "deploy": "spac.hub",
    "app": "spac.ui",
    "bench": "spac.benchmarking.jobs",
    "SpacError": "spac.core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spac' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
