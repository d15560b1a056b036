"""`spac.pick`: the few pictures that are most worth labelling, in a project, with proposed keypoints."""

import logging
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count as count_from
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from spac.core.arrays import Array
from spac.core.cropping import box_to_crop, cut_crop
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.outputs import require_free
from spac.core.skeleton import AP10K, Skeleton
from spac.core.sources import Sources, listed, require_existing
from spac.formats import read_dataset, read_skeleton
from spac.inference.detector import DETECTOR, Detector, whole_frames
from spac.inference.media import MediaFile, find_media
from spac.inference.predictor import BoxFinder
from spac.labelling.candidates import Candidate, candidates
from spac.labelling.imports import holds_labels, import_labels
from spac.labelling.project import LABELS_FILE, Box, Instance, PictureSource, Project, opened
from spac.labelling.proposals import MOST_LEARNED, Proposer, proposer_for, require_network, update_proposals, view
from spac.models import KeypointModel, load_model

log = logging.getLogger(__name__)


COUNT, MOST_COUNT = 10, 1000

_SHORTLIST = 4  # pictures with animals that are compared, for each one picked
_LOOKS = 10  # the most pictures shown to the detector, for each place on the shortlist
_PORTRAIT, _SAME_PORTRAIT = (24, 24), 0.97  # animals whose small pictures correlate so well have not moved


@dataclass(frozen=True)
class PickReport:
    """What a project holds after picking."""

    out: Path
    added: tuple[str, ...]  # the new pictures' paths in `out`
    accepted: int  # pictures with labels
    waiting: int  # pictures with proposals

    def to_text(self) -> str:
        return (
            f"Added {len(self.added)} pictures to {self.out / LABELS_FILE}. "
            f"It has {self.accepted} accepted, and {self.waiting} with proposals, which are not labels yet.\n"
            f"Correct and accept them with: spac label --out {shlex.quote(str(self.out))}"
        )


def pick(
    media: Sources,
    *,
    out: str | Path,
    count: int = COUNT,
    model: str | Path | KeypointModel = "starter",
    skeleton: str | Path | None = None,
    species: str | None = None,
    detector: str | Path | BoxFinder = DETECTOR,
    whole_frame: bool = False,
    seed: int = 0,
    device: str | None = None,
) -> PickReport:
    """Add the most useful pictures to a labelling project, with proposed keypoints. No label is ever changed.

    Args:
        media: Photos, videos and folders of them. Or one set of labels in any format, which is copied in whole.
        out: A new or empty folder, or a project from an earlier call.
        count: How many pictures to add. Fewer are added if the rest are near-copies or show no animal.
        model: What proposes the keypoints: anything that `load_model` takes or gives, but for an ONNX export.
        skeleton: The keypoints of a new project: "ap10k", "openmonkey" or a file. For labels, names or renames.
        species: What to call the animals.
        detector: A transformers object detector's folder or Hub id, or a function from pictures to their boxes.
        whole_frame: Take each picture as one animal, with no detector.
        seed: Decides which pictures are compared, where there are too many to compare all.
        device: Where the networks run: "cpu", "cuda" or "mps". By default the best one here.

    Returns:
        The pictures that were added, and how many are accepted and waiting.
    """
    out, sources = Path(out), listed(media)
    if not 1 <= count <= MOST_COUNT or seed < 0:
        raise SpacError(f"--count must be from 1 to {MOST_COUNT}, and --seed from 0 up.")
    if not sources:
        raise SpacError("Give photos, videos, a folder of them, or a label file.")
    require_free(out, LABELS_FILE)
    are_labels = len(sources) == 1 and holds_labels(sources[0])
    labels = read_dataset(sources[0], skeleton=skeleton) if are_labels else None
    files = [] if are_labels else media_outside(out, sources)
    wanted = None if are_labels or skeleton is None else read_skeleton(skeleton)
    network = require_network(load_model(model, device) if isinstance(model, str | Path) else model)
    with opened(out, wanted or default_skeleton(network)) as project:
        if wanted and wanted.keys != project.skeleton.keys:
            raise SpacError(f"{out} has other keypoints. Leave --skeleton out, and change them in `spac label`.")
        if labels is not None:
            added = import_labels(project, labels, species)
            if any(project.entry(id).waits for id in added):
                update_proposals(project, proposer_for(project, network), added)
        else:
            find = (
                whole_frames if whole_frame else detector if callable(detector) else Detector(detector, device=device)
            )
            added = Picker(files, find, species, seed).add_to(project, proposer_for(project, network), count)
        if not project.entries:
            raise SpacError(
                "None of the labels' pictures could be read."
                if are_labels
                else "No animal was found. If the detector does not know yours, add --whole-frame."
            )
        if not are_labels and len(added) < count:
            log.warning("Only %d of %d were picked: the rest are near-copies, or show no animal.", len(added), count)
        waiting = sum(entry.waits for entry in project.entries.values())
        return PickReport(out, tuple(project.entry(id).name for id in added), len(project.entries) - waiting, waiting)


