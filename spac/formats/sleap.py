"""SLEAP projects and packages, read and written through the optional sleap-io."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from threading import Lock
from typing import Any

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import ImageSource, encode_image, read_image, save_image
from spac.core.keypoints import HIDDEN, VISIBLE
from spac.core.skeleton import Skeleton
from spac.formats.annotations import AnnotatedPicture, Annotation, assemble
from spac.formats.notes import Notes
from spac.formats.picture_copies import by_file, copy_pictures, file_name, note_losses, safe_part
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.skeletons import build_skeleton, union_of

_SEEKING = Lock()
_RENDERS = "spac_renders"  # in a package's provenance, the names of the pictures that are renders


@dataclass(frozen=True)
class SleapFrame:
    """One frame of a video file, or of a video inside a package. It holds no open file."""

    video: Path
    dataset: str | None
    index: int

    def read_bytes(self) -> bytes:
        if not self.video.is_file():
            raise FileNotFoundError(self.video)
        try:
            with _SEEKING:
                pixels = _opened(self.video, self.dataset, os.getpid(), self.video.stat().st_mtime_ns)[self.index]
        except (IndexError, KeyError, ValueError) as error:
            raise OSError(error) from error
        return encode_image(pixels[..., 0] if pixels.shape[-1] == 1 else pixels, "PNG")

    def __str__(self) -> str:
        return f"frame {self.index} of {self.video}" + (f" ({self.dataset})" if self.dataset else "")


def read(path: Path, notes: Notes) -> Dataset:
    """People's labels, or the predictions if the file holds nothing else."""
    try:
        # Unopened, so that a URL in the file is never fetched.
        labels = require_sleap_io().load_slp(path.absolute(), open_videos=False)
    except OSError as error:
        raise SpacError(f"{path} is not a SLEAP file that can be read: {error}") from error
    if not labels.skeletons:
        raise SpacError(f"{path} has no skeleton.")
    own = {id(one): build_skeleton(one.node_names, notes, one.edge_inds, one.symmetry_inds) for one in labels.skeletons}
    skeleton = union_of(own.values())
    columns = {key: one.shared_with(skeleton)[1] for key, one in own.items()}
    predicted = not any(frame.user_instances for frame in labels)
    files = {id(video): _files(video, path) for video in labels.videos}
    numbers = {id(video): number for number, video in enumerate(labels.videos)}
    pictures, renders = [], set(labels.provenance.get(_RENDERS, ()))
    for frame in labels:
        picture = _picture(frame, files[id(frame.video)], numbers[id(frame.video)])
        if _RENDERS in labels.provenance:  # our own package, which was made in a scratch folder
            picture.name = PurePosixPath(picture.name).name
            picture.synthetic = picture.name in renders
        instances = frame.predicted_instances if predicted else frame.user_instances
        notes.count("Predicted animals left out in favour of labels", picture.name, len(frame) - len(instances))
        picture.animals = [
            _annotation(one, skeleton, columns[id(one.skeleton)], picture.name, notes) for one in instances
        ]
        if instances or not frame.instances:
            pictures.append(picture)
    return assemble(skeleton, pictures, notes)


def write(dataset: Dataset, out: Path, notes: Notes) -> None:
    """A package for each split. It embeds the pictures, since SLEAP finds loose ones only by their absolute paths."""
    sio = require_sleap_io()
    notes.say("SLEAP cannot hold boxes, species or sigmas.")
    note_losses(dataset.records, "SLEAP", notes, tracks=False)
    for record in dataset.records:
        hidden, bare = record.keypoints.visibility == HIDDEN, ~record.keypoints.labelled.any(axis=1)
        notes.count("Hidden points, which SLEAP cannot tell from visible ones", record.name, hidden.sum())
        notes.count("Animals left out because they have only a box", record.name, bare.sum())
    with tempfile.TemporaryDirectory() as scratch:  # sleap-io saves the paths that it works in, so none is the user's
        copies = copy_pictures(dataset, Path(scratch), file_name, notes)
        photos = [
            _embeddable(record, Path(scratch, record.name)) for record in copies if Path(scratch, record.name).exists()
        ]
        if len(photos) < len(copies):
            notes.say("The labels of missing pictures are left out, as a SLEAP package embeds its pictures.")
        if not photos:
            raise SpacError(f"A SLEAP package embeds the pictures, and none was found (first: {copies[0].image}).")
        for name, part in by_file(photos, lambda record: safe_part(record.split or "labels"), notes).items():
            labels = _labels(part, dataset.skeleton)
            labels.provenance[_RENDERS] = [Path(str(record.image)).name for record in part if record.synthetic]
            for video in labels.videos:
                video.open(grayscale=False)
            sio.save_slp(labels, package := f"{scratch}/{name}.pkg.slp", embed="all", verbose=False)
            shutil.move(package, out)


