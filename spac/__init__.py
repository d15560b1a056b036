"""SPAC: animal pose models for species that have almost no labelled photos.

Each verb of the command is a function here, beside the main types. They load on first use, so `import spac` is instant.
"""

from spac.core.lazy import lazy_attributes

__version__ = "0.2.1"

_HOMES = {
    "generate": "synthesis.generation",
    "stylize": "synthesis.generation",
    "prior": "synthesis.prior_building",
    "rig": "synthesis.rig_preview",
    "pick": "labelling.picker",
    "label": "ui.editor.launch",
    "train": "training.run",
    "distill": "distilling.run",
    "starter": "starter_recipe",
    "predict": "inference.prediction",
    "export": "inference.onnx_export",
    "evaluate": "evaluation",
    "compare": "comparison.experiments",
    "check": "checking",
    "convert": "conversion",
    "push": "hub",
    "deploy": "hub",
    "app": "ui",
    "bench": "benchmarks.jobs",
    "Dataset": "core.dataset",
    "Keypoints": "core.keypoints",
    "Skeleton": "core.skeleton",
    "SpacError": "core.errors",
    "read_dataset": "formats",
    "load_model": "models",
    "Predictor": "inference.predictor",
}
__all__ = list(_HOMES)
__getattr__ = lazy_attributes(__name__, _HOMES)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
