"""Everything that decides what a synthetic picture shows."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spac.animals.species import Species, load_species
from spac.core.animal import Animal
from spac.core.errors import SpacError
from spac.core.images import find_images
from spac.core.outputs import file_digest
from spac.core.places import Places
from spac.core.skeleton import AP10K, Skeleton
from spac.priors import Prior, bundled_prior, load_prior
from spac.priors.storage import WEIGHTS
from spac.rendering.landscape import HABITATS
from spac.synthesis.scene_ranges import SceneOverrides, several

if TYPE_CHECKING:
    from spac.animals.rigs import AnimalFile

POSES = ("vae", "uniform", "legs")
SMALLEST_SIDE, LARGEST_SIDE = 32, 4096


@dataclass(frozen=True)
class SceneSettings:
    species: tuple[str, ...] = ()  # built-in names, or paths of species files
    animals: tuple["AnimalFile", ...] = ()  # each as `mesh_fitting.fitted` gives it
    count: int = 1
    seed: int = 0
    size: tuple[int, int] = (512, 512)  # width, height
    skeleton: Skeleton = AP10K
    backgrounds: str | None = None
    poses: str = "vae"
    prior: str | None = None
    overrides: SceneOverrides = field(default_factory=SceneOverrides)
    places: Places = ()  # of the skeleton's keypoints, where they are not the built-in ones
    background_share: float | None = None  # of the pictures, where not all are to have a photo behind them

    @property
    def species_names(self) -> tuple[str, ...]:
        return tuple(kind.name if isinstance(kind, Species) else kind.species for kind in load_inputs(self).kinds)

    def validate(self) -> None:
        """Refuse what could not be rendered, before any work starts."""
        _read_inputs.cache_clear()  # the files may have been edited since the last run
        if not self.species and not self.animals:
            raise SpacError("Name at least one --species, or give an --animal file.")
        if self.poses not in POSES:
            raise SpacError(f"Unknown poses {self.poses!r}. Choose from {', '.join(POSES)}.")
        if self.poses == "legs" and self.prior:
            raise SpacError("--poses legs is a bundled prior, so it cannot be combined with --prior.")
        if self.seed < 0:
            raise SpacError("The seed must be 0 or more.")
        if not all(SMALLEST_SIDE <= side <= LARGEST_SIDE for side in self.size):
            raise SpacError(f"Each side of a picture must be {SMALLEST_SIDE} to {LARGEST_SIDE} pixels.")
        if strange := [name for name in several(self.overrides.habitat) if name not in HABITATS]:
            raise SpacError(f"Unknown habitat {strange[0]!r}. Choose from {', '.join(HABITATS)}.")
        if self.background_share is not None and not 0 <= self.background_share <= 1:
            raise SpacError(f"--background-share must be from 0 to 1, not {self.background_share}.")
        inputs = load_inputs(self)
        for name, kind in zip(self.species_names, inputs.kinds, strict=True):
            if inputs.own_prior and (inputs.own_prior.plan == "primate") != (kind.plan == "primate"):
                raise SpacError(f"{self.prior} holds {inputs.own_prior.plan} poses, which do not fit a {name}.")
        if repeated := {name for name in self.species_names if self.species_names.count(name) > 1}:
            raise SpacError(f"{', '.join(sorted(repeated))} is given twice. Each species needs a name of its own.")
        if self.overrides.behaviour:
            self._require_behaviours(inputs)

    def _require_behaviours(self, inputs: "SceneInputs") -> None:
        """Each animal must have one of them, and each of them must be some animal's."""
        if self.poses == "uniform":
            raise SpacError("--poses uniform has no behaviours, so it cannot be combined with --behaviour.")
        asked = several(self.overrides.behaviour)
        able = [inputs.prior_for(kind.plan, self.poses).behaviours for kind in inputs.kinds]
        for name, own in zip(self.species_names, able, strict=True):
            lacking = [one for one in asked if not any(one in others for others in able)]
            if lacking := lacking if own.keys() & asked else list(asked):
                raise SpacError(f"A {name} has no behaviour {lacking[0]!r}. Choose from {', '.join(own)}.")

    def describe(self) -> dict[str, Any]:
        """JSON values that tell these settings from any others, with digests in place of local paths."""
        inputs = load_inputs(self)
        own = [kind for name, kind in zip(self.species, inputs.kinds, strict=False) if name.lower().endswith(".toml")]
        rigs = zip(self.species_names[len(self.species) :], self.animals, strict=True)
        described = {
            "species": self.species_names,
            "species_files": {
                kind.name: _digest(kind.model_dump_json().encode()) for kind in own if isinstance(kind, Species)
            },
            "animals": {name: _rig_digest(path) for name, path in rigs},
            "count": self.count,
            "seed": self.seed,
            "size": self.size,
            "keypoints": self.skeleton.names,
            "backgrounds": self.backgrounds and _digest(*(file_digest(photo) for photo in inputs.photos)),
            "poses": self.poses,
            "prior": self.prior and _digest(file_digest(Path(self.prior) / WEIGHTS)),
            "overrides": self.overrides.given,
        }
        if self.places:  # datasets from before these two settings must still resume
            described["places"] = {name: place.to_dict() for name, place in self.places}
        if self.background_share is not None:
            described["background_share"] = self.background_share
        return json.loads(json.dumps(described))


@dataclass(frozen=True, eq=False)
class SceneInputs:
    """The files that settings name, read."""

    kinds: tuple[Species | Animal, ...]
    photos: tuple[Path, ...]
    own_prior: Prior | None

    def prior_for(self, plan: str, poses: str) -> Prior:
        return self.own_prior or bundled_prior("legs" if poses == "legs" else plan)


def load_inputs(settings: SceneSettings) -> SceneInputs:
    """Settings that name the same files share one reading of them."""
    return _read_inputs(settings.species, settings.animals, settings.backgrounds, settings.prior)


@lru_cache(maxsize=8)
def _read_inputs(
    species: tuple[str, ...], animals: tuple["AnimalFile", ...], backgrounds: str | None, prior: str | None
) -> SceneInputs:
    kinds: list[Species | Animal] = [load_species(name) for name in species]
    if animals:
        from spac.animals.rigs import load_rig

        kinds += map(load_rig, animals)
    photos = tuple(find_images(Path(backgrounds))) if backgrounds else ()
    if backgrounds and not photos:
        raise SpacError(f"There are no pictures in {backgrounds} to use as backgrounds.")
    return SceneInputs(tuple(kinds), photos, load_prior(prior) if prior else None)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _rig_digest(path: "AnimalFile") -> str:
    from spac.animals.rigs import rig_digest

    return rig_digest(path)[:16]
