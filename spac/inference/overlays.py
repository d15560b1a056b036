"""Pictures and videos with the predictions drawn on them."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.images import encode_image, read_image
from spac.core.keypoints import Keypoints
from spac.core.outputs import STAMP_BYTES, has_stamp, stamp_file
from spac.core.skeleton import SKELETONS
from spac.drawing import draw_keypoints
from spac.inference.journal import Journal
from spac.inference.media import OVERLAY, Input, free_names
from spac.inference.results import Results
from spac.inference.sightings import Scene
from spac.inference.video import VideoWriter, read_timed_frames, read_video_header

log = logging.getLogger(__name__)

MIN_DRAWN_SCORE = 0.3


def draw_predictions(image: Array, found: Keypoints, *, boxes: bool = False) -> Array:
    """The sure points."""
    return draw_keypoints(image, drawn_keypoints(found), min_score=MIN_DRAWN_SCORE, boxes=boxes)


def drawn_keypoints(found: Keypoints) -> Keypoints:
    """Of the joined built-in skeletons, a primate is drawn with OpenMonkey's and any other animal with AP-10K's."""
    if found.skeleton.keys not in (SKELETONS["both"].keys, SKELETONS["full"].keys):
        return found
    pawless = ~found.labelled[:, found.skeleton.keys.index("left_front_paw")]  # how a file shows a primate
    primate = pawless if found.primate is None else found.primate
    return replace(found.on(SKELETONS["both"]), primate=primate).by_body_plan()


def place_overlays(inputs: Sequence[Input], folder: Path, journal: Journal) -> dict[Input, Path]:
    """Where each input's overlay goes. Nothing but an overlay is ever drawn over, whatever the options."""
    names = free_names((one.record.name, ".mp4" if one.is_video else ".jpg") for one in inputs)
    places = {one: folder / name for one, name in zip(inputs, names, strict=True)}
    for path in places.values():
        _require_overlay(path)
        journal.require_replaceable(path)
    return places


def draw_overlays(places: dict[Input, Path], results: Results, every: int) -> None:
    """A JPEG for each photo and an MP4 for each video, unless it is there already. One that fails stops no other."""
    from av import FFmpegError

    failed, journal = [], results.journal
    for one, path in places.items():
        made_from = f"{journal.key(one)} {results.chosen and results.chosen.keys} {journal.holds(one)}"
        if not journal.holds(one) or made_from in journal.sources_of(path):
            continue
        try:
            with journal.writing(path, made_from) as partial:
                if one.is_video:
                    _draw_video(one, partial, results, every)
                else:
                    [scene] = results.scenes(one)
                    partial.write_bytes(encode_image(_drawn(read_image(one.record.image), scene, results)))
                stamp_file(partial, OVERLAY)
                _require_overlay(path)
        except (SpacError, OSError, FFmpegError) as error:
            log.warning("Cannot draw %s: %s", path, error)
            failed.append(path)
    if failed:
        raise SpacError(
            f"The keypoints are written, but not {len(failed)} of the overlays, such as {failed[0]}. "
            "The same command tries only those again."
        )


def _require_overlay(path: Path) -> None:
    if path.exists() and not has_stamp(path, OVERLAY):
        raise SpacError(f"{path} already holds something else than an overlay. Choose another --overlays folder.")


def _draw_video(one: Input, path: Path, results: Results, every: int) -> None:
    source = Path(one.place)
    frames = read_timed_frames(source, every, on_damage=lambda _: None)
    with closing(VideoWriter(path, read_video_header(source).rate / every)) as writer:
        for scene, frame in zip(results.scenes(one), frames, strict=False):
            writer.write(_drawn(frame.image, scene, results), frame.time)
    with path.open("ab") as file:
        file.write((8 + STAMP_BYTES).to_bytes(4) + b"free")  # an MP4 box that players pass over, for the stamp


def _drawn(image: Array, scene: Scene, results: Results) -> Array:
    canvas = draw_predictions(image, results.keypoints(scene), boxes=True)
    scale = max(0.5, max(canvas.shape) / 1200)
    for one in scene.sightings:
        if one.track:
            corner, font = (int(one.box[0] + 6 * scale), int(one.box[1] + 28 * scale)), cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(canvas, str(one.track), corner, font, scale, (255, 255, 255), round(3 * scale))
    return canvas
