"""A prior on disk: a folder with prior.json and prior.safetensors."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from spac.core.errors import SpacError
from spac.priors.sampling import Prior

FORMAT_VERSION = 1
BUNDLED = Path(__file__).with_name("bundled")
CONFIG, WEIGHTS = "prior.json", "prior.safetensors"


def save_prior(prior: Prior, folder: Path) -> None:
    arrays = {"means": prior.means, "flexion_ranges": prior.flexion_ranges, "seen_ranges": prior.seen_ranges}
    for depth, (weight, bias) in enumerate(prior.layers):
        arrays |= {f"weight.{depth}": weight, f"bias.{depth}": bias}
    config = {
        "format_version": FORMAT_VERSION,
        "plan": prior.plan,
        "joints": prior.joints,
        "behaviours": prior.behaviours,
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}, folder / WEIGHTS)
    (folder / CONFIG).write_text(json.dumps(config, indent=1) + "\n", encoding="utf-8")


def load_prior(folder: str | Path) -> Prior:
    folder = Path(folder)
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        if config["format_version"] > FORMAT_VERSION:
            raise SpacError(f"The prior in {folder} was saved by a newer SPAC. Upgrade SPAC to open it.")
        arrays = load_file(folder / WEIGHTS)
        depth = sum(name.startswith("weight.") for name in arrays)
        layers = tuple((arrays[f"weight.{index}"], arrays[f"bias.{index}"]) for index in range(depth))
        ranges = arrays["flexion_ranges"], arrays["seen_ranges"]
        return Prior(config["plan"], tuple(config["joints"]), config["behaviours"], arrays["means"], layers, *ranges)
    except (OSError, KeyError, TypeError, json.JSONDecodeError, SafetensorError) as error:
        raise SpacError(f"{folder} does not hold a prior made by `spac prior`: {error}") from error


@cache
def bundled_prior(name: str) -> Prior:
    """The whole-body prior of a body plan, or the paper's legs-only one, named "legs"."""
    return load_prior(BUNDLED / name)
