"""Where each of a skeleton's keypoints sits on the bodies of a dataset, and which sit nowhere."""

import logging
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from spac.animals.building import typical_animal
from spac.animals.places import with_places
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.images import encode_image
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.outputs import is_replaceable, write_stamped
from spac.core.skeleton import SKELETONS, Skeleton
from spac.drawing import draw_keypoints
from spac.synthesis.rig_preview import bare_sketch, stride_pose
from spac.synthesis.scene_settings import SceneSettings, load_inputs

log = logging.getLogger(__name__)

_PREVIEW, _JOB = "keypoints.png", "places"
_VIEWS = ((180, 0), (-60, 25))  # azimuth and elevation: the left side, and the right from ahead and above
_MARGIN, _ROW = 150, 16  # pixels


def report_unplaced(scene: SceneSettings) -> bool:
    """Warn of the keypoints that some body will leave unlabelled, and tell if there are any."""
    lacking: dict[tuple[str, ...], list[str]] = {}
    for species, kind in zip(scene.species_names, load_inputs(scene).kinds, strict=True):
        has = SKELETONS["full"].keys + tuple(dict(scene.places))
        if isinstance(kind, Animal):
            has = with_places(kind, scene.places).anchors.names
        if names := scene.skeleton.names_outside(Skeleton.from_names(dict.fromkeys(has))):
            lacking.setdefault(names, []).append(species)
    for names, bodies in lacking.items():
        log.warning(
            "With no place on the %s, these are left unlabelled: %s (%d of %d keypoints). Place them in a skeleton "
            'file, under [places], as in NAME = { part = "tail", along = 0.5, side = "top" }.',
            ", ".join(bodies), ", ".join(names), len(names), len(scene.skeleton),
        )  # fmt: skip
    return bool(lacking)


def leave_places_preview(scene: SceneSettings, folder: Path) -> None:
    """A row for each species, in mid-stride."""
    if not is_replaceable(path := folder / _PREVIEW, _JOB):
        log.warning("%s is kept, as it is not SPAC's own preview. Delete it to get one.", path)
        return
    animals = (with_places(typical_animal(kind), scene.places) for kind in load_inputs(scene).kinds)
    rows = [np.hstack([_named_sketch(animal, scene.skeleton, *view) for view in _VIEWS]) for animal in animals]
    write_stamped(path, encode_image(np.vstack(rows), "PNG"), _JOB)
    log.info("%s shows where the keypoints sit.", path)


def _named_sketch(animal: Animal, skeleton: Skeleton, azimuth: float, elevation: float) -> Array:
    """The names stand in the margins, each with a line to its point."""
    image, xy, _ = bare_sketch(animal, stride_pose(), azimuth, elevation)
    side, own = len(image), Skeleton.from_names(animal.anchors.names)
    keypoints = Keypoints(own, xy[None], np.full((1, len(own)), VISIBLE), np.array([[0, 0, side, side]]) * 0.6)
    keypoints = keypoints.on(skeleton)
    padding = ((0, max(0, _ROW * (len(skeleton) // 2 + 2) - side)), (_MARGIN, _MARGIN), (0, 0))
    sheet = Image.fromarray(np.pad(draw_keypoints(image, keypoints), padding, constant_values=40))
    pen, points = ImageDraw.Draw(sheet), keypoints.xy[0] + (_MARGIN, 0)
    across = sorted(np.flatnonzero(keypoints.labelled[0]), key=lambda index: points[index, 0])
    for half, x, anchor in zip(np.array_split(across, 2), (_MARGIN - 4, _MARGIN + side + 4), ("rm", "lm"), strict=True):
        rows = np.linspace(0, sheet.height, len(half) + 2)[1:-1]
        for index, y in zip(sorted(half, key=lambda index: points[index, 1]), rows, strict=True):
            pen.line([(x, y), tuple(points[index])], fill=(225, 225, 225))
            pen.text((x, y), skeleton.names[index][:24], anchor=anchor, font_size=12)
    pen.text((_MARGIN + 4, 2), animal.species, font_size=13)
    return np.array(sheet)
