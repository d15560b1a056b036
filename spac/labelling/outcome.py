"""What a finished training run changed, in figures and in pictures."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spac.core.arrays import Array
from spac.core.cropping import box_to_crop, cut_crop, move_points
from spac.core.images import read_image
from spac.drawing import draw_keypoints
from spac.labelling.project import Json, Project
from spac.models import KeypointModel
from spac.training import checkpoints
from spac.training.report import TrainingReport

_SHOWN, _TILE = 4, (320, 320)


@dataclass(frozen=True)
class Outcome:
    figures: Json  # PCK@0.05 before and after, the pictures that it was measured on, and the report's text
    pictures: list[tuple[Array, Array, bool]]  # each animal before and after, and whether it was learned from


def outcome_of(run: Path, project: Project, before: KeypointModel, after: KeypointModel) -> Outcome:
    """Pictures that are not accepted come first, as neither model has seen their labels."""
    with project.lock:
        entries = sorted((e for e in project.entries.values() if e.instances), key=lambda entry: entry.accepted)
        shown = [(project.path(e), np.array(next(iter(e.instances.values())).box), e.accepted) for e in entries]
    pictures = []
    for path, box, accepted in shown[:_SHOWN]:
        image, to_tile = read_image(path), box_to_crop(box, _TILE, 1.15)
        tile, drawn = cut_crop(image, to_tile, _TILE), []
        for model in (before, after):
            found = model.predict([image], [box[None]])[0].on(after.skeleton)
            moved = replace(found, xy=move_points(to_tile, found.xy), boxes=np.array([[0, 0, *_TILE]]))
            drawn.append(draw_keypoints(tile, moved))
        pictures.append((drawn[0], drawn[1], accepted))
    report = TrainingReport.from_dict(run, checkpoints.read_run_file(run / checkpoints.REPORT_FILE))
    figures = {name: report.summary()[name] for name in ("pck_before", "pck_after", "held_out", "measured")}
    return Outcome(figures | {"findings": report.findings()}, pictures)
