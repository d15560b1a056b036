"""Skeletons drawn on pictures, and contact sheets."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from spac.core.arrays import Array
from spac.core.keypoints import Keypoints

_SIDE_COLORS = {"left": (0, 200, 255), "right": (255, 130, 30)}
_MIDLINE_COLOR = (250, 240, 90)
_SUBPIXEL_BITS = 4


def draw_keypoints(image: Array, keypoints: Keypoints, *, min_score: float = 0.0, boxes: bool = False) -> Array:
    """A copy of an RGB picture with skeletons on it: left is blue, right is orange, hidden points are rings."""
    canvas = np.ascontiguousarray(image).copy()
    colors = [_SIDE_COLORS.get(key.split("_")[0], _MIDLINE_COLOR) for key in keypoints.skeleton.keys]
    shown = keypoints.labelled if keypoints.scores is None else keypoints.labelled & ~(keypoints.scores < min_score)
    seen = keypoints.seen
    # OpenCV counts from pixel centres, in fixed point.
    fixed = np.round((np.nan_to_num(keypoints.xy).clip(-1e6, 1e6) - 0.5) * 2**_SUBPIXEL_BITS).astype(int).tolist()
    for animal, (points, box) in enumerate(zip(fixed, keypoints.boxes, strict=True)):
        left, top, width, height = np.nan_to_num(box).clip(-1e6, 1e6).round().astype(int).tolist()
        line = max(1, round(min(max(width, height), max(image.shape)) / 220))
        if boxes:
            cv2.rectangle(canvas, (left, top), (left + width, top + height), (255, 255, 255), line)
        for a, b in keypoints.skeleton.edges:
            if shown[animal, a] and shown[animal, b]:
                color = colors[a] if colors[b] == _MIDLINE_COLOR else colors[b]
                cv2.line(canvas, points[a], points[b], color, line, cv2.LINE_AA, _SUBPIXEL_BITS)
        for point in np.flatnonzero(shown[animal]):
            fill = cv2.FILLED if seen[animal, point] else line
            radius = (2 * line + 1) << _SUBPIXEL_BITS
            cv2.circle(canvas, points[point], radius, colors[point], fill, cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas


def contact_sheet(
    images: Sequence[Array], captions: Sequence[str] = (), *, columns: int | None = None, tile: int = 256
) -> Array:
    """RGB pictures in a grid of square tiles, each shown whole."""
    columns = columns or max(1, math.ceil(math.sqrt(len(images))))
    sheet = Image.new("RGB", (columns * tile, max(1, math.ceil(len(images) / columns)) * tile))
    for index, image in enumerate(images):
        cell = ImageOps.pad(Image.fromarray(image), (tile, tile))
        if captions:
            ImageDraw.Draw(cell).text((4, 2), captions[index], font_size=13, stroke_width=2, stroke_fill="black")
        sheet.paste(cell, (index % columns * tile, index // columns * tile))
    return np.array(sheet)
