"""Where a user's names mean other points than ours, the starter and the renders take on the user's meanings."""

import logging
from dataclasses import replace
from functools import reduce

from spac.core.dataset import Dataset
from spac.core.keypoints import Keypoints
from spac.core.skeleton import SKELETONS, Skeleton
from spac.evaluation.namesakes import in_words, misnamed
from spac.inference import predict_dataset
from spac.models.pose_model import PoseModel
from spac.training.splits import Split, sample_for_scoring

log = logging.getLogger(__name__)

_ANIMALS = 10


def in_users_names(starter: PoseModel, split: Split) -> tuple[PoseModel, Split]:
    """Both as they were, unless the first labelled photos show that some keypoint is not its namesake."""
    if not split.training or (labels := split.training[0]).synthetic:
        return starter, split
    records = sample_for_scoring((labels,), labels.skeleton, _ANIMALS)
    if not records or not labels.skeleton.shared_with(starter.skeleton)[0]:
        return starter, split
    predicted = predict_dataset(starter, Dataset(labels.skeleton, tuple(records)), flip_test=False)
    found = misnamed(*(Keypoints.concatenate([one.keypoints for one in side]) for side in (records, list(predicted))))
    if not found:
        return starter, split
    log.info("Names differ: %s. Training keeps your meanings.", in_words(found))
    training = tuple(_renamed_renders(part, labels.skeleton, found) for part in split.training)
    skeleton = reduce(Skeleton.union, (part.skeleton for part in training))
    starter = replace(starter, skeleton=_renamed(starter.skeleton, labels.skeleton, found))
    return starter, replace(split, skeleton=skeleton, training=training)


def _renamed(built_in: Skeleton, labels: Skeleton, found: dict[str, str]) -> Skeleton:
    """A point whose name now means another one gets a name that nothing meets."""
    partners = zip(*labels.shared_with(built_in), strict=True)
    displaced = [built_in.names[theirs] for ours, theirs in partners if labels.names[ours] in found]
    renames = {name: f"former {name}" for name in displaced} | {theirs: ours for ours, theirs in found.items()}
    return replace(built_in, names=tuple(renames.get(name, name) for name in built_in.names))


def _renamed_renders(part: Dataset, labels: Skeleton, found: dict[str, str]) -> Dataset:
    """They keep only the user's keypoints. Renders that were made for the user's skeleton are right already."""
    if not part.synthetic or part.skeleton.keys not in [skeleton.keys for skeleton in SKELETONS.values()]:
        return part
    skeleton = _renamed(part.skeleton, labels, found)
    records = (replace(one, keypoints=replace(one.keypoints, skeleton=skeleton).on(labels)) for one in part.records)
    return replace(part, skeleton=labels, records=tuple(records))
