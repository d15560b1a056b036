"""Pictures and videos with the predictions drawn on them."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby
from pathlib import Path, PurePosixPath

import cv2

from spac.core.arrays import Array
from spac.core.images import save_image
from spac.core.keypoints import Keypoints
from spac.core.skeleton import AP10K, SKELETONS
from spac.drawing import draw_keypoints
from spac.inference.media import OVERLAY_MARK
from spac.inference.pictures import Picture
from spac.inference.video import VideoWriter

MIN_DRAWN_SCORE = 0.3


def draw_predictions(image: Array, found: Keypoints, *, boxes: bool = False) -> Array:
    """The sure points. Of both built-in skeletons, which nearly coincide, only AP-10K's is drawn."""
    shown = found.on(AP10K) if found.skeleton.keys == SKELETONS["both"].keys else found
    return draw_keypoints(image, shown, min_score=MIN_DRAWN_SCORE, boxes=boxes)


def with_overlays(pictures: Iterable[Picture], folder: Path) -> Iterator[Picture]:
    """Pass the pictures on, leaving a JPEG in `folder` for each photo and an MP4 for each video."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OVERLAY_MARK).touch()
    taken: set[str] = set()
    for video, alike in groupby(pictures, key=lambda picture: picture.video):
        if video is None:
            for picture in alike:
                save_image(_drawn(picture), folder / _free_name(picture.record.name, ".jpg", taken))
                yield picture
            continue
        first = next(alike)
        (path := folder / _free_name(video, ".mp4", taken)).parent.mkdir(parents=True, exist_ok=True)
        with closing(VideoWriter(path, first.rate)) as writer:
            for number, picture in enumerate(chain([first], alike)):
                writer.write(_drawn(picture), float(number / first.rate))
                yield picture


def _drawn(picture: Picture) -> Array:
    record = picture.record
    canvas = draw_predictions(picture.image, record.keypoints, boxes=True)
    scale = max(0.5, max(canvas.shape) / 1200)
    for track, box in zip(record.track_ids or (), record.keypoints.boxes, strict=False):
        corner = (int(box[0] + 6 * scale), int(box[1] + 28 * scale))
        cv2.putText(canvas, str(track), corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), round(3 * scale))
    return canvas


def _free_name(name: str, suffix: str, taken: set[str]) -> str:
    """A relative path that no other overlay has. A label file's names may point anywhere, so `..` is dropped."""
    parts = [part.replace(":", "") for part in PurePosixPath(name).parts if part.strip("./")]
    stem = PurePosixPath(*parts or ["picture"]).with_suffix("")
    free, copies = f"{stem}{suffix}", 1
    while free.lower() in taken:
        copies += 1
        free = f"{stem}-{copies}{suffix}"
    taken.add(free.lower())
    return free
