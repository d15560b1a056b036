"""`spac convert`: the same labels and pictures in another tool's format."""

import logging
from dataclasses import replace
from pathlib import Path

from spac.core.folders import mark_as_copy
from spac.formats import read_dataset, write_dataset
from spac.formats.writers import require_writable

log = logging.getLogger(__name__)


def convert(
    source: str | Path,
    *,
    to: str,
    out: str | Path,
    skeleton: str | Path | None = None,
    accept_predictions: bool = False,
) -> Path:
    """Write labels and pictures in another format, and log what that cannot hold. The pictures lose their metadata.

    Args:
        source: a label file, a project folder or a Hub id.
        to: "hub", "coco", "openmonkey", "yolo", "deeplabcut", "cvat" or "sleap".
        out: a new or empty folder. It may lie inside the project, whose readers then pass over it.
        skeleton: keypoint names, mirror pairs or renames for the labels, as `read_dataset` takes them.
        accept_predictions: write predicted animals as labels, without their scores. Otherwise they stay predictions.

    Returns:
        The folder `out`.
    """
    require_writable(to, out)
    dataset = read_dataset(source, skeleton=skeleton)
    if accept_predictions:
        log.info("Predicted animals accepted as labels: %d.", dataset.predicted_animals)
        records = (replace(record, keypoints=replace(record.keypoints, scores=None)) for record in dataset.records)
        dataset = replace(dataset, records=tuple(records))
    for note in write_dataset(dataset, to, out):
        log.warning(note)
    if Path(source).expanduser().exists():
        mark_as_copy(Path(out), Path(source).expanduser())
    return Path(out)
