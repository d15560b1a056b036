"""The synthetic datasets that a comparison sets against each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.skeleton import SKELETONS
from spac.styling.settings import DIFFUSION_STYLES, STYLES, StyleSettings


@dataclass(frozen=True)
class SyntheticSet:
    """`make` gives the dataset's folder or Hub id, or raises `SpacError` with why it cannot be had."""

    name: str
    make: Callable[[], str | Path]
    mixed: bool = True  # whether it is also tried together with the real photos
    optional: bool = False  # whether the comparison goes on without it


def given_sets(sources: Sequence[str | Path]) -> list[SyntheticSet]:
    """Ready-made datasets, each named after its folder."""
    names = [Path(source).resolve().name for source in sources]
    if len(set(names)) < len(names):
        raise SpacError("Two --synthetic datasets have the same folder name, which names their rows. Rename one.")
    return [SyntheticSet(name, partial(str, source)) for name, source in zip(names, sources, strict=True)]


def paper_sets(
    folder: Path,
    labels: Dataset,
    scene: Mapping[str, Any],
    styles: Sequence[str] | None,
    diffusion_model: str | Path | None,
    device: str | None,
) -> list[SyntheticSet]:
    """Plain renders with the prior's poses and with uniform ones, then the first of these in each other style.

    `scene` holds options of `generate`. Diffusion runs without a GPU only if `styles` names it.
    """
    from spac.synthesis.generation import generate

    settings = [
        StyleSettings(
            style=style, diffusion_model=diffusion_model if style in DIFFUSION_STYLES else None, device=device
        )
        for style in dict.fromkeys(styles or STYLES)
    ]
    skeleton = max(("ap10k", "openmonkey"), key=lambda name: len(SKELETONS[name].shared_with(labels.skeleton)[0]))
    options = {**scene, "skeleton": skeleton}
    if not options["species"] and not options["animal"]:
        options["species"] = _built_in_species(labels)
    plain = partial(generate, out=folder / "plain", poses="vae", **options)
    uniform = partial(generate, out=folder / "plain-uniform-poses", poses="uniform", **options)
    repaint = partial(_repaint, folder / "plain", need_gpu=not styles)
    return [
        SyntheticSet("plain", plain),
        SyntheticSet("plain-uniform-poses", uniform, mixed=False),
        *(
            SyntheticSet(each.style, partial(repaint, folder / each.style, each), optional=each.diffuses)
            for each in settings
            if each.style != "plain"
        ),
    ]


def _repaint(plain: Path, out: Path, settings: StyleSettings, *, need_gpu: bool) -> Path:
    from spac.models.devices import why_no_gpu
    from spac.styling.readiness import why_no_diffusion

    no_gpu = why_no_gpu(settings.device) if need_gpu else None
    if settings.diffuses and (reason := why_no_diffusion(settings, no_gpu=no_gpu)):
        raise SpacError(reason)
    from spac.synthesis.generation import stylize

    options = {"diffusion_model": settings.diffusion_model} if settings.diffusion_model else {}
    return stylize(plain, out=out, style=settings.style, device=settings.device, **options)


def _built_in_species(labels: Dataset) -> list[str]:
    from spac.animals.species import SPECIES_NAMES

    named = sorted({name.lower() for record in labels.records for name in record.species})
    if not set(named) <= set(SPECIES_NAMES):
        raise SpacError(
            f"Say what to render for the labels' {', '.join(named)}: --animal FILE, "
            f"or the nearest --species among {', '.join(SPECIES_NAMES)}."
        )
    return named