def _embeddable(record: Record, copy: Path) -> Record:
    if copy.suffix.lower() == ".webp":  # which SLEAP cannot read
        save_image(read_image(copy), copy := copy.with_suffix(".png"))
    return replace(record, image=copy, video=None, frame=None)


def write_predictions(records: Iterable[Record], skeleton: Skeleton, path: Path) -> None:
    """A SLEAP project that points to the videos and photos. sleap-io holds it all in memory while it writes."""
    require_sleap_io().save_slp(_labels(records, skeleton), str(path), verbose=False)


def _labels(records: Iterable[Record], skeleton: Skeleton) -> Any:
    sio = require_sleap_io()
    theirs = sio.Skeleton(list(skeleton.names), edges=list(skeleton.edges), symmetries=list(skeleton.mirror_pairs))
    videos: dict[object, Any] = {}
    tracks: dict[object, Any] = {}
    frames = []
    for record in records:
        # Photos of one size and suffix stand for one video. sleap-io swaps the colours where it embeds mixed ones.
        file = str(record.image) if isinstance(record.image, Path) else record.name
        key = record.video or (record.size, Path(file).suffix.lower())
        if key not in videos:
            videos[key] = sio.Video(file if record.video else [], open_backend=False)
        video, found = videos[key], record.keypoints.as_likelihoods()
        if not record.video:
            video.filename.append(file)
            video.backend_metadata |= {"filename": video.filename[0], "filenames": video.filename}
        index = len(video.filename) - 1 if record.frame is None else record.frame
        if record.size:
            video.backend_metadata["shape"] = (index + 1, *record.size[::-1], 3)
        instances = []
        for row in np.flatnonzero(found.labelled.any(axis=1)):
            if found.scores is not None and found.predicted[row]:
                scores = found.scores[row]
                instance = sio.PredictedInstance.from_numpy(found.xy[row], theirs, scores, score=scores.mean())
            else:
                instance = sio.Instance.from_numpy(found.xy[row], theirs)
            if record.track_ids:
                instance.track = tracks.setdefault((key, record.track_ids[row]), sio.Track(str(record.track_ids[row])))
            instances.append(instance)
        frames.append(sio.LabeledFrame(video, index, instances))
    return sio.Labels(frames, list(videos.values()), [theirs], list(tracks.values()))


def require_sleap_io() -> Any:
    """The sleap-io module."""
    try:
        import sleap_io
    except ImportError as error:
        raise SpacError("SLEAP files need sleap-io. Install it with: pip install sleap-io") from error
    return sleap_io


@lru_cache(maxsize=8)
def _opened(video: Path, dataset: str | None, process: int, modified: int) -> Any:
    """Keyed by process, since a forked worker cannot share an open video."""
    return require_sleap_io().Video.from_filename(str(video), dataset=dataset)


def _files(video: Any, path: Path) -> list[tuple[str, Path]]:
    given = video.filename if isinstance(video.filename, list) else [video.filename]
    names = [forward_slashes(name) for name in given]
    return list(zip(names, locate(names, path), strict=True))


def _picture(frame: Any, files: list[tuple[str, Path]], video_number: int) -> AnnotatedPicture:
    video, index = frame.video, int(frame.frame_idx)
    if isinstance(video.filename, list):
        return AnnotatedPicture(*files[index])
    name, file = files[0]
    dataset = video.backend_metadata.get("dataset") or None
    image: ImageSource = SleapFrame(file, dataset, index)
    shape = video.backend_metadata.get("shape")
    folder = PurePosixPath(name).name + (f".{video_number}" if video_number else "")
    size = (int(shape[2]), int(shape[1])) if shape else None
    if video.source_video and isinstance(photos := video.source_video.filename, list):
        return AnnotatedPicture(forward_slashes(photos[index]), image, size=size)
    source = forward_slashes(video.source_video.filename) if video.source_video else name  # a package's original
    return AnnotatedPicture(f"{folder}/{index:06d}.png", image, size=size, video=source, frame=index)


def _annotation(instance: Any, skeleton: Skeleton, columns: list[int], name: str, notes: Notes) -> Annotation:
    points = instance.points
    xy, flags, scores = np.full((len(skeleton), 2), np.nan), np.zeros(len(skeleton)), np.zeros(len(skeleton))
    placed = np.isfinite(points["xy"]).all(axis=1)
    # SLEAP leaves a switched-off point wherever it happened to be, so its coordinates mean nothing.
    notes.count("Points switched off in SLEAP, read as unlabelled", name, (placed & ~points["visible"]).sum())
    xy[columns], flags[columns] = points["xy"], VISIBLE * (placed & points["visible"])
    scored = "score" in points.dtype.names
    scores[columns] = points["score"] if scored else 0
    return Annotation(
        xy, flags, scores=scores if scored else None, track=instance.track.name if instance.track else None
    )
