"""Renders in, painted samples out: the style, the label guard and the retries."""

import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.sample import Sample
from spac.core.seeds import stream
from spac.core.skeleton import AP10K
from spac.styling.controls import EdgeMaps
from spac.styling.guard import LabelGuard
from spac.styling.harmonizing import harmonize
from spac.styling.prompts import write_prompt
from spac.styling.settings import StyleSettings

log = logging.getLogger(__name__)


if TYPE_CHECKING:
    from spac.styling.diffusion import DiffusionStylizer, Request


BLANK = "blank"
_TELLING_REJECTIONS = 20


@dataclass(eq=False)
class _Job:
    render: Sample
    rejections: list[str] = field(default_factory=list)
    painted: Sample | None = None


class Painter:
    """Loads a style's models once, then paints any number of samples. Only diffusion styles import torch."""

    def __init__(
        self,
        settings: StyleSettings,
        *,
        count: int = 0,
        stylizer: "DiffusionStylizer | None" = None,
        guard: LabelGuard | None = None,
    ) -> None:
        """Given the `count` of pictures to come, it says how long they will take if diffusion has only a CPU.

        A `stylizer` or `guard` takes the place of the one that the settings name.
        """
        self.settings = settings
        self.rejections: Counter[str] = Counter()  # of all paintings so far, by reason
        self._kept = 0
        if not settings.diffuses:
            return
        self._stylizer = stylizer or _load_stylizer(settings)
        self._guard = guard or (load_guard(settings, str(self._stylizer.device)) if settings.guard else None)
        # One thread for all calls: the pipeline serves one at a time, and cuDNN keeps its plans by thread.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="painter")
        if count and self._stylizer.device.type == "cpu":
            self._state_time(count)

    def paint(self, samples: Iterable[Sample]) -> Iterator[Sample | None]:
        """The samples in their order, with None for each one whose every attempt was rejected.

        A painted sample's origin gains `style`, and from diffusion also `prompt`, `paint_seed`, `models`, `guarded`,
        `attempts` and `rejections` (the reason for each earlier attempt).
        """
        if self.settings.diffuses:
            return self._diffuse(map(_Job, samples))
        return map(self._harmonize, samples) if self.settings.style == "harmonize" else iter(samples)

    def edge_maps(self, sample: Sample) -> EdgeMaps:
        """The edges of the animals and of the background, their merger, and plain ControlNet's edges."""
        if not self.settings.diffuses:
            raise SpacError(f"The style {self.settings.style} uses no edges.")
        return self._thread.submit(self._stylizer.edge_maps, sample).result()

    def _state_time(self, count: int) -> None:
        log.warning("No GPU is in use. Timing two diffusion steps on the CPU...")
        request = self._request(_Job(_blank_render(self.settings.recipe.resolution)))
        seconds = self._stylizer.seconds_per_picture(request)
        log.warning(
            "Expect about %.0f s for each picture and %s (h:mm:ss) for all %d, plus repaints. "
            "--preset fast is quicker, and `spac stylize` can paint a plain dataset on another machine.",
            seconds,
            timedelta(seconds=round(seconds * count)),
            count,
        )

    def _harmonize(self, render: Sample) -> Sample:
        image = harmonize(render, _stream(render, "harmonize"))
        return replace(render, image=image, origin=render.origin | {"style": self.settings.style})

    def _diffuse(self, fresh: Iterator[_Job]) -> Iterator[Sample | None]:
        """While one batch is painted, the next is fetched and the last is handed on. Repaints join a later batch."""
        in_order: deque[_Job] = deque()
        repaints: list[_Job] = []
        running: Future[list[_Job]] | None = None
        try:
            while True:
                new = list(islice(fresh, max(0, self._stylizer.batch_size - len(repaints))))
                in_order += new
                batch = repaints + new
                repaints = running.result() if running else []
                running = self._thread.submit(self._attempt, batch) if batch else None
                while in_order and self._is_settled(in_order[0]):
                    yield in_order.popleft().painted
                if not running and not repaints:
                    return
        finally:
            if running and not running.cancel() and not running.done():
                self._stylizer.interrupt()

    def _is_settled(self, job: _Job) -> bool:
        return job.painted is not None or len(job.rejections) == self.settings.attempts

    def _attempt(self, jobs: list[_Job]) -> list[_Job]:
        """Paint and check each job once, and give back those that need another attempt."""
        requests = [self._request(job) for job in jobs]
        pictures = dict(zip(jobs, self._stylizer.paint(requests), strict=True))
        shown = {job: picture for job, picture in pictures.items() if picture is not None}
        faults: dict[_Job, str | None] = {job: None if job in shown else BLANK for job in jobs}
        if self._guard and shown:
            found = self._guard.faults([job.render for job in shown], list(shown.values()))
            faults.update(zip(shown, found, strict=True))
        for job, request in zip(jobs, requests, strict=True):
            if fault := faults[job]:
                self._reject(job, fault)
                continue
            self._kept += 1
            record = {
                "style": self.settings.style,
                "prompt": request.prompt,
                "paint_seed": request.seed,
                "models": self.settings.model_names,
                "guarded": self._guard is not None,
                "attempts": len(job.rejections) + 1,
                "rejections": job.rejections,
            }
            job.painted = replace(job.render, image=shown[job], origin=job.render.origin | record)
        return [job for job in jobs if not self._is_settled(job)]

    def _reject(self, job: _Job, reason: str) -> None:
        job.rejections.append(reason)
        self.rejections[reason] += 1
        if self.rejections.total() == _TELLING_REJECTIONS > self._kept:
            log.warning(
                "%d of the first %d paintings were rejected (%s). "
                "--depth, --from-render 0.7 or a higher --control-scale holds the painter closer to the render.",
                _TELLING_REJECTIONS,
                _TELLING_REJECTIONS + self._kept,
                ", ".join(f"{name}: {number}" for name, number in self.rejections.most_common()),
            )

    def _request(self, job: _Job) -> "Request":
        from spac.styling.diffusion import Request

        rng = _stream(job.render, f"painting {len(job.rejections)}")
        seed = int(rng.integers(2**31))
        return Request(job.render, write_prompt(self.settings.recipe.prompt, job.render, rng), seed)


def _stream(render: Sample, stage: str) -> np.random.Generator:
    return stream(render.origin["seed"], render.origin["index"], stage)


def _blank_render(side: int) -> Sample:
    image, flat = np.zeros((side, side, 3), np.uint8), np.zeros((side, side), np.uint8)
    nobody = Keypoints.unlabelled(AP10K, np.zeros((0, 4)))
    return Sample(image, nobody, (), flat, flat.astype(np.float32), image, origin={"seed": 0, "index": 0})


def _load_stylizer(settings: StyleSettings) -> "DiffusionStylizer":
    from spac.models.devices import choose_device, explaining_full_gpu
    from spac.styling.diffusion import DiffusionStylizer
    from spac.styling.networks import load_networks

    with explaining_full_gpu():
        return DiffusionStylizer(settings, load_networks(settings.recipe, choose_device(settings.device)))


def load_guard(settings: StyleSettings, device: str | None = None) -> LabelGuard:
    """The label guard, with the keypoint model that the settings name."""
    from spac.models import load_model

    return LabelGuard(partial(load_model(settings.guard_model, device).predict, flip_test=False))
