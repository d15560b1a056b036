"""`spac push`: publish a dataset or a model."""

from pathlib import Path
from tempfile import TemporaryDirectory

from spac.core.errors import SpacError
from spac.core.sources import Sources, listed
from spac.formats.cards import Terms
from spac.hub.dataset_files import DATASET_FILES, dataset_files
from spac.hub.model_files import MODEL_FILES, find_model, model_files
from spac.hub.repository import Repository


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
) -> str:
    """Upload a dataset or a model, told from `source`, with a generated card. Gives the repository's address.

    `license` is a Hub licence id, and `credit` names who took and labelled the photos. A model's card reports its
    scores on each of the `evaluate` labels, and shows its predictions on pictures of the `preview` dataset.
    """
    terms = Terms(license, credit)
    labels = listed(evaluate)
    if model := find_model(source):
        repository = Repository.find(repo_id, "model", public=public, replace=replace)
        return repository.upload(model_files(model, repository.id, terms, labels, preview), owned=MODEL_FILES)
    if not Path(source).exists():
        raise SpacError(f"There is no dataset or model at {source}.")
    if labels or preview:
        raise SpacError(f"--evaluate and --preview are for models, and {source} is not one.")
    repository = Repository.find(repo_id, "dataset", public=public, replace=replace)
    with TemporaryDirectory(prefix="spac-push-") as scratch:
        return repository.upload(dataset_files(Path(source), repository.id, terms, Path(scratch)), owned=DATASET_FILES)
