"""Scoring a model during its training, and choosing among its checkpoints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.inference import predict_dataset
from spac.metrics import pck
from spac.metrics.distances import known_mean
from spac.models.pose_model import PoseModel


@dataclass(frozen=True)
class Validation:
    """PCK@0.05 in percent, with no flip test. A keypoint that the model lacks, or that nobody labelled, is absent."""

    step: int
    keypoints: dict[str, float]
    pictures: list[float | None]

    @property
    def pck(self) -> float:
        return self.over(list(self.keypoints))

    @property
    def error(self) -> float:
        """The standard error of `pck`, had every point been drawn on its own. The true one is larger."""
        return (self.pck * (100 - self.pck) / (len(self.pictures) * len(self.keypoints))) ** 0.5

    def over(self, names: Sequence[str]) -> float:
        """The mean of those of some keypoints that were scored."""
        return float(known_mean(np.array([self.keypoints.get(name, np.nan) for name in names]), axis=0))

    def is_worse_than(self, other: "Validation") -> bool:
        """Whether it is behind by two standard errors: of the pictures' differences or, for a few, of the points."""
        return other.clearly_beats(self, errors=2) or other.pck - self.pck > 2 * math.hypot(self.error, other.error)

    def clearly_beats(self, other: "Validation", errors: float = 1) -> bool:
        """Whether the lead is over so many standard errors. Less than one is no reason to prefer less training."""
        leads = np.array(self.pictures, float) - np.array(other.pictures, float)
        return len(leads) > 1 and bool(leads.mean() > errors * leads.std(ddof=1) / len(leads) ** 0.5)


def predict(model: PoseModel, records: Sequence[Record]) -> list[Keypoints]:
    """The model's keypoints in each record's boxes."""
    dataset = Dataset(model.skeleton, tuple(records))
    return [record.keypoints for record in predict_dataset(model, dataset, flip_test=False)]


def measure(found: Sequence[Keypoints], records: Sequence[Record], step: int) -> Validation | None:
    """Score predictions on the keypoints that they share with the labels, if there are any."""
    if not records:
        return None
    truth = Keypoints.concatenate([record.keypoints for record in records])
    shared = [i for i in truth.skeleton.shared_with(found[0].skeleton)[0] if truth.labelled[:, i].any()]
    if not shared:
        return None
    skeleton = Skeleton.from_names(truth.skeleton.names[index] for index in shared)
    hits = pck(Keypoints.concatenate(found), truth.on(skeleton))
    by_picture = np.split(hits.values, np.cumsum([len(record.keypoints) for record in records])[:-1])
    return Validation(
        step,
        dict(zip(skeleton.names, (100 * hits.per_keypoint).tolist(), strict=True)),
        [None if np.isnan(values).all() else 100 * float(np.nanmean(values)) for values in by_picture],
    )
