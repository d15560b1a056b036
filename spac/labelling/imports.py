"""Labels or predictions in any format, copied into a project for correction. Their source is only read."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.folders import find_files
from spac.core.images import read_header
from spac.formats.notes import Notes
from spac.formats.privacy import without_metadata
from spac.formats.readers import read_quietly
from spac.inference.media import is_labels
from spac.labelling.project import (
    HIGHEST_SCORE,
    IMPORTED,
    LABELS_FILE,
    LOWEST_SCORE,
    SETTLED,
    Instance,
    Point,
    Project,
    is_project,
)

log = logging.getLogger(__name__)


def holds_labels(source: str | Path) -> bool:
    """Whether this is a label file or a folder of labels. Predictions or projects among photos do not make it one.

    Nor do labels beside a video, whose frames are not files that could be copied.
    """
    if Path(source).is_dir() and not is_labels(source):
        projects = [path.parent for path in find_files(Path(source)) if path.name == LABELS_FILE and is_project(path)]
        if set(projects) - {Path(source)}:
            return False
        with suppress(SpacError):
            records = read_quietly(source).without_predictions().records
            pictures = (record.image for record in records if record.keypoints.labelled.any())
            return any(not (isinstance(picture, Path) and picture.parent.is_file()) for picture in pictures)
    return is_labels(source)


def import_labels(project: Project, dataset: Dataset, species: str | None) -> list[int]:
    """Add the pictures that the project lacks, and give their ids. One with boxes alone waits for proposals."""
    notes, added = Notes(), []
    with project.changing():
        project.skeleton = project.skeleton.union(dataset.skeleton) if project.entries else dataset.skeleton
        earlier = {entry.extras.get("source"): project.path(entry) for entry in project.entries.values()}
        taken = project.instance_ids()
        for record in dataset.records:
            try:
                record.require_size(read_header(record.image).size)
                if record.name in earlier and earlier[record.name].read_bytes() == without_metadata(record.image)[0]:
                    notes.count("Pictures that the project already has, and keeps as they are", record.name)
                    continue
                added.append(_add(project, record, species, taken))
            except SpacError as error:
                notes.count("Pictures left out", str(error).rstrip("."))
    for line in notes.lines:
        log.warning("%s", line)
    return added


def _add(project: Project, record: Record, species: str | None, taken: set[int]) -> int:
    keypoints = record.keypoints
    predicted, has_points = bool(keypoints.predicted.any()), bool(keypoints.labelled.any())
    extras = {name: getattr(record, name) for name in ("split", "video", "frame", "time")}
    extras |= {"source": record.name, IMPORTED: predicted or None}
    id = project.add(record.image, record.name, {name: value for name, value in extras.items() if value is not None})
    entry = project.entry(id)
    entry.accepted = has_points and not predicted
    scores = np.full(keypoints.visibility.shape, SETTLED if has_points else 0.0)
    if keypoints.scores is not None:
        scores[keypoints.predicted] = keypoints.scores[keypoints.predicted].clip(LOWEST_SCORE, HIGHEST_SCORE)
    for row, wanted in enumerate(record.animal_ids):
        number = wanted if isinstance(wanted, int) and 0 < wanted < 2**53 and wanted not in taken else len(taken) + 1
        while number in taken:
            number += 1
        taken.add(number)
        columns = (*np.nan_to_num(keypoints.xy[row]).T, keypoints.visibility[row], scores[row])
        points = map(Point, *(column.tolist() for column in columns))
        entry.instances[number] = Instance(
            tuple(keypoints.boxes[row].tolist()),
            dict(zip(keypoints.skeleton.keys, points, strict=True)),
            species or record.species[row],
            {"track_id": record.track_ids[row]} if record.track_ids else {},
        )
    return id
