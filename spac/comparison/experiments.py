"""`spac compare`: SPAC-Net's experiments, on a user's own labels."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spac.comparison.results import PLOT_FILE, Comparison, Row, describe_animals, plot_embedding
from spac.comparison.synthetic import SyntheticSet, given_sets, paper_sets
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.seeds import stream
from spac.core.skeleton import Skeleton
from spac.core.sources import Sources, listed
from spac.evaluation import held_out_split
from spac.evaluation.scoring import break_down_records, shared_skeleton
from spac.formats import read_dataset
from spac.inference import predict_dataset
from spac.metrics import PointScores, pck
from spac.models import PoseModel, load_model
from spac.training import train

log = logging.getLogger(__name__)


REAL_ONLY = "real only"


_TEST_SHARE = 0.2  # SPAC-Net's 4:1


def compare(
    labels: str | Path,
    *,
    out: str | Path,
    test: str | Path | None = None,
    photos: int | None = None,
    skeleton: str | Path | None = None,
    species: Sources = (),
    animal: Sources = (),
    count: int = 3000,
    styles: Sequence[str] | None = None,
    diffusion_model: str | Path | None = None,
    synthetic: Sources = (),
    backbone: str | None = None,
    weights: str | Path | None = None,
    decoder: str | None = None,
    steps: int = 700,
    seed: int = 0,
    workers: int | None = None,
) -> Comparison:
    """Train on real photos, on each synthetic set and on both, and score every model on the same real photos.

    Every model starts from the pretrained backbone, not the starter, and takes the same `steps`. `synthetic` names
    ready-made datasets to use in place of rendering. The same call carries on a stopped comparison.
    """
    for name, value, least in (("steps", steps, 1), ("count", count, 1), ("photos", photos, 1), ("seed", seed, 0)):
        if value is not None and value < least:
            raise SpacError(f"--{name} must be {least} or more, not {value}.")
    if synthetic and (species or animal or styles or diffusion_model):
        raise SpacError("--synthetic takes the place of rendering, so it cannot go with a species, animal or style.")
    out = Path(out)
    test_labels = None if test is None else read_dataset(test, skeleton=skeleton)
    real, tested = divide_photos(read_dataset(labels, skeleton=skeleton), test_labels, photos, seed)
    result = Comparison(out, len(real), len(tested))
    if synthetic:
        sets = given_sets(listed(synthetic))
    else:
        scene = {"species": species, "animal": animal, "count": count, "seed": seed, "workers": workers}
        sets = paper_sets(out / "data", real, scene, styles, diffusion_model)
    if not out.exists() or not any(out.iterdir()):
        result.save()

    datasets, reasons = _make(sets)
    shared = shared_skeleton(tested.skeleton, real.skeleton)
    for dataset in datasets.values():
        shared = shared_skeleton(shared, dataset.skeleton)
    training = {"backbone": backbone, "weights": weights, "decoder": decoder, "steps": steps, "seed": seed}
    trials = _Trials(out / "models", tested, shared, training)
    for name, set_name, with_real in _planned_rows(sets):
        if set_name in reasons:
            result.rows.append(Row(name, not_run=reasons[set_name]))
        else:
            data = [real] * with_real + ([datasets[set_name]] if set_name else [])
            result.rows.append(trials.run(name, data))
        result.save()
    result.plot = _plot(trials.folder(REAL_ONLY), tested, datasets, out / PLOT_FILE)
    result.save()
    return result


def _planned_rows(sets: Sequence[SyntheticSet]) -> list[tuple[str, str, bool]]:
    """Each row's name, its synthetic set and whether it has the real photos."""
    rows = [(REAL_ONLY, "", True)]
    for each in sets:
        rows.append((f"{each.name} only", each.name, False))
        if each.mixed:
            rows.append((f"real + {each.name}", each.name, True))
    return rows


