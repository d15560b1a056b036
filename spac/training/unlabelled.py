"""The animals in a user's unlabelled photos and videos. No test or validation picture, and no copy of one, gets in."""

import hashlib
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from spac.checking.pictures import COPY_RESEMBLANCE, Inspection, appearance, inspect
from spac.core.arrays import Array
from spac.core.cropping import Surroundings, box_to_crop, move_points
from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.images import ImageSource, LoadedPicture, encode_image, read_image
from spac.core.keypoints import Keypoints
from spac.core.outputs import file_digest
from spac.core.seeds import stream
from spac.core.skeleton import AP10K
from spac.core.sources import require_existing
from spac.core.splits import TRAIN, split_role
from spac.evaluation.fingerprints import fingerprints, joined
from spac.evaluation.groups import Inspections, video_of
from spac.formats.readers import read_quietly
from spac.inference.media import MediaFile, find_media
from spac.inference.predictor import BoxFinder
from spac.inference.video import read_timed_frames, read_video_header
from spac.models.config import ModelConfig

log = logging.getLogger(__name__)

_FRAMES_A_SECOND = 5  # closer ones add nothing
_UNSTATED_SECONDS = 60  # taken from a video that does not say how long it is
_MOST_ANIMALS = 3  # of a picture, the surest first, so that one herd does not fill the run
_SMALLEST_SIDE = 48  # pixels
_LABEL_SUFFIXES = (".json", ".csv", ".slp")


