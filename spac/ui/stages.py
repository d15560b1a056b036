"""The Generate tab's work: one sample, stage by stage, as picture files and captions."""

import threading
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.keypoints import VISIBLE
from spac.core.sample import Sample
from spac.drawing import draw_keypoints
from spac.inference.overlays import draw_predictions
from spac.metrics import pck
from spac.synthesis.workers import RenderPool
from spac.ui import scenes
from spac.ui.cache import Cache
from spac.ui.models import Models
from spac.ui.scenes import SceneChoice
from spac.ui.styles import Painting, Styles
from spac.ui.widgets import note, plural, title

_REMEMBERED_RENDERS = 32
_REJECTED = "Every painting failed the check against the labels, so a dataset would drop this sample."


@dataclass
class Stages:
    pool: RenderPool
    styles: Styles
    models: Models
    cache: Cache

    def __post_init__(self) -> None:
        self._render = lru_cache(_REMEMBERED_RENDERS)(partial(self.pool.run, scenes.render))
        self._turn = lru_cache(_REMEMBERED_RENDERS)(lambda scene: threading.Lock())

    def sample(self, scene: SceneChoice) -> Sample:
        """The scene's render, made once though several stages ask at the same time."""
        with self._turn(scene):
            return self._render(scene)

    def render(self, scene: SceneChoice) -> tuple[str, str]:
        """The plain picture and its caption."""
        sample = self.sample(scene)
        asked, done = scene.overrides.behaviour, sample.origin["behaviour"]
        visible = int((sample.keypoints.visibility == VISIBLE).sum())
        caption = note(
            f"{'Your animal' if scene.rig else title(scene.species)}, {title(done).lower()},",
            f"{sample.origin['habitat'] or 'on your photo'}:",
            f"{plural(int(sample.keypoints.labelled.sum()), 'keypoint')}, {visible} of them in sight.",
            f"This animal has no {asked} pose, so another was drawn." if asked not in (None, done) else None,
        )
        return self.cache.picture(sample.image, "render"), caption

    def finish(self, scene: SceneChoice, style: str) -> tuple[str | None, ...]:
        """Three edge maps, the painting, its labels, the prediction, and a caption."""
        sample = self.sample(scene)
        painting = self.styles.paint(sample, style)
        seen = sample.image if painting.image is None else painting.image
        predicted, score = self._predict(sample, seen)
        pictures = _edges_or_layers(sample, painting) | {
            "painted": painting.image,
            "labels": draw_keypoints(seen, sample.keypoints, boxes=True),
            "prediction": predicted,
        }
        return *self._saved(pictures), note(_painting_note(painting), score)

    def compare(self, scene: SceneChoice) -> tuple[str | None, ...]:
        """Each diffusion style's control and painting, from the same prompt and noise, and a caption."""
        sample = self.sample(scene)
        single, double = (self.styles.paint(sample, style) for style in ("controlnet", "bi-controlnet"))
        pictures = {
            "plain-edges": single.edges.plain if single.edges else None,
            "controlnet": single.image,
            "merged-edges": double.edges.merged if double.edges else None,
            "bi-controlnet": double.image,
        }
        caption = note(f"ControlNet. {_painting_note(single)}") + note(f"Bi-ControlNet. {_painting_note(double)}")
        return *self._saved(pictures), caption

    def mesh(self, scene: SceneChoice) -> str:
        path = self.cache.new_folder() / "animal.glb"
        path.write_bytes(self.pool.run(scenes.mesh_file, scene))
        return str(path)

    def _predict(self, sample: Sample, image: Array) -> tuple[Array | None, str]:
        name, truth = self.models.names[0], sample.keypoints
        try:
            [found] = self.models.model_for_renders(name).predict([image], [truth.boxes], flip_test=False)
        except SpacError as error:
            return None, str(error)
        known = truth.skeleton.shared_with(found.skeleton)[0]
        if len(known) == len(truth.skeleton):
            found = found.on(truth.skeleton)
        drawn = draw_predictions(image, found)
        if not truth.labelled[:, known].any():
            return drawn, f"The model {name} knows none of the labelled keypoints."
        share = pck(found, truth.on(found.skeleton)).mean
        return (
            drawn,
            f"In this synthetic picture, the model {name} puts {share:.0%} of its points on target (PCK@0.05).",
        )

    def _saved(self, pictures: dict[str, Array | None]) -> list[str | None]:
        return [None if image is None else self.cache.picture(image, name) for name, image in pictures.items()]


def _edges_or_layers(sample: Sample, painting: Painting) -> dict[str, Array | None]:
    """Without HED: the two layers that it would trace, and the mask that would merge them."""
    if edges := painting.edges:
        return {"animal-edges": edges.animal, "background-edges": edges.background, "merged-edges": edges.merged}
    inside = sample.layer("mask") > 0
    alone = np.where(inside[..., None], sample.image, np.uint8(128))
    return {"animal": alone, "background": sample.layer("background"), "mask": inside * np.uint8(255)}


def _painting_note(painting: Painting) -> str:
    return _REJECTED if painting.image is None else painting.prompt and f"Prompt: {painting.prompt}."
