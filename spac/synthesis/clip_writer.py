"""A folder of synthetic videos, each with its labels and its true footfalls."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.outputs import locked, replacing, write_whole
from spac.formats import write_predictions
from spac.formats.parquet.card import clips_card
from spac.formats.parquet.manifest import CARD, Manifest
from spac.formats.picture_copies import safe_part
from spac.formats.tables import TableWriter, text_cell
from spac.inference.video import VideoWriter
from spac.synthesis.clips import Clip
from spac.synthesis.dataset_writer import earlier_run
from spac.synthesis.scenes import SceneSettings, species_of
from spac.synthesis.workers import RenderPool

MANIFEST = "spac-clips.json"
MOST_SECONDS, MOST_RATE, MOST_CLIPS = 600, 240, 10_000
_FOOTFALL_COLUMNS = ("video", "track_id", "foot", "touchdown", "liftoff", "end", "stride_frequency", "duty_factor")


@dataclass(frozen=True)
class Timing:
    clip: float  # seconds
    frame_rate: float

    def __post_init__(self) -> None:
        if not 0 < self.clip <= MOST_SECONDS:
            raise SpacError(f"--clip takes seconds, above 0 and up to {MOST_SECONDS}, not {self.clip:g}.")
        if not 1 <= self.frame_rate <= MOST_RATE:
            raise SpacError(f"--frame-rate must be from 1 to {MOST_RATE}, not {self.frame_rate:g}.")

    @property
    def frames(self) -> int:
        return max(1, round(self.clip * self.frame_rate))


def clip_timing(clip: float | None, frame_rate: float | None) -> Timing | None:
    """None for still pictures."""
    if clip is None and frame_rate is not None:
        raise SpacError("--frame-rate is for videos. Give --clip SECONDS too.")
    return None if clip is None else Timing(clip, 30 if frame_rate is None else frame_rate)


def write_clips(pool: RenderPool, scene: SceneSettings, timing: Timing, manifest: Manifest, out: Path) -> Path:
    """Render the clips that the folder lacks."""
    if manifest.settings["style"]["style"] != "plain" or scene.poses != "vae" or scene.prior:
        raise SpacError("A --clip is a plain render of written gaits, so it takes no --style, --poses or --prior.")
    if scene.count > MOST_CLIPS:
        raise SpacError(f"With --clip, --count is the number of videos: at most {MOST_CLIPS:,}.")
    if any(side % 2 for side in scene.size):
        raise SpacError("The sides of a video must be even numbers of pixels. Choose another --size.")
    manifest = replace(manifest, settings=manifest.settings | asdict(timing))
    earlier_run(out, manifest, MANIFEST)
    with locked(out):
        if not earlier_run(out, manifest, MANIFEST):
            manifest.write(out, MANIFEST)
            write_whole(out / CARD, clips_card(manifest))
        missing = [index for index in range(scene.count) if not all(map(Path.is_file, _files(scene, out, index)))]
        for _ in tqdm(pool.map(partial(_write_clip, scene, timing, out), missing), "Making", len(missing), unit="clip"):
            pass
    return out


def _files(scene: SceneSettings, out: Path, index: int) -> list[Path]:
    return [out / f"{safe_part(species_of(scene, index))}-{index:04d}{suffix}" for suffix in (".mp4", ".json", ".csv")]


def _write_clip(scene: SceneSettings, timing: Timing, out: Path, index: int) -> None:
    (video, labels, footfalls), clip = _files(scene, out, index), Clip(scene, index, timing.clip)
    times = np.arange(timing.frames) / timing.frame_rate

    def records(writer: VideoWriter) -> Iterator[Record]:
        for frame, (sample, tracks) in enumerate(clip.frames(times)):
            writer.write(sample.image, times[frame])
            name, number = f"{video.name}/{frame:06d}", index * timing.frames + frame + 1  # no two clips share an id
            animals = tuple(100 * number + track for track in tracks)
            still = Record(number, name, out / name, sample.keypoints, sample.species, animals, scene.size)
            yield replace(still, track_ids=tracks, video=video.name, frame=frame, time=float(times[frame]))

    with replacing(video) as scratch, closing(VideoWriter(scratch, Fraction(timing.frame_rate))) as writer:
        write_predictions(records(writer), scene.skeleton, "coco", labels)
    with replacing(footfalls) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        table = TableWriter(file)
        table.writerow(_FOOTFALL_COLUMNS)
        for track, mover in enumerate(clip.movers, 1):
            for foot, moments in mover.stride.footfalls(timing.clip):
                figures = np.round([*moments, mover.stride.frequency, mover.stride.gait.duty], 4)
                table.writerow((text_cell(video.name), track, foot, *figures.tolist()))
