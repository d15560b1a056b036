"""From labelled photos to the settings and files of a scene like theirs."""

import logging
import math
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from spac.animals.building import typical_animal
from spac.animals.species import SPECIES_NAMES, Species, species_text
from spac.core.arrays import Array
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.images import encode_image, read_reduced
from spac.core.keypoints import Keypoints
from spac.core.outputs import write_whole
from spac.core.places import places_on
from spac.core.seeds import stream
from spac.core.skeleton import Skeleton, canonical_name
from spac.core.splits import TRAIN, split_role
from spac.evaluation.groups import accepted_labels
from spac.formats.cards import spell_command
from spac.formats.skeleton_files import skeleton_text
from spac.models import load_model
from spac.models.backbones import continue_network
from spac.models.devices import fastest_dtype
from spac.models.mirroring import unmirrorable_names
from spac.models.pose_model import PoseModel
from spac.synthesis.like.colours import coats_like, cut_background, is_grey
from spac.synthesis.like.lifting import lift
from spac.synthesis.like.matching import match_poses
from spac.synthesis.like.probes import render_probe
from spac.synthesis.scene_ranges import SceneOverrides, several
from spac.synthesis.scene_settings import SceneSettings, load_inputs
from spac.synthesis.scenes import render_sample
from spac.synthesis.workers import RenderPool
from spac.training.batches import CropMaker
from spac.training.readout import fit_readout
from spac.training.recipe import Recipe
from spac.training.splits import usable

log = logging.getLogger(__name__)

FOLDER = "like"
_MOST_PHOTOS, _LARGEST_SIDE = 40, 1024
_PROBES, _PROBES_A_SPECIES, _PROBE_SIZE = 64, 4, (320, 320)
_LEAST_AGREEMENT = 0.5
_PORTRAIT = SceneOverrides(herd=1, occluders=False, night=0)
_SIZES = {"legs": ("length",), "trunk": ("length",), "neck": ("length",), "head": ("length", "depth", "width")}


class Photos:
    """Labelled photos, and what the starter model makes of their animals."""

    def __init__(self, labels: Dataset, starter: PoseModel) -> None:
        self.labels = labels
        self.images, self.boxes, inspected = [], [], []
        for record in labels.records:
            image = record.load().image
            record.require_size(image.shape[1::-1])
            self.images.append(np.array(read_reduced(record.image, _LARGEST_SIDE)))
            self.boxes.append(record.keypoints.boxes * len(self.images[-1]) / len(image))
            inspected += starter.inspect([self.images[-1]], [self.boxes[-1][usable(record.keypoints)]])
        self.seen = [keypoints for keypoints, _, _ in inspected]
        self.features = np.concatenate([features for _, _, features in inspected])


@contextmanager
def scene_like(
    labels: Dataset, asked: SceneSettings, out: Path, pool: RenderPool, device: str | None
) -> Iterator[SceneSettings]:
    """`asked`, with what it leaves open taken from the photos. Afterwards its files are kept in `out`."""
    labels = _training_photos(labels)
    asked = asked if asked.species or asked.animals else replace(asked, species=_candidates(labels))
    asked.validate()
    log.info("Looking at %d labelled photos.", len(labels))
    starter = load_model("starter", device)
    assert isinstance(starter, PoseModel)
    photos = Photos(labels, starter)
    with TemporaryDirectory(prefix="spac-like-") as name:
        scratch = Path(name)
        scene = _with_nearest_body(asked, photos, starter, pool)
        scene, found = _with_build_and_views(scene, photos, scratch)
        scene, placed = _with_places(scene, photos, starter, pool, scratch)
        scene, cut = _with_backgrounds(scene, photos, scratch)
        report = "\n".join([*found, *cut, *placed])
        log.info("%s", report)
        write_whole(scratch / "found.txt", f"{report}\n\nTo use these files, run here:\n{_command(scene, scratch)}\n")
        yield scene
        for file in scratch.rglob("*.*"):
            if not (kept := out / FOLDER / file.relative_to(scratch)).exists():  # the user may have edited it
                write_whole(kept, file.read_bytes())
    log.info("The files to edit and use again are in %s. found.txt gives the command.", out / FOLDER)


