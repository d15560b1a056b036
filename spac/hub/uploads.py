"""`spac push`: publish a dataset or a model. Files are chosen by name, so nothing else leaves the machine."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import spac.models
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.folders import RUN_FILE
from spac.core.skeleton import OPENMONKEY
from spac.core.sources import Sources, listed
from spac.formats import read_dataset, write_dataset, write_predictions
from spac.formats.cards import Terms
from spac.formats.parquet.card import dataset_card
from spac.formats.parquet.dataset import StoredDataset, open_folder
from spac.formats.parquet.manifest import CARD, MANIFEST, PREVIEW, species_and_split
from spac.formats.privacy import without_local_paths
from spac.hub.model_card import model_card
from spac.hub.repository import Files, Repository
from spac.labelling.project import is_project
from spac.models.config import CONFIG_FILE, FORMAT_VERSION, WEIGHTS_FILE, model_source
from spac.synthesis.preview import preview_jpeg, preview_records

log = logging.getLogger(__name__)

_CHALLENGE = "openmonkey"
DATASET_FILES = ("data/*.parquet", f"{_CHALLENGE}/*.json")
MODEL_FILES = (PREVIEW,)


def push(
    source: str | Path,
    repo_id: str,
    *,
    public: bool = False,
    license: str | None = None,
    credit: str | None = None,
    evaluate: Sources = (),
    preview: str | Path | None = None,
    replace: bool = False,
    device: str | None = None,
) -> str:
    """Upload a dataset or a model to the Hugging Face Hub, with a generated card.

    Args:
        source: A dataset in any format that SPAC reads, a folder from `train`, or "starter".
        repo_id: "owner/name", or a name alone for your own account.
        public: Let everyone see it. It must agree with an existing repository, whose visibility is never changed.
        license: A Hub licence id, such as "cc-by-4.0".
        credit: Who took and labelled the photos, for the card.
        evaluate: Labels on which to score a model, for its card.
        preview: A Hub-format dataset. The card shows a model's predictions on 16 of its pictures.
        replace: Upload even though the repository holds other files, or a README that someone wrote or edited.
        device: Where the model runs for `evaluate` and `preview`: "cpu", "cuda" or "mps"; by default the best one.

    Returns:
        The repository's address.
    """
    terms = Terms(license, credit)
    labels = listed(evaluate)
    if model := find_model(source):
        repository = Repository.find(repo_id, "model", public=public, replace=replace)
        return repository.upload(model_files(model, repository.id, terms, labels, preview, device), owned=MODEL_FILES)
    if not Path(source).exists():
        raise SpacError(f"There is no dataset or model at {source}.")
    if labels or preview:
        raise SpacError(f"--evaluate and --preview are for models, and {source} is not one.")
    repository = Repository.find(repo_id, "dataset", public=public, replace=replace)
    with TemporaryDirectory(prefix="spac-push-") as scratch:
        return repository.upload(dataset_files(Path(source), repository.id, terms, Path(scratch)), owned=DATASET_FILES)


def dataset_files(source: Path, repo_id: str, terms: Terms, scratch: Path) -> Files:
    """Labels of any other format are first converted in `scratch`, which strips their photos' metadata."""
    if not (source / MANIFEST).is_file():
        for note in write_dataset(_labels(source), "hub", scratch / "converted"):
            log.warning(note)
        source = scratch / "converted"
    stored = open_folder(source)
    if stored.manifest.shows_photos:
        log.warning("These renders show parts of your photos as backgrounds. The card says so, and keeps your terms.")
    stored.manifest.write(scratch)  # as it was read, with nothing private that an earlier release left in it
    challenge = _challenge_files(stored, scratch) if stored.manifest.skeleton.keys == OPENMONKEY.keys else {}
    return {
        MANIFEST: scratch / MANIFEST,
        **{name: source / name for name in stored.contents.shards},
        **challenge,
        PREVIEW: preview_jpeg(preview_records(stored)),
        CARD: dataset_card(stored.manifest, repo_id, terms, preview=True, challenge=list(challenge)).encode(),
    }


def _labels(source: Path) -> Dataset:
    """Of a labelling project, only what a person has accepted."""
    dataset = read_dataset(source)
    if not (is_project(source) and dataset.predicted_animals):
        return dataset
    if not (accepted := dataset.without_predictions()).records:
        raise SpacError(f"{source} holds only proposals. Accept some with `spac label` first.")
    log.warning("Pictures left out, as their proposals are not accepted: %d.", len(dataset) - len(accepted))
    return accepted


def _challenge_files(stored: StoredDataset, scratch: Path) -> dict[str, Path]:
    """Each split's labels as OpenMonkeyChallenge JSON."""
    files = {}
    for split in sorted({species_and_split(name)[1] for name in stored.contents.shards}):
        name = f"{_CHALLENGE}/{split}.json"
        files[name] = scratch / f"{split}.json"
        write_predictions(stored.records(split), stored.manifest.skeleton, "openmonkey", files[name])
    return files


def find_model(source: str | Path) -> Path | None:
    """The folder of the model that `source` names, or None if it is something else."""
    folder = Path(model_source(source))
    if (folder / WEIGHTS_FILE).is_file():
        return folder
    if (folder / RUN_FILE).is_file():
        raise SpacError(f"The training in {source} is unfinished. Run its command again, and then push it.")
    return None


def model_files(
    folder: Path,
    repo_id: str,
    terms: Terms,
    labels: Sequence[str | Path],
    preview: str | Path | None,
    device: str | None,
) -> Files:
    saved = _read_config(folder)
    for config in filter(None, (saved, saved.get("teacher"))):
        config["training"] = without_local_paths(config["training"])
    pictures = {PREVIEW: _predicted_preview(folder, preview, device)} if preview else {}
    results = [_measure(folder, source, device) for source in labels]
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


def _measure(folder: Path, labels: str | Path, device: str | None) -> tuple[str, Any]:
    from spac.evaluation import evaluate

    return without_local_paths(str(labels)), evaluate(labels, model=folder, device=device)


def _predicted_preview(folder: Path, dataset: str | Path, device: str | None) -> bytes:
    from spac.inference import predict_dataset

    stored = open_folder(dataset)
    pictures = Dataset(stored.manifest.skeleton, tuple(preview_records(stored)))
    return preview_jpeg(list(predict_dataset(spac.models.load_model(folder, device), pictures)))
