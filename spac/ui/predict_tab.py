"""The Predict tab: a photo or a short video in, skeletons and numbers out."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from spac.core.errors import SpacError
from spac.core.images import IMAGE_SUFFIXES, read_header
from spac.formats import write_predictions
from spac.formats.readers import read_quietly
from spac.inference import prediction
from spac.inference.detector import whole_frames
from spac.inference.media import MediaFile
from spac.inference.status import InputStatus
from spac.inference.video import VIDEO_SUFFIXES, read_frames, read_video_header
from spac.ui import limits
from spac.ui.cache import Cache
from spac.ui.models import Models
from spac.ui.widgets import explained, note, plural

_MOST_SKIPPED = 40  # frames decoded for each one predicted, whatever rate the file claims
_DOWNLOADS = {"coco": "keypoints.json", "csv": "keypoints.csv", "deeplabcut": "keypoints-deeplabcut.csv"}
_WELCOME = note(
    f"Up to {limits.UPLOAD_BYTES // 2**20} MB. Of a video, about the first {limits.VIDEO_FRAMES // limits.VIDEO_RATE}",
    f"seconds are used. Your files are deleted after {limits.CACHE_SECONDS // 60} minutes.",
)


def build(models: Models, cache: Cache, make_example: Callable[[], str]) -> None:
    def predict(file: str | None, model: str, whole_frame: bool) -> tuple[Any, ...]:
        if not file:
            raise SpacError("Drop a photo or a video first.")
        media = MediaFile(Path(file), Path(file).name)
        overlay, summary, numbers = _predict(media, models, model, whole_frame, cache.new_folder())
        return (
            gr.update(value=None if media.is_video else overlay, visible=not media.is_video),
            gr.update(value=overlay if media.is_video else None, visible=media.is_video),
            cache.without_folders(summary),
            gr.update(value=numbers, visible=True),
        )

    with gr.Row(elem_classes="split"):
        with gr.Column():
            file = gr.File(
                label="Photo or video", file_types=sorted(IMAGE_SUFFIXES | VIDEO_SUFFIXES), height=190, elem_id="media"
            )
            hint = None if models.names[1:] else "`spac app --model` adds ViTPose or HRNet checkpoints."
            model = gr.Dropdown(models.names, label="Model", info=hint, filterable=False)
            whole_frame = gr.Checkbox(label="One animal fills the frame", info="For species that the detector misses.")
            start = gr.Button("Find keypoints", variant="primary")
            example = gr.Button("No photo at hand? Try a render", size="md")
            gr.HTML(_WELCOME)
        with gr.Column():
            photo = gr.Image(
                label="Skeletons", interactive=False, buttons=["fullscreen", "download"], elem_classes="screen"
            )
            video = gr.Video(
                label="Skeletons", interactive=False, visible=False, autoplay=True, loop=True, buttons=["download"],
                elem_classes="screen",
            )  # fmt: skip
            summary = gr.HTML(note("The animal's left is drawn in blue, and its right in orange."), elem_id="found")
            numbers = gr.File(label="The numbers", file_count="multiple", interactive=False, visible=False)
    call = (explained(predict, cache), [file, model, whole_frame], [photo, video, summary, numbers])
    gr.on([start.click, file.upload], *call, trigger_mode="always_last", show_progress_on=[photo, video])
    filled = example.click(
        explained(make_example, cache), None, file, api_visibility="undocumented", api_name="example"
    )
    filled.success(*call, api_visibility="private", show_progress_on=[photo, video])


def _predict(media: MediaFile, models: Models, name: str, whole_frame: bool, out: Path) -> tuple[str, str, list[str]]:
    """The overlay, a summary, and a file in each format."""
    options, sampling = _video_options(media.path) if media.is_video else _photo_options(media.path)
    model, find = models.keypoint_model(name), whole_frames if whole_frame else models.detector()

    files = {format: out / file for format, file in _DOWNLOADS.items()}
    try:
        result = prediction.predict(
            media.path,
            out=files["coco"],
            model=model,
            detector=find,
            animals=limits.ANIMALS,
            overlays=out / "drawn",
            **options,
        )
    except SpacError as error:
        raise SpacError(f"Cannot read {media.name}: it is damaged or cut short.") from error
    [status], [overlay] = result.statuses, (out / "drawn").glob("*.[jm]p[g4]")
    if not status.animals:
        return str(overlay), note("No animal was found. If there is one, tick “One animal fills the frame”."), []
    found = read_quietly(files["coco"])
    for format in list(files)[1:]:
        write_predictions(found.records, found.skeleton, format, files[format])
    return str(overlay), note(_count(status), sampling, status.problem), list(map(str, files.values()))


def _photo_options(path: Path) -> tuple[dict[str, Any], str]:
    if math.prod(read_header(path).size) > limits.PHOTO_PIXELS:
        raise SpacError(f"This photo has over {limits.PHOTO_PIXELS // 10**6} megapixels. Scale it down.")
    return {}, ""


def _video_options(path: Path) -> tuple[dict[str, Any], str]:
    header = read_video_header(path)
    if math.prod(next(read_frames(path)).shape[:2]) > limits.VIDEO_PIXELS:
        raise SpacError("This video is larger than 4K. Scale it down.")
    every = min(max(1, round(header.rate / limits.VIDEO_RATE)), _MOST_SKIPPED)
    sampling = f"One frame in {every} was predicted." if every > 1 else ""
    if header.frames is None or header.frames > every * limits.VIDEO_FRAMES:
        seconds = float(every * limits.VIDEO_FRAMES / header.rate)
        sampling += f" This page stops after {seconds:.0f} s, and `spac predict` takes whole videos."
    return {"every": every, "max_frames": limits.VIDEO_FRAMES}, sampling


def _count(status: InputStatus) -> str:
    frames = f" in {status.pictures} frames" if status.pictures > 1 else ""
    capped = f" This page keeps at most {limits.ANIMALS}." if status.animals >= limits.ANIMALS else ""
    return f"Found {plural(status.animals, 'animal')}{frames}.{capped}"