def _training_photos(labels: Dataset) -> Dataset:
    """An even choice of them, if there are many."""
    records = [
        record for record in accepted_labels(labels).records
        if split_role(record.split) == TRAIN and usable(record.keypoints).any()
    ]  # fmt: skip
    if not records:
        raise SpacError("--like needs labelled training photos. It never looks at a validation or test split.")
    return Dataset(labels.skeleton, tuple(records[:: -(-len(records) // _MOST_PHOTOS)]))


def _candidates(labels: Dataset) -> tuple[str, ...]:
    """The built-in species that the labels name, or else all of them."""
    named = {canonical_name(name).replace("_", "-") for record in labels.records for name in record.species}
    return tuple(sorted(named)) if named <= set(SPECIES_NAMES) else SPECIES_NAMES


def _with_nearest_body(scene: SceneSettings, photos: Photos, starter: PoseModel, pool: RenderPool) -> SceneSettings:
    """Only that one of its species and animals whose renders look most like the photos to the starter's backbone."""
    sources, best = scene.species + scene.animals, 0
    if len(sources) > 1:
        views = _PORTRAIT.but(azimuth=(30, 110), elevation=(0, 15))
        lineup = replace(scene, count=_PROBES_A_SPECIES * len(sources), size=_PROBE_SIZE, overrides=views)
        renders = list(pool.map(partial(render_sample, lineup), range(lineup.count)))
        features = starter.features([one.image for one in renders], [one.keypoints.boxes for one in renders])
        best = _nearest_group(features.reshape(len(sources), _PROBES_A_SPECIES, -1), photos.features.mean(axis=0))
    if best < len(scene.species):
        return replace(scene, species=(scene.species[best],), animals=())
    return replace(scene, species=(), animals=(scene.animals[best - len(scene.species)],))


def _nearest_group(groups: Array, point: Array) -> int:
    """Of (G, N, C) features. What varies within a group, such as pose and scenery, counts for little."""
    within = (groups - groups.mean(axis=1, keepdims=True)).reshape(-1, len(point))
    spread = within.T @ within / len(within) + (within.var() + 1e-9) * np.eye(len(point))
    gaps = groups.mean(axis=1) - point
    return int((gaps.T * np.linalg.solve(spread, gaps.T)).sum(axis=0).argmin())


def _with_build_and_views(scene: SceneSettings, photos: Photos, folder: Path) -> tuple[SceneSettings, list[str]]:
    """A built-in species is fitted to the photos. A user's own species file or rig stays as it is."""
    inputs = load_inputs(scene)
    kind, animal = inputs.kinds[0], typical_animal(inputs.kinds[0])
    prior = inputs.prior_for(animal.plan, scene.poses)
    never = kind.never if isinstance(kind, Species) else ()
    matches = match_poses(Keypoints.concatenate(photos.seen), animal, prior, never, stream(scene.seed, 0, "matching"))
    found = [f"Nearest body: {animal.species}"]
    if isinstance(kind, Species) and not scene.species[0].lower().endswith(".toml"):
        factors, coats = matches.proportions(), coats_like(kind, photos.images, photos.seen)
        never = (*never, *matches.unseen(name for name in prior.behaviours if name not in never))
        fields: dict[str, Any] = {"base": kind.name, "never": never, "coats": coats}
        for part, factor in factors.items():
            fields[part] = {size: round(getattr(getattr(kind, part), size) * factor, 3) for size in _SIZES[part]}
        write_whole(file := folder / "species.toml", species_text({"name": kind.name} | fields))
        scene = replace(scene, species=(str(file),))
        found += [
            "Proportions: " + ", ".join(f"{part} {factor - 1:+.0%}" for part, factor in factors.items()),
            "Behaviours: " + ", ".join(name for name in prior.behaviours if name not in never),
            "Coat colours: " + " ".join(coats[0]["colors"] + list(coats[0].get("pattern_colors", ()))),
        ]
    ranges = matches.ranges().but(night=round(float(np.mean([is_grey(image) for image in photos.images])), 2))
    found.append("Views: " + spell_command("", ranges.given).removeprefix("spac "))
    return replace(scene, overrides=ranges.but(**scene.overrides.given)), found


def _with_places(
    scene: SceneSettings, photos: Photos, starter: PoseModel, pool: RenderPool, folder: Path
) -> tuple[SceneSettings, list[str]]:
    """Teach the starter's last layer the user's keypoints, and see where it then puts them on renders."""
    skeleton, animal = photos.labels.skeleton, typical_animal(load_inputs(scene).kinds[0])
    network = continue_network(starter.network, starter.skeleton, starter.config, skeleton).to(starter.device)
    maker = CropMaker([photos.labels], skeleton, starter.config, Recipe(), scene.seed, "like")
    fit_readout(network, maker, [], fastest_dtype(starter.device), math.inf)
    model = PoseModel(network, skeleton, not unmirrorable_names(skeleton))

    own = Skeleton.from_names(animal.anchors.names)
    views = replace(scene.overrides, distance=None, fill=None, lens=None, cover=None).but(**_PORTRAIT.given)
    studio = replace(scene, count=_PROBES, size=_PROBE_SIZE, skeleton=own, places=(), overrides=views)
    probes = list(pool.map(partial(render_probe, studio), range(_PROBES)))
    guesses = model.predict([probe.image for probe in probes], [probe.box for probe in probes], flip_test=False)
    lifted = lift(Keypoints.concatenate(guesses), probes, animal, mirrorable=model.mirrorable)

    labelled = Keypoints.concatenate([record.keypoints for record in photos.labels.records]).labelled
    places, lines = dict(scene.places), ["Keypoints, with the share of guesses that agree:"]
    for name, (place, agreement) in lifted.items():
        index = skeleton.names.index(name)
        if skeleton.keys[index] in places:
            outcome = "as the skeleton file says"
        elif agreement >= _LEAST_AGREEMENT and labelled[:, [index, skeleton.mirror_order[index]]].any():
            places[skeleton.keys[index]], outcome = place, f"{place} ({agreement:.0%})"
        else:
            outcome = "not found, so " + ("unlabelled" if name in skeleton.names_outside(own) else "the built-in one")
            outcome += f" ({agreement:.0%})"
        pair = dict.fromkeys([name, skeleton.names[skeleton.mirror_order[index]]])
        lines.append(f"  {', mirrored for '.join(pair)}: {outcome}")
    write_whole(folder / "skeleton.toml", skeleton_text(skeleton, places))
    return replace(scene, places=places_on(skeleton, places)), lines


def _with_backgrounds(scene: SceneSettings, photos: Photos, folder: Path) -> tuple[SceneSettings, list[str]]:
    """Each background that a photo gives stands behind one render in twenty, up to half of them."""
    if scene.backgrounds or scene.background_share == 0:
        return scene, []
    pieces = [piece for piece in map(cut_background, photos.images, photos.boxes) if piece is not None]
    if not pieces:
        return replace(scene, background_share=None), ["Backgrounds: generated, as the animals fill the photos"]
    for number, piece in enumerate(pieces):
        write_whole(folder / "backgrounds" / f"{number:02d}.jpg", encode_image(piece))
    share = scene.background_share or min(len(pieces), 10) / 20
    scene = replace(scene, backgrounds=str(folder / "backgrounds"), background_share=share)
    return scene, [f"Backgrounds: cut from {len(pieces)} of your photos, for {share:.0%} of the renders"]


def _command(scene: SceneSettings, folder: Path) -> str:
    """What renders the same pictures from the files in `folder`, when run there."""
    ranges = {"background_share": scene.background_share, "poses": scene.poses, **scene.overrides.given}
    words = [*shlex.split(spell_command("generate", ranges)), "--skeleton", "skeleton.toml"]
    files = {"species": scene.species, "animal": scene.animals, "backgrounds": scene.backgrounds, "prior": scene.prior}
    for option, paths in files.items():
        for path in map(Path, several(paths)):
            words += [f"--{option}", path.name if path.parent == folder else str(path.resolve())]
    return shlex.join(words) + " --count N --out DIR"
