"""`spac export`: a model as one ONNX file, from crops to keypoints."""

import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from spac.core.cropping import move_points
from spac.core.errors import SpacError
from spac.core.outputs import STAMP_BYTES, require_replaceable, stamped, write_whole
from spac.models import PoseModel, heatmaps, load_model
from spac.models.onnx_model import FORMAT_VERSION, METADATA_KEY, require_onnx

log = logging.getLogger(__name__)


_TOLERANCE = 0.1  # pixels of the crop
_DOC_STRING = bytes([0x32, STAMP_BYTES])  # protobuf's opening of the model's field 6, which then holds the stamp


def export(model: str | Path = "starter", *, out: str | Path, fast: bool = False, overwrite: bool = False) -> Path:
    """Write a model as one ONNX file, once ONNX Runtime has given the same keypoints as torch.

    The graph takes `crops` (B, H, W, 3), uint8 RGB. It gives `xy` (B, K, 2) in the crops' pixels, and `scores` (B, K).
    A model with a classifier adds `chances` (B, K + 1): of each keypoint being in view, and then of a primate.

    Args:
        model: "starter", a folder from `train`, another library's checkpoint, or a Hub id.
        out: The file to write, which ends in .onnx. Only an unchanged export from the same `model` is replaced.
        fast: Leave out the second, mirrored pass.
        overwrite: Replace `out` whatever it holds.

    Returns:
        The path of the file, which `load_model` and `predict` take as a model.
    """
    out = Path(out)
    if out.suffix.lower() != ".onnx":
        raise SpacError(f"End --out in .onnx, as in {out.stem or 'model'}.onnx.")
    job = f"export {Path(model).resolve() if Path(model).exists() else model}"
    if not overwrite:
        require_replaceable(out, job)
    require_onnx("onnx", "onnxruntime", "onnxscript")
    loaded = load_model(model, device="cpu")
    if not isinstance(loaded, PoseModel):
        raise SpacError(f"{model} is an ONNX file already.")
    if loaded.teacher:
        log.warning(
            "The export holds no teacher. On footage unlike what it learned from, low scores are the only sign."
        )
    graph = _CropsToKeypoints(loaded, mirror=loaded.mirrorable and not fast).eval()
    width, height = loaded.config.crop_size
    crops = torch.from_numpy(np.random.default_rng(0).integers(256, size=(3, height, width, 3), dtype=np.uint8))
    described = {
        "format_version": FORMAT_VERSION,
        "skeleton": asdict(loaded.skeleton),
        "crop_size": [width, height],
        "padding": loaded.config.padding,
        "mirrored_pass": graph.mirror,
    }
    content = stamped(_as_onnx(graph, crops[:2], json.dumps(described)) + _DOC_STRING, job)
    _check_agreement(graph, content, crops)
    if not overwrite:
        require_replaceable(out, job)  # another run may have written it meanwhile
    write_whole(out, content)
    return out


class _CropsToKeypoints(nn.Module):
    def __init__(self, model: PoseModel, mirror: bool) -> None:
        super().__init__()
        self.network, self.config, self.mirror = model.network, model.config, mirror
        self.mirror_order = model.skeleton.mirror_order
        to_pixels = heatmaps.cells_to_crop(model.config)
        self.to_pixels = nn.Buffer(torch.from_numpy(to_pixels[:2].T).float())
        # Mirrored about the middle cell, as in `PoseModel.predict`.
        middle = move_points(to_pixels, (np.array(model.config.heatmap_size) - 1) / 2)[0]
        columns = round(2 * middle) - 1 - torch.arange(model.config.crop_size[0])
        self.mirror_columns = nn.Buffer(columns.clamp(min=0))

    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        pixels = crops.float().permute(0, 3, 1, 2)
        if self.mirror:  # in one batch, so that the network is traced once
            pixels = torch.cat([pixels, pixels.index_select(3, self.mirror_columns)])
        (maps, whole, local), classifier = self.network.look(pixels, torch.float32), self.network.classifier
        chances = classifier(local, whole)[: crops.shape[0]] if classifier else None
        if self.mirror:
            maps, mirrored = maps.unflatten(0, (2, crops.shape[0])).unbind()
            doubtful = heatmaps.are_doubtful(heatmaps.decode(maps, self.config)[1], chances)[:, None, None, None]
            maps = torch.where(doubtful, heatmaps.with_mirror(maps, mirrored, self.mirror_order), maps)
        cells, scores = heatmaps.decode(maps, self.config)
        xy = cells @ self.to_pixels[:2] + self.to_pixels[2]
        return (xy, scores) if chances is None else (xy, scores, chances)


def _as_onnx(graph: _CropsToKeypoints, crops: Tensor, description: str) -> bytes:
    with torch.no_grad(), warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            graph,
            (crops,),
            input_names=["crops"],
            output_names=["xy", "scores", "chances"][: 2 + graph.config.classifier],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props[METADATA_KEY] = description
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return bytes(program.model_proto.SerializeToString())


def _check_agreement(graph: nn.Module, content: bytes, crops: Tensor) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    with torch.no_grad():
        gaps = np.linalg.norm(session.run(["xy"], {"crops": crops.numpy()})[0] - graph(crops)[0].numpy(), axis=-1)
    gap = float(np.quantile(gaps, 0.9))  # on noise, two peaks of one heatmap can tie
    if not gap <= _TOLERANCE:
        raise SpacError(f"The ONNX model's keypoints lie {gap:.2f} pixels from torch's, so it was not written.")
    log.info("On test crops, ONNX Runtime and torch differ by at most %.2g pixels.", gaps.max())
