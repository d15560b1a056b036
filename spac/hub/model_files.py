"""What is uploaded for a model: its weights, its config and a card. Logs and checkpoints stay behind."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import spac.models
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.formats.cards import Terms
from spac.formats.parquet import open_folder
from spac.formats.parquet_folder import CARD, PREVIEW
from spac.formats.parquet_privacy import without_local_paths
from spac.hub.model_card import model_card
from spac.hub.repository import Files
from spac.models.config import CONFIG_FILE, FORMAT_VERSION, WEIGHTS_FILE
from spac.synthesis.preview import preview_jpeg, preview_records

MODEL_FILES = (PREVIEW,)
_RUN_FILE = "run.json"


def find_model(source: str | Path) -> Path | None:
    """The folder of the model that `source` names, or None if it is something else."""
    folder = Path(spac.models.__file__).with_name("starter") if source == "starter" else Path(source)
    if (folder / WEIGHTS_FILE).is_file():
        return folder
    if (folder / _RUN_FILE).is_file():
        raise SpacError(f"The training in {source} is unfinished. Run its command again, and then push it.")
    return None


def model_files(
    folder: Path, repo_id: str, terms: Terms, labels: Sequence[str | Path], preview: str | Path | None
) -> Files:
    saved = _read_config(folder)
    saved["training"] = without_local_paths(saved["training"])
    pictures = {PREVIEW: _predicted_preview(folder, preview)} if preview else {}
    results = [_measure(folder, source) for source in labels]
    return {
        WEIGHTS_FILE: folder / WEIGHTS_FILE,
        CONFIG_FILE: json.dumps(saved, indent=1).encode(),
        CARD: model_card(saved, repo_id, terms, results, preview=bool(preview)).encode(),
        **pictures,
    }


def _read_config(folder: Path) -> dict[str, Any]:
    try:
        saved = json.loads((folder / CONFIG_FILE).read_bytes())
        ours = saved["model_type"] == "spac" and {"model", "skeleton", "training"} <= set(saved)
        readable = ours and saved["format_version"] <= FORMAT_VERSION
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        readable = False
    if not readable:
        raise SpacError(f"{folder} has no {CONFIG_FILE} that this SPAC can read. Push a folder from `spac train`.")
    return saved


def _measure(folder: Path, labels: str | Path) -> tuple[str, Any]:
    from spac.evaluation import evaluate

    return without_local_paths(str(labels)), evaluate(labels, model=folder)


def _predicted_preview(folder: Path, dataset: str | Path) -> bytes:
    from spac.inference import predict_dataset

    stored = open_folder(dataset)
    pictures = Dataset(stored.manifest.skeleton, tuple(preview_records(stored)))
    return preview_jpeg(list(predict_dataset(spac.models.load_model(folder), pictures)))
