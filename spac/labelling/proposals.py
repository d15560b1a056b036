"""Proposed keypoints that improve with each accepted picture, as the readout is refitted on features in memory."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from spac.core.arrays import Array
from spac.core.cropping import Surroundings, box_to_crop, move_points, scale_then_shift
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.keypoints import VISIBLE
from spac.core.seeds import stream
from spac.core.skeleton import Skeleton
from spac.labelling.project import HIGHEST_SCORE, IMPORTED, LOWEST_SCORE, OPEN, Box, PictureSource, Point, Project
from spac.models import KeypointModel, heatmaps
from spac.models.backbones import continue_network
from spac.models.decoders import build_decoder
from spac.models.devices import autocast, fastest_dtype
from spac.models.mirroring import unmirrorable_names
from spac.models.pose_model import PoseModel
from spac.training.augmentation import random_framing
from spac.training.batches import Batch
from spac.training.readout import fit_to_features
from spac.training.recipe import Augmentation, Recipe

# With the starter, the views of this many animals take about 450 MB.
MOST_LEARNED, MOST_PROPOSED = 40, 48

_VIEWS = 4  # of an animal that is learned from: as it is, mirrored, and both again in a random framing
_STEPS, _BATCH = 60, 4
_PACE, _HIGHEST_PACE = 0.5, 2.0  # times the root of the number of examples: one alone must only nudge the readout


class Example(NamedTuple):
    """An accepted animal."""

    image: PictureSource
    box: Box
    points: tuple[Point, ...]  # in the skeleton's order


class View(NamedTuple):
    """What the network, but for its readout, makes of one crop."""

    maps: list[torch.Tensor]  # each (1, C, H, W), in half precision on the CPU
    to_cells: Array  # the transform from the picture to the heatmap


class Proposer:
    """A model whose readout is fitted to some examples. The model itself is shared, and never changed."""

    def __init__(self, model: KeypointModel, skeleton: Skeleton, examples: Sequence[Example] = ()) -> None:
        self.model, self.skeleton, self.examples = require_network(model), skeleton, tuple(examples)
        self._mirrors = not unmirrorable_names(skeleton)
        network, (known, theirs) = self.model.network, skeleton.shared_with(model.skeleton)
        self._decoder = build_decoder(network.config, network.backbone.channels, len(skeleton)).eval()
        for name, rows in self._decoder.readout.state_dict().items():
            rows.zero_()[known] = network.decoder.readout.state_dict()[name][theirs].cpu()
        self._placeable = np.isin(np.arange(len(skeleton)), known)
        if examples:
            self._fit(known)
        self.propose = lru_cache(4 * MOST_PROPOSED)(self._propose)

    def _propose(self, image: PictureSource, box: Box, flip_test: bool = True) -> dict[str, Point]:
        """An animal's points by canonical name. One that neither the model nor an example has shown is left open."""
        plain = view(self.model, image, box, 0)
        maps = self._heatmaps(plain)
        if flip_test and self._mirrors:
            mirrored = self._heatmaps(view(self.model, image, box, 1))
            maps = heatmaps.with_mirror(maps, mirrored, self.skeleton.mirror_order)
        cells, scores = (found[0].double().numpy() for found in heatmaps.decode(maps, self.model.config))
        xy = move_points(np.linalg.inv(plain.to_cells), cells).round(2).tolist()
        sureness = scores.clip(LOWEST_SCORE, HIGHEST_SCORE).round(3).tolist()
        return {
            key: Point(x, y, VISIBLE, score) if placeable else OPEN
            for key, (x, y), score, placeable in zip(self.skeleton.keys, xy, sureness, self._placeable, strict=True)
        }

    def fitted_model(self) -> PoseModel:
        """A model of its own that predicts as this proposes."""
        network = continue_network(self.model.network, self.model.skeleton, self.model.config, self.skeleton)
        network.decoder.readout.load_state_dict(self._decoder.readout.state_dict())
        return PoseModel(network.eval(), self.skeleton, self._mirrors)

    def _heatmaps(self, seen: View) -> torch.Tensor:
        with torch.no_grad():
            return heatmaps.probabilities(self._decoder.read([maps.float() for maps in seen.maps]))

    def _fit(self, known: list[int]) -> None:
        numbers = range(0, _VIEWS, 1 if self._mirrors else 2)
        crops = [self._crop(example, number) for example in self.examples for number in numbers]
        lessons = []
        for rows in np.array_split(stream(0, 0, "refit").permutation(len(crops)), -(-len(crops) // _BATCH)):
            maps, points, supervised = zip(*(crops[row] for row in rows), strict=True)
            batch = Batch(torch.empty(0), torch.stack(points), torch.stack(supervised))
            lessons.append(([torch.cat(same) for same in zip(*maps, strict=True)], batch))
            self._placeable |= batch.supervised.any(0).numpy()
        recipe = Recipe(pace=min(_PACE * len(self.examples) ** 0.5, _HIGHEST_PACE))
        fit_to_features(self._decoder, [lessons[step % len(lessons)] for step in range(_STEPS)], known, recipe)

    def _crop(self, example: Example, number: int) -> tuple[list[torch.Tensor], torch.Tensor, torch.Tensor]:
        """One view's maps, its (K, 2) points in cells, and which of them are labelled and inside it."""
        seen = view(self.model, example.image, example.box, number)
        points = np.array(example.points)[self.skeleton.mirror_order if number % 2 else slice(None)]
        cells = move_points(seen.to_cells, points[:, :2])
        inside = ((cells >= -0.5) & (cells <= np.array(self.model.config.heatmap_size) - 0.5)).all(axis=1)
        supervised = inside & (points[:, 2] > 0)
        return seen.maps, torch.tensor(cells * supervised[:, None]).float(), torch.tensor(supervised)


def require_network(model: KeypointModel) -> PoseModel:
    if not isinstance(model, PoseModel):
        raise SpacError("An ONNX export cannot learn from labels. Give the model's folder as --model.")
    return model


def proposer_for(project: Project, model: KeypointModel, earlier: Proposer | None = None) -> Proposer:
    """One fitted to the project's latest accepted animals. That is `earlier` if they have not changed."""
    with project.lock:
        skeleton = project.skeleton
        accepted = (
            Example(project.path(entry), instance.box, tuple(entry.point(instance, key) for key in skeleton.keys))
            for entry in project.entries.values()
            if entry.accepted
            for instance in entry.instances.values()
        )
        examples = tuple(one for one in accepted if any(point.visibility for point in one.points))[-MOST_LEARNED:]
    if earlier and (earlier.model, earlier.skeleton, earlier.examples) == (model, skeleton, examples):
        return earlier
    return Proposer(model, skeleton, examples)


def update_proposals(project: Project, proposer: Proposer, ids: Sequence[int]) -> None:
    """Propose anew, in these pictures, the points that no person has settled. Edits made meanwhile win."""
    with project.lock:
        waiting = [entry for entry in map(project.entry, ids) if entry.waits]
        asked = {(project.path(entry), one.box) for entry in waiting for one in entry.instances.values()}
    found = {animal: proposer.propose(*animal) for animal in sorted(asked)}
    with project.changing():
        for entry in map(project.entry, ids) if project.skeleton == proposer.skeleton else ():
            # Another model's predictions may be better than ours, so only their gaps are filled.
            most = OPEN.score if entry.extras.get(IMPORTED) else HIGHEST_SCORE
            for instance in entry.instances.values():
                for key, point in found.get((project.path(entry), instance.box), {}).items():
                    if entry.point(instance, key).score <= most:
                        x, y = np.clip(point[:2], 0, entry.size).tolist()
                        instance.points[key] = point._replace(x=x, y=y)


@lru_cache(_VIEWS * MOST_LEARNED + 2 * MOST_PROPOSED)
def view(model: PoseModel, image: PictureSource, box: Box, number: int) -> View:
    """View 0 is the plain crop. Odd views are mirrored, and those from 2 on are framed at random."""
    config, to_pixels = model.config, heatmaps.cells_to_crop(model.config)
    to_crop = box_to_crop(np.array(box), config.crop_size, config.padding)
    if number >= 2:
        rng = stream(int(sum(box)) % 2**32, number, "view")
        to_crop = random_framing(np.array(box), config.crop_size, config.padding, Augmentation(part=0), rng)
    if number % 2:
        middle = move_points(to_pixels, (np.array(config.heatmap_size) - 1) / 2)
        to_crop = scale_then_shift((-1, 1), (2 * middle[0], 0)) @ to_crop
    crop = torch.from_numpy(_surroundings(model, image, box).crop(to_crop, config.crop_size)).to(model.device)
    with torch.no_grad(), autocast(model.device, fastest_dtype(model.device)):
        maps = model.network.describe(crop[None].permute(0, 3, 1, 2).float())
    return View([one.to("cpu", torch.half).contiguous() for one in maps], np.linalg.inv(to_pixels) @ to_crop)


@lru_cache(1)
def _surroundings(model: PoseModel, image: PictureSource, box: Box) -> Surroundings:
    size = model.config.crop_size
    return Surroundings.of(read_image(image), box_to_crop(np.array(box), size, model.config.padding), size)
