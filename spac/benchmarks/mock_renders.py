"""Flat stick animals with every layer of a render, for work that needs no renderer."""

import cv2
import numpy as np

from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.sample import Sample
from spac.core.skeleton import AP10K

# AP-10K's keypoints on an animal that faces left, as shares of the picture's sides.
_LAYOUT = np.array([
    (0.17, 0.22), (0.20, 0.21), (0.12, 0.32), (0.33, 0.42), (0.80, 0.42),
    (0.34, 0.55), (0.30, 0.70), (0.27, 0.87), (0.42, 0.55), (0.44, 0.70), (0.45, 0.87),
    (0.67, 0.55), (0.65, 0.70), (0.63, 0.87), (0.77, 0.55), (0.81, 0.70), (0.83, 0.87),
])  # fmt: skip


def mock_render(index: int, size: tuple[int, int] = (512, 512)) -> Sample:
    """A striped animal on mottled ground. Each index has its own pose and background."""
    rng = np.random.default_rng(index)
    width, height = size
    xy = (_LAYOUT + rng.normal(0, 0.01, _LAYOUT.shape)) * size
    mask, points = np.zeros((height, width), np.uint8), xy.astype(int).tolist()
    for a, b in AP10K.edges:
        cv2.line(mask, points[a], points[b], 1, max(2, round(min(size) * (0.2 if (a, b) == (3, 4) else 0.05))))
    background = cv2.resize(rng.integers(70, 160, (12, 12, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
    across = np.linspace(0, 1, width, dtype=np.float32)
    coat = np.where(np.sin(across * 90) > 0, 235, 20).astype(np.uint8)[:, None]
    return Sample(
        image=np.where(mask[..., None], coat, background),
        keypoints=Keypoints(
            AP10K, xy[None], np.full((1, len(AP10K)), VISIBLE), np.array([cv2.boundingRect(mask)], float)
        ),
        species=("zebra",),
        mask=mask,
        depth=mask * (4 + across),
        background=background,
        origin={"seed": 0, "index": index, "night": False, "habitat": "savanna"},
    )
