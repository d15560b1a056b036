"""Time the painter against stock diffusers and the paper's recipe, in one run that needs no download.

    python -m spac.benchmarks.diffusion [--small] [--compile] [--json FILE]

All variants share one set of full-size networks with random weights. Each is timed from renders in memory to 8-bit
pictures, so both HED passes, the prompts and the safety checker count. The rows with a guard add its two checks.
"""

import argparse
import copy
import gc
import json
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
import transformers
from PIL import Image

from spac.benchmarks import random_networks
from spac.benchmarks.mock_renders import mock_render
from spac.core.arrays import Array
from spac.core.sample import Sample
from spac.core.skeleton import AP10K
from spac.models.devices import choose_device
from spac.styling.diffusion import DiffusionStylizer
from spac.styling.guard import LabelGuard
from spac.styling.networks import EdgeDetector, Networks, hed_module
from spac.styling.settings import StyleSettings
from spac.synthesis.painter import Painter

Paint = Callable[[list[Sample]], list[Any]]


class Bench:
    """The shared networks, and a timer for each way of using them."""

    def __init__(self, small: bool) -> None:
        self.small, self.device = small, choose_device()
        self.clock = time.process_time if self.device.type == "cpu" else time.perf_counter
        self._indices = count()
        shapes = random_networks.TINY if small else random_networks.FULL
        torch.manual_seed(0)
        with self.device:
            self.parts = random_networks.stable_diffusion(shapes) | {"controlnet": random_networks.controlnet(shapes)}
            self.decoder, self.hed = random_networks.tiny_decoder(shapes), random_networks.hed()

    def settings(self, preset: str, **options: Any) -> StyleSettings:
        options = {"guard": False, "attempts": 1} | options
        settings = StyleSettings("bi-controlnet", preset, **options)
        return replace(settings, resolution=settings.recipe.resolution // 512 * 64) if self.small else settings

    def pipeline(self, settings: StyleSettings) -> Any:
        """The few-step LoRA is merged into the UNet's weights, so it costs no time and is left out."""
        recipe = settings.recipe
        own = {
            "scheduler": getattr(diffusers, recipe.scheduler).from_config(self.parts["scheduler"].config),
            "controlnet": copy.deepcopy(self.parts["controlnet"]),
            "vae": self.decoder if recipe.decoder else copy.deepcopy(self.parts["vae"]),
        }
        pipeline = diffusers.StableDiffusionControlNetPipeline(**self.parts | own)
        pipeline.set_progress_bar_config(disable=True)
        return pipeline.to(
            self.device, torch.half if recipe.half_precision and self.device.type != "cpu" else torch.float
        )

    def stock(self, preset: str, pictures: int) -> dict[str, Any]:
        """controlnet-aux and diffusers as their documentation uses them, one picture at a time."""
        settings = self.settings(preset)
        recipe, pipeline = settings.recipe, self.pipeline(settings)
        side = recipe.resolution
        detect = partial(
            hed_module().HEDdetector(self.hed), detect_resolution=side, image_resolution=side, output_type="np"
        )

        def paint(samples: list[Sample], steps: int = recipe.steps) -> list[Any]:
            (sample,) = samples
            inside = np.atleast_3d(sample.layer("mask")) > 0
            control = np.maximum(detect(sample.image * inside), detect(sample.background) * ~inside)
            return pipeline(
                "a zebra, at midday",
                Image.fromarray(control),
                negative_prompt=recipe.negative_prompt,
                num_inference_steps=steps,
                guidance_scale=recipe.guidance,
            ).images

        paint(self._renders(1, side), steps=3)
        return self._time(paint, pipeline, side, pictures=1, repeats=pictures) | {"batch": 1}

    def ours(self, preset: str, batches: int, **options: Any) -> dict[str, Any]:
        settings = self.settings(preset, **options)
        pipeline, side = self.pipeline(settings), settings.recipe.resolution
        stylizer = DiffusionStylizer(settings, Networks(pipeline, EdgeDetector(self.hed)))
        painter = Painter(settings, stylizer=stylizer, guard=self._guard() if settings.guard else None)

        def paint(samples: list[Sample]) -> list[Any]:
            return list(painter.paint(samples))

        start = self.clock()
        paint(self._renders(stylizer.batch_size, side))
        warm_up = {"warm_up_seconds": round(self.clock() - start, 1)}
        timed = self._time(paint, pipeline, side, pictures=batches * stylizer.batch_size, repeats=2)
        return timed | {"batch": stylizer.batch_size} | warm_up

    def _guard(self) -> LabelGuard:
        """With a random network of the starter's backbone, so that nothing is downloaded."""
        from spac.models.backbones import new_network
        from spac.models.config import NO_WEIGHTS, ModelConfig
        from spac.models.pose_model import PoseModel

        network = new_network(ModelConfig(weights=NO_WEIGHTS), len(AP10K)).to(self.device)
        return _LenientGuard(partial(PoseModel(network, AP10K, True).predict, flip_test=False))

    def _renders(self, number: int, side: int) -> list[Sample]:
        """New ones every time, so that no edge map is ever found in the cache."""
        return [mock_render(index, (side, side)) for index in islice(self._indices, number)]

    def _time(self, paint: Paint, pipeline: Any, side: int, *, pictures: int, repeats: int) -> dict[str, Any]:
        # A GPU is quicker on NaN and zeros than on real numbers, so a run that overflows is refused.
        latents: list[torch.Tensor] = []
        hook = pipeline.vae.decoder.register_forward_pre_hook(lambda _, inputs: latents.append(inputs[0]))
        seconds = []
        gc.collect()
        if on_cuda := self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
            resting = torch.cuda.memory_allocated()
        for samples in [self._renders(pictures, side) for _ in range(repeats)]:
            start = self.clock()
            painted = paint(samples)  # the pictures end on the CPU, so the GPU has finished
            seconds.append((self.clock() - start) / pictures)
            if any(picture is None for picture in painted):
                raise ArithmeticError("A picture came out blank.")
        hook.remove()
        if not 0 < (spread := torch.cat(latents).float().std().item()) < float("inf"):
            raise ArithmeticError(f"The latents overflowed: their deviation is {spread}.")
        return {
            "seconds": round(statistics.median(seconds), 4),
            "runs": [round(run, 4) for run in seconds],
            "latent_deviation": round(spread, 2),
            "working_gb": round((torch.cuda.max_memory_allocated() - resting) / 1e9, 1) if on_cuda else None,
        }


class _LenientGuard(LabelGuard):
    """Does all the work of a guard that is content, though random networks paint no animal."""

    def faults(self, renders: Sequence[Sample], pictures: Sequence[Array]) -> list[str | None]:
        super().faults(renders, [render.image for render in renders])
        return [None] * len(pictures)


def variants(bench: Bench, with_compile: bool) -> Iterator[tuple[str, Callable[[], dict[str, Any]]]]:
    """The paper's recipe is first because it needs the weights before they are halved."""
    yield "paper", partial(bench.stock, "paper", 2)
    yield "stock", partial(bench.stock, "default", 7)
    yield "default", partial(bench.ours, "default", 1)
    yield "fast", partial(bench.ours, "fast", 2)
    yield "fast, with guard", partial(bench.ours, "fast", 2, guard=True)
    yield "default, with guard", partial(bench.ours, "default", 1, guard=True)
    if with_compile:
        yield "default, compiled", partial(bench.ours, "default", 1, compile=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true", help="tiny networks at 64 px, to try the script on a CPU")
    parser.add_argument("--compile", action="store_true", help="also time compiled blocks, last: it adds minutes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results here as they come")
    options = parser.parse_args()
    diffusers.logging.set_verbosity_error()
    transformers.logging.set_verbosity_error()
    start = time.perf_counter()
    bench = Bench(options.small)
    machine = torch.cuda.get_device_name() if bench.device.type == "cuda" else bench.device.type
    sizes = {name: round(bench.parts[name].num_parameters() / 1e6, 1) for name in ("unet", "controlnet", "vae")}
    header = {
        "device": machine,
        "torch": torch.__version__,
        "diffusers": diffusers.__version__,
        "million_weights": sizes,
    }
    print(header, f"\n{'CPU seconds' if machine == 'cpu' else 'Seconds'} per picture:", flush=True)
    results: dict[str, dict[str, Any]] = {}
    failed = False
    for name, measure in variants(bench, options.compile):
        try:
            results[name] = result = measure()
        # One variant's failure should not cost the others' figures.
        except Exception:
            print(f"{name} FAILED\n{traceback.format_exc(limit=-6)}", flush=True)
            failed = True
            continue
        for baseline in ("paper", "stock"):
            if baseline in results:
                result[f"times_{baseline}"] = round(results[baseline]["seconds"] / result["seconds"], 2)
        print(f"[{time.perf_counter() - start:4.0f} s] {name}: {result}", flush=True)
        if options.json:
            options.json.write_text(json.dumps(header | {"results": results}, indent=1))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
