"""Every setting of a training run, with its default."""

import math
from dataclasses import dataclass

from spac.core.errors import SpacError
from spac.models.config import ModelConfig

_WARMUP = 0.05  # share of the run; the rate then falls in a line
_FINAL_RATE = 0.05  # as a share of the highest
_LARGE_CROP = 280
# Far beyond any use, so that a slip of the finger is refused before it fills the memory.
_MOST = {
    "batch_size": 4096, "repeats": 1000, "readout_crops": 10_000, "readout_steps": 1_000_000, "checks": 10_000,
    "unlabelled_limit": 20_000, "rounds": 100,
}  # fmt: skip
_SELF_TRAINING = ("unlabelled_limit", "unlabelled_share", "unlabelled_pace", "rounds")


@dataclass(frozen=True)
class Augmentation:
    """How crops vary. Fields that name an effect are its chance, from 0 to 1."""

    rotation: float = 15.0  # standard deviation in degrees, cut at twice this
    scale: float = 1.25  # the most by which an animal grows or shrinks
    shift: float = 0.06  # the most that it moves, as a share of the crop
    stretch: float = 1.5  # the most by which its proportions change; half of the crops keep theirs
    mirror: bool | None = None  # None mirrors each dataset whose pairs are all known
    part: float = 0.05  # a box round only part of the animal
    color: float = 0.8
    grey: float = 0.1
    blur: float = 0.15
    low_resolution: float = 0.15
    noise: float = 0.15
    jpeg: float = 0.2
    occlusion: float = 0.3


@dataclass(frozen=True)
class Recipe:
    """Fields left at None are chosen to suit the model and the data."""

    model: ModelConfig | None = None  # of a new network; a starting model brings its own
    augmentation: Augmentation = Augmentation()
    # Renders are many and varied already, so they learn faster with less.
    synthetic_augmentation: Augmentation = Augmentation(rotation=9, scale=1.1, shift=0.03, part=0.02, occlusion=0.15)
    # A student must find in a harder view what its teacher found in a plain one, or it learns nothing new.
    unlabelled_augmentation: Augmentation = Augmentation(rotation=20, scale=1.35, shift=0.08, part=0.15, occlusion=0.6)
    batch_size: int = 8  # for each process
    synthetic_share: float | None = None  # of the crops, when there are photos as well; see `default_synthetic_share`
    sigma: float = 1.2  # of the target heatmaps, in cells

    learning_rate: float = 1e-3  # of the decoder, and of a backbone with random weights
    adapter_rate: float = 2.5e-4  # also of the norms and scales beside the adapters
    pace: float | None = None  # multiplies every rate; see `default_pace`
    frozen_blocks: int | None = None  # lowest blocks or stages left alone: half of those with adapters, else none
    repeats: int | None = None  # steps taken on each batch, which passes the frozen blocks only once; 1 if None
    shrink: float | None = None  # multiplies the side of every other batch's crops; see `default_shrink`
    unfreeze_until: float = 0.0  # share of the run over which the others thaw, from the top down

    # First the decoder's last layer is fitted alone, on features computed once.
    readout_crops: int = 128
    readout_steps: int = 300

    # With unlabelled pictures, rounds of self-training follow.
    unlabelled_limit: int = 600  # photos and frames looked at
    unlabelled_share: float = 0.625  # of the crops, when there are labels as well
    unlabelled_pace: float = 0.5
    trusted_share: float = 0.5  # of each keypoint's guesses; each further round trusts this share of the rest too
    rounds: int = 1

    validation_share: float = 0.1  # of the photos, where the data has no validation split; 0 for no validation
    validation_limit: int = 40  # animals scored at each check; the reported figure is on all the held-out photos
    few_photos: int = 200  # with fewer, validation photos rejoin the training halfway
    checks: int = 4
    checkpoint_seconds: float = 60.0

    def __post_init__(self) -> None:
        for name in ("batch_size", "sigma", "learning_rate", "validation_limit", "checks", *_SELF_TRAINING):
            if not 0 < getattr(self, name) < math.inf:
                raise SpacError(f"{_spoken(name)} must be above zero, not {getattr(self, name)}.")
        for name in ("synthetic_share", "validation_share", "unfreeze_until", "unlabelled_share", "trusted_share"):
            if not 0 <= (getattr(self, name) or 0) < 1:
                raise SpacError(f"{_spoken(name)} must be at least 0 and below 1, not {getattr(self, name)}.")
        for name, most in _MOST.items():
            if (getattr(self, name) or 0) > most:
                raise SpacError(f"{_spoken(name)} must be at most {most:,}, not {getattr(self, name)}.")
        if (self.frozen_blocks or 0) < 0:
            raise SpacError("The number of frozen blocks cannot be negative.")
        if self.shrink is not None and not 0 < self.shrink <= 1:
            raise SpacError(f"The shrink must be above 0 and at most 1, not {self.shrink}.")
        if self.repeats is not None and self.repeats < 1:
            raise SpacError(f"The repeats must be 1 or more, not {self.repeats}.")

    def rate_at(self, progress: float) -> float:
        """The share of the highest learning rates to use, at a progress from 0 to 1."""
        pace = self.pace or 1.0
        if progress < _WARMUP:
            return pace * progress / _WARMUP
        return pace * (_FINAL_RATE + (1 - _FINAL_RATE) * max(0.0, 1 - progress) / (1 - _WARMUP))


def _spoken(name: str) -> str:
    return f"The {name.replace('_', ' ')}"


def default_steps(photographed: int, rendered: int, from_pose_model: bool) -> int:
    """Steps for this many animals, counted for batches of 8. They are the same on every machine.

    From a pose model they grow with the square root of the data, so that a laptop ends within the hour for up to
    about a thousand photos or 50,000 renders. Beyond 25,600 photos they are two passes through them.
    """
    if from_pose_model:
        steps = 40 * math.sqrt(photographed) + 5 * math.sqrt(rendered)
        return max(80, 10 * round(steps / 10), photographed // 4)
    return min(max(1000, (photographed + rendered) // 2), 50_000)


def default_unlabelled_steps(pictures: int) -> int:
    """Steps of self-training for this many unlabelled pictures, over all rounds."""
    return max(40, 10 * round(1.5 * math.sqrt(pictures)))


def default_synthetic_share(photographed: int) -> float:
    """The fewer the photos, the sooner a model learns them by heart, so the more of its crops are renders."""
    return min(max(1 - photographed / 200, 0.25), 0.8)


def default_shrink(config: ModelConfig) -> float:
    """A pose model on DINOv2 learns as much if half of its large crops are smaller, in three quarters of the time."""
    return 0.75 if config.family == "dinov2" and config.size >= _LARGE_CROP else 1.0


def default_pace(photographed: int) -> float:
    """Renders or a handful of photos should only nudge a pose model, even toward keypoints that are new to it."""
    return min(max(photographed / 150, 0.25), 1.0)
