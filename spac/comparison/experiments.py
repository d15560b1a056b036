"""`spac compare`: SPAC-Net's experiments, on a user's own labels."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spac.checking import find_problems
from spac.comparison.results import PLOT_FILE, Comparison, Row, describe_animals, plot_embedding
from spac.comparison.synthetic import SyntheticSet, given_sets, paper_sets
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.seeds import stream
from spac.core.skeleton import Skeleton
from spac.core.sources import Sources, listed
from spac.core.splits import TRAIN, split_role
from spac.evaluation.groups import Inspections, accepted_labels, copies_of, held_out_split, hold_out, related_to
from spac.evaluation.scoring import break_down_records, can_be_scaled, only_labelling, shared_skeleton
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
    device: str | None = None,
) -> Comparison:
    """Train on real photos, on each synthetic set and on both, and score every model on the same real photos.

    Every model starts from the pretrained backbone, not the starter, and takes the same steps. The same call carries on
    a stopped comparison.

    Args:
        labels: Real labelled photos: a label file, a dataset folder or a Hub id.
        out: A new or empty folder, or that of the same comparison. It gets the datasets, models and tables.
        test: Labels to score on. By default the labels' own test or validation split, or else about a fifth of the
            photos, in whole videos and folders.
        photos: Learn from only this many of the real photos.
        skeleton: A file with keypoint names or renames for the labels.
        species: Built-in species to render. By default those that the labels name.
        animal: Your own 3D animals to render, as for `generate`.
        count: Pictures in each synthetic set.
        styles: The styles to compare with plain renders. By default all, but diffusion only on a GPU.
        diffusion_model: A folder or Hub id for the ControlNet styles.
        synthetic: Ready-made datasets to compare, in place of rendering.
        backbone: The network, as in `train`.
        weights: Its pretrained weights, as in `train`.
        decoder: Its decoder, as in `train`.
        steps: Training steps for every model.
        seed: Decides the renders, the test photos and the training.
        workers: Rendering processes.
        device: Where networks run: "cpu", "cuda" or "mps". By default the best one here.

    Returns:
        A row for each model, with PCK@0.05 in percent and its gain over the real photos alone.

    Raises:
        SpacError: The labels or a setting cannot be used, or `out` holds something else.
    """
    for name, value, least in (("steps", steps, 1), ("count", count, 1), ("photos", photos, 1), ("seed", seed, 0)):
        if value is not None and value < least:
            raise SpacError(f"--{name} must be {least} or more, not {value}.")
    if synthetic and (species or animal or styles or diffusion_model):
        raise SpacError("--synthetic takes the place of rendering, so it cannot go with a species, animal or style.")
    out = Path(out)
    test_labels = None if test is None else _photos_in(test, skeleton)
    real, tested, related = divide_photos(_photos_in(labels, skeleton), test_labels, photos, seed)
    result = Comparison(out, len(real), len(tested), related)
    if synthetic:
        sets = given_sets(listed(synthetic))
    else:
        scene = {"species": species, "animal": animal, "count": count, "seed": seed, "workers": workers}
        sets = paper_sets(out / "data", real, scene, styles, diffusion_model, device)
    if not out.exists() or not any(out.iterdir()):
        result.save()

    datasets, reasons = _make(sets)
    shared = shared_skeleton(tested.skeleton, real.skeleton)
    for dataset in datasets.values():
        shared = shared_skeleton(shared, dataset.skeleton)
    training = {"backbone": backbone, "weights": weights, "decoder": decoder, "steps": steps, "seed": seed}
    trials = _Trials(out / "models", tested, shared, training | {"device": device})
    for name, set_name, with_real in _planned_rows(sets):
        if set_name in reasons:
            result.rows.append(Row(name, not_run=reasons[set_name]))
        else:
            data = [real] * with_real + ([datasets[set_name]] if set_name else [])
            result.rows.append(trials.run(name, data))
        result.save()
    result.plot = _plot(trials.folder(REAL_ONLY), tested, datasets, out / PLOT_FILE, device)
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
        animals = Keypoints.concatenate([record.keypoints for record in test.records])
        self._truth = only_labelling(animals, can_be_scaled(animals))
        if unscaled := int((animals.labelled != self._truth.labelled).any(axis=1).sum()):
            log.warning("%d test animals have too few points to tell their size, and are not scored.", unscaled)
        self._baseline: PointScores | None = None
        if not self._truth.on(shared).labelled.any():
            raise SpacError(f"The test photos label none of the shared keypoints: {', '.join(shared.names)}.")

    def folder(self, name: str) -> Path:
        return self._models / name.replace(" + ", "-and-").replace(" ", "-")

    def run(self, name: str, data: list[Dataset]) -> Row:
        report = train(data, out=self.folder(name), init="none", **self._training)
        model, records = load_model(self.folder(name), self._training["device"]), self._test.records
        found = Keypoints.concatenate([record.keypoints for record in predict_dataset(model, self._test)])
        hits = pck(found, self._truth.on(self._shared))
        row = Row(name, break_down_records(hits, records), steps=report.steps)
        log.info("%s: PCK@0.05 is %.1f.", name, 100 * hits.mean)
        if not self._truth.skeleton.names_outside(model.skeleton):
            row = replace(row, pck_all=break_down_records(pck(found, self._truth), records).mean)
        if self._baseline is None:
            self._baseline = hits
            return row
        gains = PointScores(self._shared, hits.values - self._baseline.values)
        return replace(row, gain=break_down_records(gains, records).mean)


def _plot(model_folder: Path, real: Dataset, synthetic: dict[str, Dataset], path: Path, device: str | None) -> Path:
    model = load_model(model_folder, device)  # it has seen none of these pictures
    assert isinstance(model, PoseModel)
    features = {name: describe_animals(model, dataset) for name, dataset in synthetic.items()}
    plot_embedding(describe_animals(model, real), features, path)
    return path


def _photos_in(source: str | Path, skeleton: str | Path | None) -> Dataset:
    """The accepted labels on sound photos."""
    photos, *renders = accepted_labels(read_dataset(source, skeleton=skeleton)).by_origin()
    if renders:
        log.warning("The %d renders in %s are left out.", len(renders[0]), source)
    problems = find_problems(photos)
    for error in problems.errors:
        log.warning("Left out: %s", error)
    return problems.usable()


def divide_photos(labels: Dataset, test: Dataset | None, most: int | None, seed: int) -> tuple[Dataset, Dataset, int]:
    """Training and test photos with none in both, and how many test photos share a video or burst with training ones.

    Without `test`, the labels' own test or validation split is taken, or else about a fifth, in whole groups.
    `most` caps the training photos.
    """
    inspections = Inspections()
    records = [record for record in labels.records if record.keypoints.labelled.any()]
    given = test is not None
    if test is not None:
        test = test.split(name) if (name := held_out_split(test)) else test
    elif own_split := held_out_split(labels):
        test = labels.split(own_split)
    else:
        labelled = replace(labels, records=tuple(records))
        held = hold_out([labelled], round(_TEST_SHARE * len(records)), seed, inspections)
        test = replace(labels, records=tuple(record for record in records if record in held))
    tested = set(test.records)
    training = [record for record in records if record not in tested]
    if copies := copies_of(test.records, training, inspections):
        fault = f"{len(copies)} test photos are also among the training labels, such as {min(r.name for r in copies)}."
        if given:
            raise SpacError(f"{fault} Keep each photo on one side.")
        log.warning("%s They are not learned from.", fault)
        training = [record for record in training if record not in copies]
    if most is not None:
        pool = [record for record in training if split_role(record.split) == TRAIN]
        training = [pool[index] for index in sorted(stream(seed, 0, "comparison").permutation(len(pool))[:most])]
    if not training or not test.records:
        raise SpacError("There are too few labelled photos to both train and test on. Label more, or give --test.")
    log.info("Learning from %d real photos, and testing on %d others.", len(training), len(test))
    return replace(labels, records=tuple(training)), test, len(related_to(training, test.records, inspections))
