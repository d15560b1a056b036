"""What the user asked of the painter. Nothing here imports torch."""

import hashlib
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spac.core.errors import SpacError
from spac.core.sources import hub_id
from spac.styling.presets import DEPTH_CONTROLNET, LICENCES, MODEL_ROLES, PRESETS, PaintRecipe

DIFFUSION_STYLES = ("controlnet", "bi-controlnet")
STYLES = ("plain", "harmonize", *DIFFUSION_STYLES)

_LIMITS = {
    "resolution": (64, 2048),
    "steps": (1, 500),
    "guidance": (1, 30),
    "control_scale": (0, 2),
    "depth_scale": (0, 2),
    "from_render": (0, 1),
    "attempts": (1, 20),
    "batch_size": (1, 256),
}
_LCM_MOST_STEPS = 50
_DIGEST_BYTES = 2**20


@dataclass(frozen=True)
class StyleSettings:
    """A style and its options. `None` leaves the choice to the preset; see `PaintRecipe` for what each one means."""

    style: str = "plain"
    preset: str = "default"
    diffusion_model: str | Path | None = None
    controlnet: str | Path | None = None
    hed: str | Path | None = None
    depth: bool = False  # naming a depth ControlNet or its scale implies it
    depth_controlnet: str | Path | None = None
    lora: str | Path | None = None
    decoder: str | Path | None = None
    resolution: int | None = None
    steps: int | None = None
    guidance: float | None = None
    control_scale: float | None = None
    depth_scale: float | None = None
    from_render: float | None = None
    prompt: str | None = None
    negative_prompt: str | None = None
    guard: bool = True
    guard_model: str | Path = "starter"
    attempts: int = 3  # paintings of one sample before it is dropped
    batch_size: int | None = None
    compile: bool = False
    device: str | None = None  # "cpu", "cuda" or "mps"; by default the best one here

    def __post_init__(self) -> None:
        for kind, name, known in (("style", self.style, STYLES), ("preset", self.preset, PRESETS)):
            if name not in known:
                raise SpacError(f"There is no {kind} named {name!r}. Choose one of: {', '.join(known)}.")
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise SpacError(f"{_flag(name)} must be from {low} to {high}, not {value}.")
        if self.diffuses:
            self._check_recipe()
        elif idle := [field.name for field in fields(self)[1:-1] if getattr(self, field.name) != field.default]:
            raise SpacError(f"{_flag(idle[0])} has no effect on the style {self.style}. Add --style bi-controlnet.")

    def _check_recipe(self) -> None:
        recipe = self.recipe
        if empty := [role for role in MODEL_ROLES if getattr(recipe, role) == ""]:
            raise SpacError(f"{_flag(empty[0])} is empty. Give a Hub id or a folder.")
        if recipe.from_render is not None and recipe.from_render * recipe.steps < 1:
            raise SpacError(f"--from-render {recipe.from_render} leaves none of the {recipe.steps} steps. Raise it.")
        if self.negative_prompt and recipe.guidance == 1:
            raise SpacError("--negative-prompt has no effect at guidance 1. Add --guidance 1.5 or more.")
        if recipe.scheduler == "LCMScheduler" and recipe.steps > _LCM_MOST_STEPS:
            raise SpacError(f"The preset {self.preset} takes at most {_LCM_MOST_STEPS} steps, and is made for 2 to 8.")

    @property
    def diffuses(self) -> bool:
        return self.style in DIFFUSION_STYLES

    @cached_property
    def recipe(self) -> PaintRecipe:
        """The preset, with the user's choices in place of its own."""
        chosen: dict[str, Any] = {
            field.name: str(value) if isinstance(value, Path) else value
            for field in fields(PaintRecipe)
            if (value := getattr(self, field.name, None)) is not None
        }
        if self.depth or self.depth_scale is not None:
            chosen.setdefault("depth_controlnet", DEPTH_CONTROLNET)
        return replace(PRESETS[self.preset], **chosen)

    @cached_property
    def model_names(self) -> dict[str, str]:
        """The diffusion models by role, under names that are fit to publish."""
        return {role: _public_name(source) for role, source in self.recipe.models.items()} if self.diffuses else {}

    def describe(self) -> dict[str, Any]:
        """JSON values for manifests and cards, with no local paths.

        Batch size, compilation and the device are left out, so that a run can resume on another machine.
        """
        if not self.diffuses:
            return {"style": self.style, "models": []}
        sampler = {key: value for key, value in asdict(self.recipe).items() if key not in (*MODEL_ROLES, "batch_size")}
        models = [
            {"role": role, "name": name, "licence": LICENCES.get(name, "see the model's own card")}
            for role, name in self.model_names.items()
        ]
        guard = _public_name(str(self.guard_model)) if self.guard else None
        chosen = {"style": self.style, "preset": self.preset, "guard": guard, "attempts": self.attempts}
        return chosen | sampler | {"models": models}


def _flag(field: str) -> str:
    return "--no-guard" if field == "guard" else f"--{field.replace('_', '-')}"


def _public_name(source: str) -> str:
    """A Hub id as it is, or a digest of local weights. It reads the middle of each file, as they run to gigabytes."""
    path = Path(source)
    if not path.exists():
        return hub_id(source)
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts):
            with file.open("rb") as stream:
                stream.seek(max(0, file.stat().st_size - _DIGEST_BYTES) // 2)
                digest.update(stream.read(_DIGEST_BYTES))
    return f"local-{digest.hexdigest()[:12]}"
