"""Stand-in stylizers for proving the label guard: faithful ones, and ones that break the first animal's labels.

Each takes a render and a generator. A faulty one gives None where the part that it would damage is out of sight.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from spac.core.arrays import Array
from spac.core.keypoints import VISIBLE
from spac.core.sample import Sample

_LEGS = [
    tuple(f"{side}_{joint}" for joint in leg)
    for side in ("left", "right")
    for leg in (("elbow", "front_paw"), ("knee", "back_paw"))
]


def new_coat(render: Sample, rng: np.random.Generator) -> Array:
    """Patches of two new colours, shaded from the depth. Nothing of the old coat is left, not even the eyes."""
    inside = render.layer("mask") > 0
    first = rng.uniform(40, 230) * np.array([1, rng.uniform(0.7, 1), rng.uniform(0.5, 0.9)])
    coat = np.where(
        _noise(inside.shape, int(rng.integers(15, 90)), rng)[..., None] > 0, first, first * rng.uniform(0.3, 1)
    )
    metres_a_pixel = 2 / _size(render)
    slope = np.hypot(*np.gradient(render.layer("depth"))) / metres_a_pixel
    shading = 0.55 + 0.45 / np.hypot(1, slope)
    return np.where(inside[..., None], coat * shading[..., None], render.image).astype(np.uint8)


def new_light(render: Sample, rng: np.random.Generator) -> Array:
    """Another exposure, contrast and tint, with broad patches of sun and shade."""
    patches = 1 + 0.2 * _noise(render.layer("mask").shape, 4, rng)[..., None]
    lit = (render.image / 255) ** rng.uniform(0.6, 1.5) * patches * rng.uniform(0.7, 1.2) * rng.uniform(0.85, 1.15, 3)
    return (lit.clip(0, 1) * 255).astype(np.uint8)


def blur(render: Sample, rng: np.random.Generator) -> Array:
    return cv2.GaussianBlur(render.image, (0, 0), rng.uniform(1, 2.5) * max(render.layer("mask").shape) / 512)


def new_scenery(render: Sample, rng: np.random.Generator) -> Array:
    """Mirrored scenery with fine texture, and every outline about a pixel astray, as diffusion would leave it."""
    shape = render.layer("mask").shape
    scenery = render.layer("background")[:, ::-1] * (1 + 0.12 * _noise(shape, 150, rng)[..., None])
    picture = np.where(render.layer("mask")[..., None] > 0, render.image, scenery.clip(0, 255).astype(np.uint8))
    rows, columns = (axis + _noise(shape, 20, rng) for axis in np.indices(shape, np.float32))
    return cv2.remap(picture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def head_and_rump_swapped(render: Sample, rng: np.random.Generator) -> Array | None:
    """Each end of the animal is cut off, mirrored, and joined on where the other was."""
    nose, neck, tail = (_point(render, name) for name in ("nose", "neck", "root_of_tail"))
    head, rump = nose + (neck - nose) / 4, tail + (neck - tail) / 8
    radius = rng.uniform(0.18, 0.24) * _size(render)
    if not np.linalg.norm(head - rump) > 2 * radius:
        return None
    pixels = np.dstack(list(np.indices(render.layer("mask").shape)[::-1]))
    ends = [
        (render.layer("mask") == 1) & (np.linalg.norm(pixels - centre, axis=-1) < radius) for centre in (head, rump)
    ]
    picture = _without(render, ends[0] | ends[1])
    for part, old, new in zip(ends, (head, rump), (rump, head), strict=True):
        picture = _paste(picture, render, part, np.array([[-1, 0, new[0] + old[0]], [0, 1, new[1] - old[1]]]))
    return picture


def leg_erased(render: Sample, rng: np.random.Generator) -> Array | None:
    leg = _lower_leg(render, rng)
    return leg and _without(render, leg[0])


def leg_moved(render: Sample, rng: np.random.Generator) -> Array | None:
    """A lower leg swung by 30 to 60 degrees."""
    if not (leg := _lower_leg(render, rng)):
        return None
    part, pivot = leg
    turn = cv2.getRotationMatrix2D(pivot.tolist(), rng.choice((-1, 1)) * rng.uniform(30, 60), 1)
    return _paste(_without(render, part), render, part, turn)


def animal_shifted(render: Sample, rng: np.random.Generator) -> Array:
    """By 5 to 12% of its size: from just enough to make its labels wrong at PCK@0.05."""
    angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(0.05, 0.12) * _size(render)
    shift = np.array([[1, 0, distance * np.cos(angle)], [0, 1, distance * np.sin(angle)]])
    return _paste(_without(render, render.layer("mask") == 1), render, render.layer("mask") == 1, shift)


FAITHFUL = (new_coat, new_light, blur, new_scenery)
FAULTY = (head_and_rump_swapped, leg_erased, leg_moved, animal_shifted)


def restyle(
    render: Sample, stylizer: Callable[[Sample, np.random.Generator], Array | None], rng: np.random.Generator
) -> Array | None:
    """One stylizer's picture. A faulty one is relit too, so that no pixel is left as it was in the render."""
    picture = stylizer(render, rng)
    return picture if picture is None or stylizer in FAITHFUL else new_light(replace(render, image=picture), rng)


def _lower_leg(render: Sample, rng: np.random.Generator) -> tuple[Array, Array] | None:
    """The pixels of a leg whose lower two keypoints are in sight, from a little above them, and its upper end."""
    labels = render.keypoints
    seen = {key for key, flag in zip(labels.skeleton.keys, labels.visibility[0], strict=True) if flag == VISIBLE}
    if not (legs := [leg for leg in _LEGS if seen.issuperset(leg)]):
        return None
    chosen = legs[rng.integers(len(legs))]
    rows, columns = np.nonzero(render.layer("mask") == 1)
    pixels = np.column_stack([columns, rows])
    lines = {leg: np.linspace(*_leg_ends(render, leg), 24) for leg in _LEGS}
    distances = {leg: np.nan_to_num(cdist(pixels, line).min(axis=1), nan=np.inf) for leg, line in lines.items()}
    top, foot = lines[chosen][[0, -1]]
    own = distances[chosen] <= np.minimum(np.min(list(distances.values()), axis=0), 0.08 * _size(render))
    own &= (pixels - top) @ (foot - top) > 0
    part = np.zeros(render.layer("mask").shape, bool)
    part[rows[own], columns[own]] = True
    return part, top


def _leg_ends(render: Sample, leg: tuple[str, ...]) -> tuple[Array, Array]:
    middle, foot = (_point(render, name) for name in leg)
    return middle + (middle - foot) / 3, foot


def _point(render: Sample, name: str) -> Array:
    return render.keypoints.xy[0, render.keypoints.skeleton.keys.index(name)]


def _size(render: Sample) -> float:
    return float(render.keypoints.boxes[0, 2:].max())


def _noise(shape: tuple[int, ...], cells: int, rng: np.random.Generator) -> Array:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def _without(render: Sample, part: Array) -> Array:
    """The soft fringe outside the mask goes too, or a ghost of the outline would stay."""
    fringe = cv2.dilate(part.astype(np.uint8), np.ones((5, 5), np.uint8)).astype(bool) & (render.layer("mask") == 0)
    return np.where((part | fringe)[..., None], render.layer("background"), render.image)


def _paste(picture: Array, render: Sample, part: Array, motion: Array) -> Array:
    layers = np.dstack([render.image, part * np.uint8(255)])
    moved = cv2.warpAffine(layers, motion.astype(float), part.shape[::-1])
    return np.where(moved[..., 3:] > 127, moved[..., :3], picture)