def media_outside(folder: Path, sources: Sequence[str | Path]) -> list[MediaFile]:
    """The photos and videos, less the project's own."""
    require_existing(sources)
    own = folder.resolve()
    return [file for file in find_media(sources) if not file.path.resolve().is_relative_to(own)]


def default_skeleton(model: KeypointModel) -> Skeleton:
    """The model's own, unless it knows several conventions, which would name some joints twice."""
    return AP10K if model.skeleton.has_both_plans else model.skeleton


@dataclass(frozen=True)
class Picker:
    """Where pictures come from, and how their animals are found."""

    files: Sequence[MediaFile]
    detector: BoxFinder
    species: str | None = None
    seed: int = 0

    def add_to(
        self, project: Project, proposer: Proposer, count: int, on_progress: Callable[[float], None] = lambda _: None
    ) -> list[int]:
        """Add up to `count` pictures with proposals, and give their ids. `on_progress` gets a share from 0 to 1."""
        with project.lock:
            paths = [project.path(entry) for entry in project.entries.values()]
            held = [(project.path(e), one.box) for e in project.entries.values() for one in e.instances.values()]
        held = held[-MOST_LEARNED:]
        features = [_features(proposer, *animal) for animal in held]
        portraits = [_portrait(read_image(path), box) for path, box in held]
        shortlist: list[tuple[Candidate, list[Box]]] = []
        places = _SHORTLIST * count
        if not any(file.is_video for file in self.files):
            places = min(places, len(self.files))
        with tqdm(total=places, desc="Comparing", unit="picture", leave=False, disable=None) as bar:
            for candidate in islice(candidates(self.files, paths, self.seed), _LOOKS * places):
                on_progress(len(shortlist) / places)
                image = read_image(candidate.image)
                boxes: list[Box] = list(map(tuple, self.detector([image])[0].round(2).tolist()))
                if not boxes or _has_twin(portrait := _portrait(image, boxes[0]), portraits):
                    continue
                portraits.append(portrait)
                shortlist.append((candidate, boxes))
                features.append(_features(proposer, candidate.image, boxes[0]))
                bar.update()
                if len(shortlist) == places:
                    break
        if not shortlist:
            return []
        added = self._add(project, [shortlist[index] for index in most_typical(np.array(features), len(held), count)])
        update_proposals(project, proposer, added)
        return added

    def _add(self, project: Project, picked: list[tuple[Candidate, list[Box]]]) -> list[int]:
        added = []
        with project.changing():
            numbers = count_from(max(project.instance_ids(), default=0) + 1)
            species = self.species or project.species
            for candidate, boxes in picked:
                added.append(project.add(candidate.image, candidate.name, candidate.extras))
                project.entry(added[-1]).instances = {next(numbers): Instance(box, species=species) for box in boxes}
        return added


def most_typical(features: Array, held: int, count: int) -> list[int]:
    """Choose, one by one, the picture that most resembles those which nothing chosen resembles yet.

    Args:
        features: (N, C). The first `held` rows are the project's own animals.
        held: See `features`.
        count: How many to choose from the other rows.

    Returns:
        Indices into those other rows, the most useful first.
    """
    centred = features - features.mean(axis=0)
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)
    likeness = unit @ unit[held:].T
    covered, offers = likeness[:held].max(axis=0, initial=-1), likeness[held:]
    chosen: list[int] = []
    for _ in range(min(count, len(offers))):
        gains = (offers - covered).clip(0).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, offers[chosen[-1]])
    return chosen


def _features(proposer: Proposer, image: PictureSource, box: Box) -> Array:
    return view(proposer.model, image, box, 0).maps[-1][0].float().mean((1, 2)).numpy()


def _portrait(image: Array, box: Box) -> Array:
    """The animal alone, small and grey, with no mean and unit length."""
    size = (8 * _PORTRAIT[0], 8 * _PORTRAIT[1])
    crop = cut_crop(image, box_to_crop(np.array(box), size, 1.0), size)
    grey = cv2.resize(crop, _PORTRAIT, interpolation=cv2.INTER_AREA).mean(axis=2).ravel()
    return (grey - grey.mean()) / max(float(np.linalg.norm(grey - grey.mean())), 1e-9)


def _has_twin(portrait: Array, others: Sequence[Array]) -> bool:
    return any(portrait @ other >= _SAME_PORTRAIT for other in others)
