"""Styles and edge maps for single pictures, and why this machine lacks some of them."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.sample import Sample
from spac.styling.controls import DetectEdges, EdgeMaps, edge_maps
from spac.styling.settings import DIFFUSION_STYLES, STYLES, StyleSettings
from spac.synthesis.painter import Painter
from spac.ui.hosting import on_zero_gpu, with_gpu

log = logging.getLogger(__name__)


_PREVIEW_RESOLUTION = 256  # of edges that steer no painting: a quarter of the work of 512
_SWITCHED_OFF = "This server was started without diffusion."


@dataclass(frozen=True, eq=False)
class Painting:
    image: Array | None  # None where every attempt was rejected
    edges: EdgeMaps | None  # None where HED cannot be loaded
    prompt: str = ""


class Styles:
    """It serves one thread at a time. `why_no_diffusion` and `why_no_edges` are one line each, or None."""

    def __init__(self, style: str | None = None, **options: Any) -> None:
        self._diffuse = with_gpu(self._diffuse_here)
        self._settings = StyleSettings(style or "bi-controlnet", **options)
        self._detect: DetectEdges | None = None
        self.why_no_diffusion: str | None = _SWITCHED_OFF
        self.why_no_edges: str | None = "HED is switched off too."
        if self._settings.diffuses:
            self._prepare(insist=style is not None)

    @property
    def names(self) -> list[str]:
        return [style for style in STYLES if not (self.why_no_diffusion and style in DIFFUSION_STYLES)]

    def paint(self, render: Sample, style: str) -> Painting:
        if style not in self.names:
            raise SpacError(f"Choose a style: {', '.join(self.names)}. {self.why_no_diffusion or ''}".strip())
        if style in DIFFUSION_STYLES:
            return self._diffuse(render, style)
        painted = next(Painter(StyleSettings(style)).paint([render]))
        edges = edge_maps(render, _PREVIEW_RESOLUTION, self._detect) if self._detect else None
        return Painting(painted.image if painted else None, edges)

    def _prepare(self, *, insist: bool) -> None:
        from spac.models.devices import why_no_gpu
        from spac.styling.networks import load_edge_detector
        from spac.styling.readiness import why_no_diffusion

        no_gpu = None if insist else why_no_gpu(self._settings.device)
        self.why_no_diffusion = why_no_diffusion(self._settings, no_gpu=no_gpu)
        if insist and self.why_no_diffusion:
            raise SpacError(self.why_no_diffusion)
        try:
            self._detect, self.why_no_edges = load_edge_detector(self._settings.recipe.hed), None
        except SpacError as error:
            log.warning("%s", error)
            self.why_no_edges = "The HED edge detector cannot be loaded here."
        # ZeroGPU moves to the GPU only what was loaded before the app started.
        if insist or (on_zero_gpu() and not self.why_no_diffusion):
            _ = self._painters

    @cached_property
    def _painters(self) -> dict[str, Painter]:
        """One for each diffusion style, on the same networks."""
        from spac.models.devices import choose_device, explaining_full_gpu
        from spac.styling.diffusion import DiffusionStylizer
        from spac.styling.networks import load_networks

        with explaining_full_gpu():
            networks = load_networks(self._settings.recipe, choose_device(self._settings.device))
        each = (replace(self._settings, style=style, batch_size=1) for style in DIFFUSION_STYLES)
        return {one.style: Painter(one, stylizer=DiffusionStylizer(one, networks)) for one in each}

    def _diffuse_here(self, render: Sample, style: str) -> Painting:
        painter = self._painters[style]
        [painted] = painter.paint([render])
        edges = painter.edge_maps(render)
        return Painting(painted.image, edges, painted.origin["prompt"]) if painted else Painting(None, edges)
