"""The pictures of labels that were made on a video, and that name them as `walk.mp4/000022`."""

from dataclasses import dataclass, replace
from pathlib import Path

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import encode_image
from spac.inference.video import is_video, read_video_header, seek_frame


@dataclass(frozen=True)
class _Frame:
    video: Path
    time: float

    def read_bytes(self) -> bytes:
        if (frame := seek_frame(self.video, round(self.time * read_video_header(self.video).rate))) is None:
            raise SpacError(f"{self.video} ends before {self.time:g} seconds, where it has labels.")
        return encode_image(frame.image)

    def __str__(self) -> str:
        return f"{self.video} at {self.time:g} seconds"


def with_video_frames(dataset: Dataset) -> Dataset:
    """Each record that states its time reads its picture from the video beside the labels."""

    def found(record: Record) -> Record:
        if record.time is None or not isinstance(record.image, Path):
            return record
        video = record.image.parent
        return replace(record, image=_Frame(video, record.time)) if video.is_file() and is_video(video) else record

    return replace(dataset, records=tuple(map(found, dataset.records)))
