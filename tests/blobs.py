"""Bright squares that stand for animals, with a detector and a keypoint model that find them without torch."""

from fractions import Fraction

import av
import cv2
import numpy as np

from spac.core.dataset import Record
from spac.core.images import save_image
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.skeleton import Skeleton
from spac.formats import write_predictions

SKELETON = Skeleton.from_names(["nose", "left_eye", "right_eye", "withers"], [(0, 1), (0, 2)])
_PLACES = np.array([[0.5, 0.5], [0.25, 0.25], [0.75, 0.25], [0.5, 0.9]])


def picture(*boxes, size=(160, 96)):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for left, top, width, height in boxes:
        image[top : top + height, left : left + width] = 255
    return image


def find_blobs(images):
    parts = (cv2.connectedComponentsWithStats((image[..., 0] > 128).astype(np.uint8))[2] for image in images)
    return [stats[1:, :4].astype(float) for stats in parts]


find_blobs.fingerprint = "blobs"


def points_in(boxes, scores=None):
    boxes = np.array(boxes, float).reshape(-1, 4)
    xy = boxes[:, None, :2] + _PLACES * boxes[:, None, 2:]
    scores = None if scores is None else np.full(xy.shape[:2], scores)
    return Keypoints(SKELETON, xy, np.full(xy.shape[:2], VISIBLE, np.int8), boxes, scores)


class BlobModel:
    skeleton, fingerprint = SKELETON, "blobs"

    def __init__(self):
        self.calls = []

    def predict(self, images, boxes, *, flip_test=True):
        self.calls.append((len(images), flip_test))
        return [points_in(found, 0.9) for found in boxes]


class SeeingModel(BlobModel):
    """Looks at the pixels, as a network does: it finds the colour that fills most of the box, and is known by it."""

    mirrorable = True

    def inspect(self, images, boxes, *, flip_test=True):
        for _ in images:  # singly, however the frames of a video are batched
            self.calls.append((1, flip_test))
        return list(map(self._inspect, images, boxes))

    def _inspect(self, image, boxes):
        found, looks = [points_in([], 0)], np.zeros((len(boxes), 4))
        for box, look in zip(boxes, looks, strict=True):
            start, end = (box[:2] - 0.15 * box[2:]).clip(0).astype(int), (box[:2] + 1.15 * box[2:] + 1).astype(int)
            colours = (image[start[1] : end[1], start[0] : end[0]] > 128) @ [1, 2, 0]
            look[colour := np.bincount(colours[colours > 0], minlength=1).argmax()] = 1
            seen = np.add(cv2.boundingRect((colours == colour).astype(np.uint8)), [*start, 0, 0])
            found.append(points_in(seen, 0.9 if colour else 0.35))
        return Keypoints.concatenate(found), np.empty((len(boxes), len(SKELETON), 0, 3)), 0.3 + looks


def record(id, name, keypoints, animal_ids=None, species="zebra", image=None, split=None):
    ids = tuple(animal_ids or (100 * id + n for n in range(len(keypoints))))
    return Record(id, name, image, keypoints, (species,) * len(keypoints), ids, size=(160, 96), split=split)


def write_labels(folder, boxes_by_name, name="labels.json", first_id=11):
    records = []
    for id, (file, boxes) in enumerate(boxes_by_name.items(), first_id):
        save_image(picture(*boxes), folder / file)
        records.append(record(id, file, points_in(boxes), image=folder / file))
    write_predictions(records, SKELETON, "coco", folder / name)
    return folder / name


def write_video(path, frames, rotation=0, codec="libx264", *, rate=10, ticks=None, mirrored=False, aspect=None):
    """`ticks` are the frames' times, in steps of 1 / `rate` seconds."""
    with av.open(str(path), "w") as video:
        stream = video.add_stream(codec, Fraction(rate), options={"crf": "5"} if codec == "libx264" else {})
        for number, image in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
                stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
                if rotation or mirrored:
                    stream.set_display_rotation(rotation, hflip=mirrored)
                if aspect:
                    stream.codec_context.sample_aspect_ratio = aspect
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts = ticks[number] if ticks else number
            video.mux(stream.encode(frame))
        video.mux(stream.encode(None))
    return path
