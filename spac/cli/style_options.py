"""The options that `generate` and `stylize` share. Each one is a field of `StyleSettings`."""

import argparse

from spac.styling.presets import PRESETS
from spac.styling.settings import STYLES

_MODELS = {
    "--diffusion-model": "Stable Diffusion 1.5, or a fine-tune of it",
    "--controlnet": "the ControlNet that follows edges",
    "--hed": "the HED edge detector",
    "--depth-controlnet": "the ControlNet that follows depth (implies --depth)",
    "--lora": "a LoRA to merge into the diffusion model",
    "--decoder": "a tiny autoencoder to use in place of the model's own",
    "--guard-model": "the keypoint model that the label guard asks, in place of the starter",
}


def add_style_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--style", choices=STYLES, help="how renders are repainted; the last two download models")
    add = parser.add_argument_group("painting, for controlnet and bi-controlnet").add_argument
    switch = argparse.BooleanOptionalAction
    add("--preset", choices=PRESETS, help="default: 512 px, 20 steps; paper: 768 px, 40 steps; fast: 4 steps")
    add("--prompt", metavar="TEXT", help="your own prompt; {species}, {habitat} and {time} are filled in")
    add("--negative-prompt", metavar="TEXT", help="what the pictures should not look like")
    add(
        "--from-render", type=float, metavar="STRENGTH", help="start from the render, not noise: try 0.8; 1 keeps least"
    )
    add("--depth", action=switch, help="add the animals' exact depth as a second control")
    add("--resolution", type=int, metavar="PIXELS", help="the size to paint at; pictures keep their own size")
    add("--steps", type=int, metavar="N", help="denoising steps")
    add("--guidance", type=float, metavar="SCALE", help="how closely to follow the prompt")
    add("--control-scale", type=float, metavar="SCALE", help="how closely to follow the edges")
    add("--depth-scale", type=float, metavar="SCALE", help="how closely to follow the depth (implies --depth)")
    add("--guard", action=switch, help="check each picture against its labels (default: on)")
    add("--attempts", type=int, metavar="N", help="paintings of one sample before it is dropped")
    add("--batch-size", type=int, metavar="N", help="pictures painted at once; fitted to memory if left out")
    add("--compile", action=switch, help="compile the networks first, for long runs on a GPU")
    models = parser.add_argument_group("models, each a Hub id or a folder")
    for flag, summary in _MODELS.items():
        models.add_argument(flag, metavar="ID_OR_DIR", help=summary)
