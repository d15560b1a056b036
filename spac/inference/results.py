"""From the journal to the files that the user asked for."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path

from spac.core.dataset import Record
from spac.core.keypoints import Keypoints
from spac.core.outputs import remove_partials_of
from spac.core.skeleton import Skeleton
from spac.formats import write_predictions
from spac.inference.journal import Journal
from spac.inference.media import Input, free_names
from spac.inference.predictor import UNFAMILIAR, Predictor
from spac.inference.sightings import Scene, as_keypoints
from spac.inference.status import FOUND, NONE_FOUND, UNFINISHED, UNREADABLE, InputStatus, Prediction
from spac.inference.tracks import believable_tracks, numbered, steadied
from spac.inference.video import read_video_header

log = logging.getLogger(__name__)


def output_files(inputs: Sequence[Input], out: Path, format: str) -> dict[Path, list[Input]]:
    """The inputs that each file holds. DeepLabCut has one file for each video."""
    if format != "deeplabcut" or len(inputs) == 1:
        return {out: list(inputs)}
    videos, photos = ([one for one in inputs if one.is_video == kind] for kind in (True, False))
    names = free_names((f"{out.stem}-{one.record.name.replace('/', '-')}", out.suffix) for one in videos)
    files = {out.with_name(name): [one] for name, one in zip(names, videos, strict=True)}
    return {out: photos, **files} if photos else files


@dataclass(frozen=True)
class Results:
    """The journal's scenes as records. `predict` describes the options."""

    journal: Journal
    predictor: Predictor
    chosen: Skeleton | None  # the keypoints that the user asked for
    species: str
    raw: bool
    frame_rate: float | None

    @property
    def skeleton(self) -> Skeleton:
        """The one that is written."""
        return self.chosen or self.predictor.model.skeleton

    def scenes(self, one: Input) -> Iterator[Scene]:
        """An input's final scenes. Those of a video have the file's own times."""
        if not one.is_video:
            return self.journal.scenes(one)
        tracks = believable_tracks(self.journal.scenes(one), self.predictor.min_pose_score)
        scenes = numbered(self.journal.scenes(one), tracks, self.predictor.animals)
        return scenes if self.raw else steadied(scenes, self.predictor.model.skeleton.mirror_order)

    def keypoints(self, scene: Scene) -> Keypoints:
        found = as_keypoints(scene.sightings, self.predictor.model.skeleton)
        return found.on(self.chosen) if self.chosen else found.by_body_plan()

    def records(self, inputs: Iterable[Input]) -> Iterator[tuple[Input, Record]]:
        """Each picture with its input. Pictures and animals that no label file has numbered count from 1."""
        picture_ids, animal_ids = count(1), count(1)
        for one in inputs:
            timed = None
            for scene in self.scenes(one):
                found, record = self.keypoints(scene), one.record
                if one.keeps_boxes:
                    yield one, replace(record, keypoints=found, size=scene.size)
                    continue
                about = (self.species,) * len(found), tuple(islice(animal_ids, len(found))), scene.size, record.split
                id = record.id if one.is_listed else next(picture_ids)
                record = Record(id, record.name, record.image, found, *about)
                if one.is_video:
                    timed = read_video_header(Path(one.place)).timed if timed is None else timed
                    record = replace(
                        record,
                        name=f"{record.name}/{scene.frame:06d}",
                        track_ids=tuple(sighting.track for sighting in scene.sightings),
                        video=record.name,
                        frame=scene.frame,
                        time=scene.frame / self.frame_rate if self.frame_rate else scene.time if timed else None,
                    )
                yield one, record

    def write(self, inputs: Sequence[Input], out: Path, format: str) -> Prediction:
        """Write the keypoints that there are so far, and each input's status."""
        pictures, animals, files = Counter[Input](), Counter[Input](), []

        def counted(held: list[Input]) -> Iterator[Record]:
            for one, record in self.records(held):
                pictures[one], animals[one] = pictures[one] + 1, max(animals[one], len(record.keypoints))
                yield record

        for path, held in output_files(inputs, out, format).items():
            if any(map(self.journal.holds, held)):
                remove_partials_of(path)
                with self.journal.writing(path) as partial:
                    tracks = (self.predictor.animals or 0) * held[0].is_video
                    write_predictions(counted(held), self.skeleton, format, partial, tracks=tracks)
                files.append(path)
        statuses = [self._status(one, pictures[one], animals[one]) for one in inputs]
        if strange := [one.name for one in statuses if UNFAMILIAR in one.problem]:
            log.warning(
                "%d of the %d inputs, such as %s, show something unlike what the model learned from. Its slower "
                "teacher answered there, as the status file says. To be quick there too, distill again with them.",
                len(strange), len(statuses), strange[0],
            )  # fmt: skip
        prediction = Prediction(out, self.journal.status_file, statuses, files)
        with self.journal.writing(prediction.status_file) as partial:
            prediction.write_statuses(partial)
        return prediction

    def _status(self, one: Input, pictures: int, animals: int) -> InputStatus:
        _, finished, note = self.journal.progress(one)
        if damage := note.partition(UNFAMILIAR)[0]:
            log.warning(damage)
        status = UNREADABLE if one.problem else UNFINISHED if not finished else FOUND if animals else NONE_FOUND
        return InputStatus(one.record.name, status, pictures, animals, one.problem or note)
