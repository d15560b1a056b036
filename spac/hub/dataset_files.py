"""What is uploaded for a dataset. Files are chosen by name, so nothing else in its folder leaves the machine."""

import logging
from pathlib import Path

from spac.core.skeleton import OPENMONKEY
from spac.formats import read_dataset, write_dataset, write_predictions
from spac.formats.cards import Terms, dataset_card
from spac.formats.parquet import StoredDataset, open_folder
from spac.formats.parquet_folder import CARD, MANIFEST, PREVIEW, species_and_split
from spac.hub.repository import Files
from spac.synthesis.preview import preview_jpeg, preview_records

log = logging.getLogger(__name__)

_CHALLENGE = "openmonkey"
DATASET_FILES = ("data/*.parquet", f"{_CHALLENGE}/*.json")


def dataset_files(source: Path, repo_id: str, terms: Terms, scratch: Path) -> Files:
    """Labels of any other format are first converted in `scratch`, which strips their photos' metadata."""
    if not (source / MANIFEST).is_file():
        for note in write_dataset(read_dataset(source), "hub", scratch / "converted"):
            log.warning(note)
        source = scratch / "converted"
    stored = open_folder(source)
    challenge = _challenge_files(stored, scratch) if stored.manifest.skeleton.keys == OPENMONKEY.keys else {}
    return {
        **{name: source / name for name in (MANIFEST, *stored.contents.shards)},
        **challenge,
        PREVIEW: preview_jpeg(preview_records(stored)),
        CARD: dataset_card(stored.manifest, repo_id, terms, preview=True, challenge=list(challenge)).encode(),
    }


def _challenge_files(stored: StoredDataset, scratch: Path) -> dict[str, Path]:
    """Each split's labels as OpenMonkeyChallenge JSON."""
    files = {}
    for split in sorted({species_and_split(name)[1] for name in stored.contents.shards}):
        name = f"{_CHALLENGE}/{split}.json"
        files[name] = scratch / f"{split}.json"
        write_predictions(stored.records(split), stored.manifest.skeleton, "openmonkey", files[name])
    return files
