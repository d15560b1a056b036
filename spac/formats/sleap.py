"""SLEAP projects and packages, read through the optional sleap-io."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from threading import Lock
from typing import Any

import numpy as np

from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.images import ImageSource, encode_image
from spac.core.keypoints import VISIBLE
from spac.core.skeleton import Skeleton
from spac.formats.annotations import AnnotatedPicture, Annotation, assemble
from spac.formats.notes import Notes
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.skeletons import build_skeleton, union_of

_SEEKING = Lock()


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
        return f"frame {self.index} of {self.video}"


def read(path: Path, notes: Notes) -> Dataset:
    """People's labels, or the predictions if the file holds nothing else."""
    try:
        # Unopened, so that a URL in the file is never fetched.
        labels = _sleap_io().load_slp(path.absolute(), open_videos=False)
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
    pictures = []
    for frame in labels:
        picture = _picture(frame, files[id(frame.video)], numbers[id(frame.video)])
        instances = frame.predicted_instances if predicted else frame.user_instances
        notes.count("Predicted animals left out in favour of labels", picture.name, len(frame) - len(instances))
        picture.animals = [
            _annotation(one, skeleton, columns[id(one.skeleton)], picture.name, notes) for one in instances
        ]
        if instances or not frame.instances:
            pictures.append(picture)
    return assemble(skeleton, pictures, notes)


def _sleap_io() -> Any:
    try:
        import sleap_io
    except ImportError as error:
        raise SpacError("Reading SLEAP files needs sleap-io. Install it with: pip install sleap-io") from error
    return sleap_io


@lru_cache(maxsize=8)
def _opened(video: Path, dataset: str | None, process: int, modified: int) -> Any:
    """Keyed by process, since a forked worker cannot share an open video."""
    return _sleap_io().Video.from_filename(str(video), dataset=dataset)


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
    return AnnotatedPicture(f"{folder}/{index:06d}.png", image, size=(int(shape[2]), int(shape[1])) if shape else None)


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