@dataclass(frozen=True)
class Cutouts:
    """The animals that were found. Each is cut out with its surroundings, so no large photo or video is read twice."""

    animals: list[Record]  # one box each
    pictures: int  # that they come from
    skipped: int  # labelled or held-out pictures, and unreadable files
    fingerprints: Array  # of the pictures

    def to_state(self) -> dict[str, Any]:
        """Plain values and tensors, as a checkpoint takes."""
        animals = [
            (one.name, torch.from_numpy(np.frombuffer(one.image.read_bytes(), np.uint8).copy()), box)
            for one in self.animals
            for box in one.keypoints.boxes.tolist()
        ]
        return vars(self) | {"animals": animals, "fingerprints": torch.from_numpy(self.fingerprints)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Cutouts":
        animals = [
            _record(name, LoadedPicture(jpeg.numpy().tobytes(), name), box) for name, jpeg, box in state["animals"]
        ]
        return cls(animals, state["pictures"], state["skipped"], state["fingerprints"].numpy())


class Unlabelled:
    """The photos and videos that a run may learn from."""

    def __init__(
        self, sources: Sequence[str | Path], known: Sequence[Record], inspections: Inspections, most: int, seed: int
    ) -> None:
        """Choose up to `most` photos and frames, evenly.

        `known` are the photos that have labels or are held out. Files such as test.json near the sources add more.
        """
        require_existing(sources)
        self._known, self._inspections = [*known, *_held_out_near(sources)], inspections
        found = find_media(sources)
        files = _not_held_out(found, self._known)
        self._held_out = len(found) - len(files)
        offers, rng = np.array([_frames_offered(file) for file in files], int), stream(seed, 0, "unlabelled")
        self.count = int(min(most, offers.sum()))
        if offers.sum() > most:
            log.info("Taking %d of the %d unlabelled photos and frames.", most, offers.sum())
        counts = rng.multivariate_hypergeometric(offers, self.count) if files else offers
        self._chosen = [(files[index], int(counts[index])) for index in rng.permutation(len(files)) if counts[index]]

    def digest(self) -> str:
        """It changes if any chosen file does."""
        return hashlib.sha256(b"".join(file_digest(file.path) for file, _ in self._chosen)).hexdigest()

    def pictures(self) -> Iterator[Record | None]:
        """The chosen photos and frames, with the files in random order. None stands for an unreadable file."""
        with tqdm(total=self.count, desc="Finding animals", unit="picture", leave=False, disable=None) as bar:
            for file, count in self._chosen:
                try:
                    yield from _pictures_of(file, count)
                except SpacError as error:
                    log.warning("%s", error)
                    yield None
                bar.update(count)

    def cut_out(self, pictures: Iterable[Record | None], detector: BoxFinder, config: ModelConfig) -> Cutouts:
        """Find the animals in some of `pictures()`, and cut them out for a model of this config."""
        known = self._inspections.of(self._known)
        looks = np.array([appearance(seen) for seen in known]).reshape(-1, len(appearance(Inspection())))
        labelled, taken = {seen.digest for seen in known}, set[bytes | None]()
        animals, prints, skipped = list[Record](), list[Array](), self._held_out
        for picture in pictures:
            seen = inspect(picture) if picture else Inspection()
            if seen.failure:
                log.warning("%s", seen.failure)
            if picture is None or seen.failure or seen.digest in labelled or seen.digest in taken:
                skipped += 1
                continue
            taken.add(seen.digest)
            image = read_image(picture.image)
            [boxes] = detector([image])
            alike = np.flatnonzero(looks @ appearance(seen) > COPY_RESEMBLANCE)
            if any(_shows_the_same(self._known[n], known[n], boxes / np.tile(image.shape[1::-1], 2)) for n in alike):
                skipped += 1
            elif len(boxes := boxes[boxes[:, 2:].max(axis=1) >= _SMALLEST_SIDE][:_MOST_ANIMALS]):
                animals += [_cutout(picture.name, image, box, config) for box in boxes]
                prints.append(fingerprints([picture], [seen]))
        return Cutouts(animals, len(prints), skipped, joined(*prints))


def learnable_media(
    sources: Sequence[str | Path], known: Sequence[Record], inspections: Inspections
) -> list[MediaFile]:
    """The photos and videos, less those that are held out, or are the very files of the `known` labelled photos."""
    require_existing(sources)
    known, found = [*known, *_held_out_near(sources)], find_media(sources)
    digests = {seen.digest for seen in inspections.of(known)}
    files = [
        file
        for file in _not_held_out(found, known)
        if not digests or file.is_video or file_digest(file.path) not in digests
    ]
    if not files:
        raise SpacError(f"All {len(found)} photos and videos have labels, or are held out. Give others.")
    if len(files) < len(found):
        log.info("Photos and videos that have labels or are held out, passed over: %d.", len(found) - len(files))
    return files


def _not_held_out(files: Sequence[MediaFile], known: Sequence[Record]) -> list[MediaFile]:
    learned = {video_of(record) for record in known if not _names_held_out(record.split)}
    videos = {video_of(record) for record in known} - learned - {None}
    return [file for file in files if not _is_held_out(file, videos)]


def _record(name: str, image: ImageSource, *boxes: Sequence[float] | Array) -> Record:
    animals = Keypoints.unlabelled(AP10K, np.array(boxes, float))
    return Record(name, name, image, animals, ("animal",) * len(boxes), tuple(range(len(boxes))))


def _names_held_out(name: str | None) -> bool:
    return split_role(name) != TRAIN


def _held_out_near(sources: Sequence[str | Path]) -> list[Record]:
    """The pictures of label files such as test.json, in a source's folder or the one above it."""
    folders = {path if path.is_dir() else path.parent for path in (Path(source).resolve() for source in sources)}
    places = {place for folder in folders for near in (folder, folder.parent) for place in (near, near / "annotations")}
    records: list[Record] = []
    for file in sorted(file for place in places for suffix in _LABEL_SUFFIXES for file in place.glob(f"*{suffix}")):
        if _names_held_out(file.stem):
            try:
                found = read_quietly(file).records
            except SpacError:  # most files are not labels, and nobody asked for this one
                continue
            log.info("The %d pictures of %s are kept out of the unlabelled ones.", len(found), file)
            records += found
    return records


def _is_held_out(file: MediaFile, videos: set[str | None]) -> bool:
    """Whether it lies in a folder such as test/ or val2017/, or is a video, or a frame of one, that is held out."""
    folders = (name for name in PurePosixPath(file.name).parts[:-1] if re.fullmatch(r"[A-Za-z]+[\d_-]*", name))
    video = file.path.stem if file.is_video else video_of(_record(file.name, file.path))
    return any(map(_names_held_out, folders)) or video in videos


def _frames_offered(file: MediaFile) -> int:
    try:
        header = read_video_header(file.path) if file.is_video else None
    except SpacError:  # reading its frames will say why
        return 1
    if header is None:
        return 1
    rate = float(header.rate)
    return math.ceil((header.frames or _UNSTATED_SECONDS * rate) * min(1, _FRAMES_A_SECOND / rate))


def _pictures_of(file: MediaFile, count: int) -> Iterator[Record]:
    if not file.is_video:
        yield _record(file.name, file.path)
        return
    header = read_video_header(file.path)
    every = max(1, int(header.frames // count if header.frames else header.rate // _FRAMES_A_SECOND))
    for frame in islice(read_timed_frames(file.path, every), count):
        name = f"{file.name}/{frame.number}"
        yield _record(name, LoadedPicture(encode_image(frame.image), name))


def _shows_the_same(known: Record, seen: Inspection, boxes: Array) -> bool:
    """Whether a picture that looks like a known one has an animal in the same place, which a fixed camera's need not.

    `boxes` are shares of the picture's sides.
    """
    if not len(known.keypoints):
        return True
    centres = (known.keypoints.boxes[:, None, :2] + known.keypoints.boxes[:, None, 2:] / 2) / np.array(seen.size)
    return bool(((centres >= boxes[:, :2]) & (centres <= boxes[:, :2] + boxes[:, 2:])).all(axis=-1).any())


def _cutout(name: str, image: Array, box: Array, config: ModelConfig) -> Record:
    near = Surroundings.of(image, box_to_crop(box, config.crop_size, config.padding), config.crop_size)
    start, end = move_points(near.to_patch, np.array([box[:2], box[:2] + box[2:]]))
    return _record(name, LoadedPicture(encode_image(near.patch), name), [*start, *(end - start)])
