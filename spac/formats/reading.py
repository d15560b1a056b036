"""Recognise a label file, project folder or Hub id, and read it."""

import logging
from pathlib import Path

from spac.core.dataset import Dataset
from spac.formats import coco
from spac.formats.files import parsing, read_json

log = logging.getLogger(__name__)


def read_dataset(source: str | Path, *, skeleton: str | Path | None = None) -> Dataset:
    path = Path(source)
    if path.suffix == ".json":
        with parsing(path):
            dataset = coco.read(read_json(path), path)
    else:
        from spac.formats.parquet import read_parquet

        dataset = read_parquet(source)
    for note in dataset.notes:
        log.warning(note)
    return dataset
