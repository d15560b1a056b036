"""The end of a run: measure the model, save it, and write the report."""

import json
from pathlib import Path

import numpy as np

from spac.core.arrays import Array
from spac.core.cropping import box_to_crop, move_points, surroundings, warp
from spac.core.dataset import Record
from spac.core.images import read_image, save_image
from spac.core.keypoints import Keypoints
from spac.drawing import contact_sheet, draw_keypoints
from spac.formats.parquet_folder import write_whole
from spac.training import folder, validation
from spac.training.loop import History
from spac.training.planning import Plan
from spac.training.report import CURVES_FILE, PICTURE_FOLDER, TEXT_FILE, WORST_FILE, TrainingReport
from spac.training.splitting import sample_for_scoring

_WORST_SHOWN, _TILE = 6, 320


def close_run(plan: Plan, history: History, out: Path, processes: int, left_out: int) -> TrainingReport:
    """Write the finished folder. The report's JSON comes last, and marks the run as done."""
    split = plan.split
    learned = split.learned(rejoined=split.rejoins)
    unseen = bool(split.validation) and not split.rejoins
    own = [part for part in learned if not part.synthetic] or learned
    shown = sample_for_scoring(split.validation if unseen else own, split.skeleton, plan.recipe.validation_limit)
    found = validation.predict(plan.model, shown)
    final = validation.check(found, shown, history.step)
    assert final is not None  # the model has every keypoint of its data
    scores = np.array(final.pictures, float)
    worst = np.argsort(scores, kind="stable")[:_WORST_SHOWN]
    after = None if history.kept is None else history.checks[-1 if split.rejoins else history.kept]
    report = TrainingReport(
        out=out,
        backbone=plan.model.config.backbone,
        init=plan.init,
        steps=history.step,
        crops=history.step * plan.recipe.batch_size * processes,
        seconds=history.seconds,
        photos=sum(len(part) for part in learned if not part.synthetic),
        renders=sum(len(part) for part in learned if part.synthetic),
        left_out=left_out,
        species=sorted({name for part in learned for record in part.records for name in record.species}),
        held_out=len(after.pictures) if after else 0,
        held_out_kind="renders" if own[0].synthetic else "photos",
        rejoined=split.rejoins,
        before=history.before,
        after=after,
        fit=None if unseen else final,
        checks=history.checks,
        losses=history.losses,
        worst=[(shown[index].name, float(scores[index])) for index in worst],
    )
    plan.model.training = report.summary()
    plan.model.save(out)
    tiles = [tile for index in worst for tile in _side_by_side(shown[index], found[index])]
    captions = [text for name, score in report.worst for text in (f"Labels: {name[-36:]}", f"Model: PCK {score:.0f}")]
    pictures = out / PICTURE_FOLDER
    save_image(contact_sheet(tiles, captions, columns=4, tile=_TILE), pictures / WORST_FILE)
    _plot_curves(report, pictures / CURVES_FILE)
    # Indented, so that Markdown shows the user's names as plain text.
    text = "".join(f"    {line}\n" for line in report.findings().splitlines())
    page = f"# Training report\n\n{text}\n![Curves]({CURVES_FILE})\n\n![Worst pictures]({WORST_FILE})\n"
    (pictures / TEXT_FILE).write_text(page, encoding="utf-8")
    write_whole(out / folder.REPORT_FILE, json.dumps(report.to_dict(), indent=1))
    (out / folder.CHECKPOINT_FILE).unlink(missing_ok=True)
    return report


def _side_by_side(record: Record, found: Keypoints) -> list[Array]:
    """The picture round its animals, once with the labels and once with the predictions for them."""
    truth, size = record.keypoints, (_TILE, _TILE)
    start, end = truth.boxes[:, :2].min(axis=0), (truth.boxes[:, :2] + truth.boxes[:, 2:]).max(axis=0)
    to_tile = box_to_crop(np.concatenate([start, end - start]), size, padding=1.2)
    patch, to_patch = surroundings(read_image(record.image), to_tile, size)
    tile, boxes = warp(patch, to_tile @ np.linalg.inv(to_patch), size), np.tile([0, 0, *size], (len(truth), 1))
    sets = (truth.xy, np.where(truth.labelled[..., None], found.xy, np.nan))
    return [
        draw_keypoints(tile, Keypoints(truth.skeleton, move_points(to_tile, xy), truth.visibility, boxes))
        for xy in sets
    ]


def _plot_curves(report: TrainingReport, path: Path) -> None:
    from matplotlib.figure import Figure  # half a second to import

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    loss = figure.add_subplot(1, 2 if report.checks else 1, 1, title="Training loss", xlabel="step")
    loss.plot(*zip(*report.losses, strict=True), marker=".")
    if checks := report.checks:
        title = f"PCK@0.05 on {report.held_out} held-out {report.held_out_kind}"
        accuracy = figure.add_subplot(1, 2, 2, title=title, xlabel="step", ylim=(0, 102), sharex=loss)
        steps = [check.step for check in checks]
        accuracy.plot(steps, [check.pck for check in checks], marker="o", label="all keypoints")
        if before := report.before:
            known = [check.over(list(before.keypoints)) for check in (before, *checks)]
            accuracy.plot([0, *steps], known, marker=".", label="those that the starting model had")
        accuracy.legend()
    figure.savefig(path, dpi=110)