def _make(sets: Sequence[SyntheticSet]) -> tuple[dict[str, Dataset], dict[str, str]]:
    """The datasets by name, and why each optional one that is missing could not be made."""
    datasets, reasons = {}, {}
    for each in sets:
        try:
            datasets[each.name] = replace(read_dataset(each.make()), synthetic=True)
        except SpacError as error:
            if not each.optional:
                raise
            log.warning("The %s rows are not run. %s", each.name, error)
            reasons[each.name] = str(error)
    return datasets, reasons


class _Trials:
    """Trains and scores one row after another. The first is the baseline of the rest."""

    def __init__(self, models: Path, test: Dataset, shared: Skeleton, training: dict[str, Any]) -> None:
        self._models, self._test, self._shared, self._training = models, test, shared, training
        self._truth = Keypoints.concatenate([record.keypoints for record in test.records])
        self._baseline: PointScores | None = None
        if not self._truth.on(shared).labelled.any():
            raise SpacError(f"The test photos label none of the shared keypoints: {', '.join(shared.names)}.")

    def folder(self, name: str) -> Path:
        return self._models / name.replace(" + ", "-and-").replace(" ", "-")

    def run(self, name: str, data: list[Dataset]) -> Row:
        report = train(data, out=self.folder(name), init="none", **self._training)
        model, records = load_model(self.folder(name)), self._test.records
        found = Keypoints.concatenate([record.keypoints for record in predict_dataset(model, self._test)])
        hits = pck(found, self._truth.on(self._shared))
        row = Row(name, break_down_records(hits, records), steps=report.steps)
        log.info("%s: PCK@0.05 is %.1f.", name, 100 * hits.mean)
        if set(self._truth.skeleton.keys) <= set(model.skeleton.keys):
            row = replace(row, pck_all=break_down_records(pck(found, self._truth), records).mean)
        if self._baseline is None:
            self._baseline = hits
            return row
        gains = PointScores(self._shared, hits.values - self._baseline.values)
        return replace(row, gain=break_down_records(gains, records).mean)


def _plot(model_folder: Path, real: Dataset, synthetic: dict[str, Dataset], path: Path) -> Path:
    model = load_model(model_folder)  # it has seen none of these pictures
    assert isinstance(model, PoseModel)
    features = {name: describe_animals(model, dataset) for name, dataset in synthetic.items()}
    plot_embedding(describe_animals(model, real), features, path)
    return path


def divide_photos(labels: Dataset, test: Dataset | None, most: int | None, seed: int) -> tuple[Dataset, Dataset]:
    """Training and test photos, with none in both. `most` caps the training photos.

    Without `test`, the labels' own test or validation split is taken, or else a random fifth.
    """
    own_split = held_out_split(labels)
    records = [record for record in labels.records if record.keypoints.labelled.any()]
    if test is not None:
        test = test.split(name) if (name := held_out_split(test)) else test
        if both := _places(records) & _places(test.records):
            raise SpacError(f"{len(both)} test photos are also among the training labels, such as {min(both)}.")
    elif own_split:
        test = labels.split(own_split)
    else:
        places = _shuffled(records, seed)
        held = set(places[: round(_TEST_SHARE * len(places))])
        test = replace(labels, records=tuple(record for record in records if _place(record) in held))
    tested = _places(test.records)
    training = [record for record in records if _place(record) not in tested]
    if most is not None:
        kept = set(_shuffled([record for record in training if record.split in (None, "train")], seed)[:most])
        training = [record for record in training if _place(record) in kept]
    if not training or not test.records:
        raise SpacError("There are too few labelled photos to both train and test on. Label more, or give --test.")
    log.info("Learning from %d real photos, and testing on %d others.", len(training), len(test))
    return replace(labels, records=tuple(training)), test


def _place(record: Record) -> str:
    return str(record.image.resolve() if isinstance(record.image, Path) else record.image)


def _places(records: Iterable[Record]) -> set[str]:
    return set(map(_place, records))


def _shuffled(records: list[Record], seed: int) -> list[str]:
    places = list(dict.fromkeys(map(_place, records)))
    return [places[index] for index in stream(seed, 0, "comparison").permutation(len(places))]
