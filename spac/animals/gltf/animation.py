"""Playing a glTF animation."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from spac.animals.gltf.model import Model
from spac.animals.gltf.nodes import STILL, compose
from spac.core.arrays import Array


def sample_animation(model: Model, animation: dict[str, Any], frames: int) -> Array:
    """(frames, B, 4, 4): the model's bones at even steps through the clip, in the model's units."""
    document = model.document
    tracks = {
        (channel["target"]["node"], channel["target"]["path"]): animation["samplers"][channel["sampler"]]
        for channel in animation["channels"]
        if channel["target"]["path"] in STILL and "node" in channel["target"]
    }
    keys = {target: document.array(sampler["input"])[:, 0].astype(float) for target, sampler in tracks.items()}
    bounds = [time for times in keys.values() for time in (times[0], times[-1])] or [0]
    times = np.linspace(min(bounds), max(bounds), frames, endpoint=False)
    local = model.nodes.local[:, None].repeat(frames, axis=1)
    for node in {node for node, _ in tracks}:
        parts = {
            part: np.tile(document.json["nodes"][node].get(part, still), (frames, 1)) for part, still in STILL.items()
        }
        for part in parts:
            if sampler := tracks.get((node, part)):
                values = document.array(sampler["output"]).astype(float)
                parts[part] = _interpolate(keys[node, part], values, sampler.get("interpolation"), times)
        local[node] = compose(**parts)
    return model.from_file @ model.nodes.chained(local)[model.bones].swapaxes(0, 1)


def _interpolate(keys: Array, values: Array, method: str | None, times: Array) -> Array:
    keys, rows = np.unique(keys, return_index=True)
    times = times.clip(keys[0], keys[-1])
    if method == "CUBICSPLINE":
        arriving, values, leaving = values.reshape(-1, 3, values.shape[1])[rows].swapaxes(0, 1)
    else:
        values = values[rows]
    before = np.searchsorted(keys, times, "right") - 1
    if method == "STEP" or len(keys) == 1:
        return values[before]
    if method == "CUBICSPLINE":
        before = before.clip(max=len(keys) - 2)
        step = np.diff(keys)[before, None]
        t = (times - keys[before])[:, None] / step
        eased = values[before] + t * t * (3 - 2 * t) * (values[before + 1] - values[before])
        return eased + step * t * (1 - t) * ((1 - t) * leaving[before] - t * arriving[before + 1])
    if values.shape[1] == 4:
        return Slerp(keys, Rotation.from_quat(values))(times).as_quat()
    return np.column_stack([np.interp(times, keys, column) for column in values.T])
