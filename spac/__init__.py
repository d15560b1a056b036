"""SPAC: animal pose models for species that have almost no labelled photos.

Each verb of the command is a function here. They load on first use, so `import spac` is instant.
"""

from spac.core.lazy import lazy_attributes

__version__ = "0.1.0"

_HOMES = {
    "generate": "synthesis.generation",
    "stylize": "synthesis.repainting",
    "prior": "synthesis.prior_building",
    "rig": "synthesis.rig_preview",
    "train": "training",
    "starter": "starter_recipe",
    "predict": "inference",
    "export": "inference",
    "evaluate": "evaluation",
    "compare": "comparison",
    "check": "checking",
    "convert": "conversion",
    "push": "hub",
    "deploy": "hub",
    "app": "ui",
    "bench": "benchmarking.jobs",
    "SpacError": "core.errors",
}
__all__ = list(_HOMES)
__getattr__ = lazy_attributes(__name__, _HOMES)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
