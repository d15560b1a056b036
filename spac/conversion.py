"""`spac convert`: the same labels and pictures in another tool's format."""

import logging
from pathlib import Path

from spac.formats import read_dataset, write_dataset
from spac.formats.writers import require_writable

log = logging.getLogger(__name__)


def convert(source: str | Path, *, to: str, out: str | Path, skeleton: str | Path | None = None) -> Path:
    """Write `source` to the new or empty folder `out`, and log what the format cannot hold.

    `to` is "hub", "coco", "openmonkey", "yolo" or "deeplabcut".
    """
    require_writable(to, out)
    for note in write_dataset(read_dataset(source, skeleton=skeleton), to, out):
        log.warning(note)
    return Path(out)
