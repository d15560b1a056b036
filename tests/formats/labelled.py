"""Small labelled projects for the tests of label files."""

import json

import numpy as np
from PIL import Image

NAMES = ["nose", "left_eye", "right_eye"]
POINTS = [20.5, 30.25, 2, 30, 10, 1, 0, 0, 0]


def save_photo(path, size=(64, 48), seed=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    blotches = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(blotches).resize(size, Image.Resampling.BILINEAR).save(path, **options)
    return path


def save_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def coco(files=("a.jpg",), names=NAMES, points=POINTS, size=(64, 48), **fields):
    """A COCO file's content with one zebra in each picture. `fields` go into every annotation."""
    animal = {"category_id": 7, "bbox": [5, 5, 40, 30], "keypoints": points} | fields
    return {
        "images": [{"id": 10 + n, "file_name": f, "width": size[0], "height": size[1]} for n, f in enumerate(files)],
        "annotations": [{"id": 100 + n, "image_id": 10 + n} | animal for n in range(len(files))],
        "categories": [{"id": 7, "name": "zebra", "keypoints": names, "skeleton": [[1, 2]]}],
    }


def mentions(lines, *words):
    return any(all(word in line for word in words) for line in lines)
