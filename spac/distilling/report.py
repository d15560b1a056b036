"""How closely a student follows its teacher, and how much sooner."""

import json
import time
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from spac.core.dataset import Record
from spac.core.images import read_image, save_image
from spac.core.outputs import file_digest, write_whole
from spac.distilling.calibration import calibrate
from spac.distilling.clips import SourceClip
from spac.drawing import contact_sheet
from spac.evaluation.fingerprints import fingerprints, joined
from spac.evaluation.groups import Inspections
from spac.formats.cards import spell_command
from spac.inference.predictor import Predictor
from spac.inference.spot_checks import make_tracker
from spac.inference.tracks import steadied
from spac.inference.video import seek_frames
from spac.models import WEIGHTS_FILE, PoseModel
from spac.training import checkpoints, validation
from spac.training.report import PICTURE_FOLDER, WORST_FILE, side_by_side
from spac.training.splits import records_of
from spac.training.trainer import Trainer

_POOR = 85.0  # percent agreement
_TIMED_FRAMES = (122, 46)  # of the student, so that its spot checks count in their usual share, and of the teacher
_TIMED_PHOTOS, _WORST_SHOWN = 8, 6


@dataclass(frozen=True)
class Distillation:
    """Agreement is PCK@0.05 in percent against the teacher's points, on its boxes, from single frames."""

    out: Path
    teacher: str
    steps: int
    seconds: float  # of training
    animals: int  # that the teacher labelled, and the student learned from
    labelled_photos: int  # with real labels
    held_out: int  # animals that agreement was measured on
    agreement: float
    keypoints: dict[str, float]  # the agreement of each
    timed_on: str  # "frames" or "photos"
    speed: float  # of them a second, with decoding, the detector and the spot checks
    teacher_speed: float
    weights_digest: str = ""  # the saved file's SHA-256

    @property
    def speed_up(self) -> float:
        return self.speed / self.teacher_speed

    def to_dict(self) -> dict[str, Any]:
        """Everything but the folder's path, as JSON values."""
        return {name: value for name, value in asdict(self).items() if name != "out"}

    def agreement_text(self) -> str:
        return (
            f"On {self.held_out} held-out animals, {self.agreement:.1f}% of the student's points lie within 5% of the "
            "box from the teacher's. That is agreement, not accuracy: it learns the teacher's mistakes too."
        )

    def to_text(self) -> str:
        """The findings, then where everything is."""
        weakest = [
            f"{name} ({self.keypoints[name]:.0f})" for name in sorted(self.keypoints, key=self.keypoints.__getitem__)
        ]
        labels = f" and {self.labelled_photos} labelled photos" if self.labelled_photos else ""
        advice = "That is low, so the teacher will often have to answer. More --frames and --steps may help."
        lines = [
            f"{self.teacher} taught the student {self.animals} animals{labels}: "
            f"{self.steps} steps in {self.seconds / 60:.1f} minutes.",
            self.agreement_text(),
            *[advice] * (self.agreement < _POOR),
            f"Weakest keypoints: {', '.join(weakest[:3])}",
            f"It takes {self.speed:.1f} {self.timed_on} a second here, and the teacher {self.teacher_speed:.1f}: "
            f"{self.speed_up:.1f} times as many.",
            f"\nModel: {self.out} (use it with --model)",
            f"Where they differ most: {self.out / PICTURE_FOLDER / WORST_FILE}",
        ]
        return "\n".join(lines)


def finish_run(
    trainer: Trainer, teacher: Predictor, name: str, taught: dict[SourceClip, list[Record]], inspections: Inspections
) -> Distillation:
    """Write the finished folder. The report's JSON comes last, and marks the run as done."""
    model, history, out, split = trainer.plan.model, trainer.history, trainer.out, trainer.plan.split
    learned, held, labelled = split.training[-1].records, records_of(split.validation), records_of(split.training[:-1])
    assert isinstance(teacher.model, PoseModel)
    model.teacher = teacher.model
    calibrate(model, learned, held)
    found = validation.predict(model, held)
    check = validation.measure(found, held, history.step)
    assert check is not None  # the student has every keypoint of its teacher
    clips = sorted([clip for clip in taught if clip.every] or taught, key=lambda clip: clip.first)
    report = Distillation(
        out=out,
        teacher=name,
        steps=history.step,
        seconds=history.seconds,
        animals=len(learned),
        labelled_photos=len(labelled),
        held_out=len(held),
        agreement=check.pck,
        keypoints=check.keypoints,
        timed_on="frames" if clips[0].every else "photos",
        speed=_speed(replace(teacher, model=model), clips, _TIMED_FRAMES[0]),
        teacher_speed=_speed(teacher, clips, _TIMED_FRAMES[1]),
    )
    model.training = {fact: getattr(report, fact) for fact in ("teacher", "steps", "animals", "labelled_photos")} | {
        "command": f"{spell_command('distill MEDIA', {'model': name, 'steps': history.step})} --out DIR",
        "notes": ["It was distilled for one kind of footage, and holds its teacher, which answers for any other."],
        "measured": report.agreement_text(),
    }
    photos = labelled + [
        replace(animals[0].take([]), image=clip.path) for clip, animals in taught.items() if not clip.every
    ]
    model.learned_pictures = joined(teacher.model.learned_pictures, fingerprints(photos, inspections.of(photos)))
    model.save(out)
    worst = np.argsort(np.array(check.pictures, float), kind="stable")[:_WORST_SHOWN]
    tiles = [tile for n in worst for tile in side_by_side(held[n], found[n])]
    captions = [text for n in worst for text in (f"Teacher: {held[n].name[-28:]}", "Student")]
    save_image(contact_sheet(tiles, captions, columns=4, tile=len(tiles[0])), out / PICTURE_FOLDER / WORST_FILE)
    report = replace(report, weights_digest=file_digest(out / WEIGHTS_FILE).hex())
    write_whole(out / checkpoints.REPORT_FILE, json.dumps(report.to_dict(), indent=1))
    return report


def _speed(predictor: Predictor, clips: list[SourceClip], frames: int) -> float:
    """Frames a second from the first clip on, or else photos a second."""
    began = time.perf_counter()
    if clips[0].every:
        runs = make_tracker(predictor).follow(islice(seek_frames(clips[0].path, clips[0].first), frames))
        done = list(steadied((scene for scenes, _ in runs for scene in scenes), predictor.model.skeleton.mirror_order))
        return len(done) / (time.perf_counter() - began)
    photos = [predictor.find([read_image(clip.path)]) for clip in clips[:_TIMED_PHOTOS]]
    return len(photos) / (time.perf_counter() - began)
