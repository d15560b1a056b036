"""The options of `generate`, `stylize`, `prior` and `rig`."""

import argparse
from typing import Any

import spac
from spac.styling.presets import PRESETS
from spac.styling.settings import STYLES
from spac.synthesis.scene_ranges import CAMERAS, LIMITS, MEANINGS

_MODELS = {
    "--diffusion-model": "Stable Diffusion 1.5, or a fine-tune of it",
    "--controlnet": "the ControlNet that follows edges",
    "--hed": "the HED edge detector",
    "--depth-controlnet": "the ControlNet that follows depth (implies --depth)",
    "--lora": "a LoRA to merge into the diffusion model",
    "--decoder": "a tiny autoencoder to use in place of the model's own",
    "--guard-model": "the keypoint model that the label guard asks, in place of the starter",
}


def generate_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--species",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="a built-in species, such as zebra, or its own TOML file; repeat for several",
    )
    add("--animal", action="extend", nargs="+", metavar="FILE", help="your own 3D animal, rigged or not; one or more")
    add("--like", metavar="LABELS", help="take the keypoints, animal, views and backgrounds from these labelled photos")
    add("--count", type=int, required=True, metavar="N", help="pictures in all, shared evenly among the species")
    add("--out", required=True, metavar="DIR", help="a new folder, or that of a stopped run to carry on")
    add("--seed", type=int, help="the same seed gives the same data (default: 0)")
    add("--workers", type=int, help="rendering processes (default: one a core, up to 16)")
    add("--size", help="pixels, as 512 or 640x480 (default: 512)")
    add(
        "--skeleton",
        metavar="NAME|FILE",
        help="ap10k (default), openmonkey, both, full, or a file that names keypoints and may place them on the body",
    )
    add("--backgrounds", metavar="DIR", help="a folder of photos with no animals in them (default: generated scenery)")
    add("--background-share", type=float, metavar="SHARE", help="of pictures that get a photo (all; half with --like)")
    add(
        "--poses",
        choices=("vae", "uniform", "legs"),
        help="the learned prior (default), uniform angles, or the paper's legs-only prior",
    )
    add("--prior", metavar="DIR", help="a prior from `spac prior`, in place of the bundled one")
    add("--clip", type=float, metavar="SECONDS", help="render --count videos of this length, in place of pictures")
    add("--frame-rate", type=float, metavar="FPS", help="of those videos (default: 30)")
    _add_camera_arguments(parser)
    add_style_arguments(parser)


def _add_camera_arguments(parser: argparse.ArgumentParser) -> None:
    about = "Each option after --camera replaces that part of the preset. N is one number, or the lowest and highest."
    add = parser.add_argument_group("camera and scene", about).add_argument
    add("--camera", choices=CAMERAS, help="a preset for the options below (default: field)")
    for name, meaning in MEANINGS.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "occluders":
            add(flag, action=argparse.BooleanOptionalAction, help=meaning)
        elif name == "night":
            add(flag, type=float, metavar="SHARE", help=meaning)
        elif name in LIMITS:
            add(flag, type=float, nargs="+", metavar="N", help=meaning)
        else:
            add(flag, action="extend", nargs="+", metavar="NAME", help=f"{meaning}; name one or several")


def generate(**options: Any) -> None:
    print(spac.generate(**options))


def stylize_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The style is bi-controlnet unless another is named."
    parser.add_argument("dataset", metavar="DATASET", help="a plain dataset from `spac generate`: a folder or Hub id")
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="a new folder, or that of a stopped run to carry on"
    )
    add_style_arguments(parser)


def stylize(**options: Any) -> None:
    print(spac.stylize(**options))


def add_style_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--style", choices=STYLES, help="how renders are repainted; the last two download models")
    parser.add_argument("--device", help="where networks run: cpu, cuda or mps (default: the best one here)")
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


def prior_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="animated glTF files; none rebuilds the bundled priors"
    )
    parser.add_argument("--out", required=True, help="the folder to write, or the picture with --plot")
    parser.add_argument("--plot", metavar="PRIOR", help="only plot a prior: hoofed, pawed, primate, legs or a folder")
    parser.add_argument("--legs-only", action="store_true", help="learn only the paper's 12 leg joints from the files")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--seed", type=int)


def prior(**options: Any) -> None:
    for name, rate in spac.prior(**options).items():
        print(f"{name}: the filter rejects {rate:.0%} of draws")


def rig_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a rigged glTF file, or a standing GLB, OBJ, PLY or STL mesh")
    parser.add_argument("--out", metavar="DIR", help="where the preview and mapping file go (default: beside FILE)")


def rig(**options: Any) -> None:
    report = spac.rig(**options)
    mapping = report.mapping
    placed = [joint for joint, bone in mapping.bones.items() if not bone]
    print(f"{mapping.species}: {mapping.plan}, {mapping.height:g} m at the back")
    if mapping.joints:
        print("It has no rig, so its joints were estimated. Check them in the preview.")
    else:
        print(f"Joints placed by proportion: {', '.join(placed) or 'none'}")
    print(f"Preview: {report.preview_file}")
    print(f"Mapping: {report.mapping_file}")
