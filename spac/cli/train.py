"""`spac train`"""

import argparse
import logging
import os
from dataclasses import fields
from typing import Any

import spac
from spac.models.config import BACKBONES, DECODERS
from spac.training.recipe import Augmentation, Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="label files, dataset folders or Hub ids, real or synthetic")
    add("--out", required=True, metavar="DIR", help="for the model and its report; the same command resumes there")
    add("--steps", type=int, metavar="N", help="stop after this many steps (default: to suit the data)")
    add("--minutes", type=float, metavar="M", help="train for this long, or stop here if --steps is given too")
    add("--skeleton", metavar="FILE", help="keypoint names, mirror pairs or renames for the labels")
    add("--seed", type=int, metavar="S", help="(default: 0)")

    add = parser.add_argument_group("model").add_argument
    add("--init", metavar="starter|none|DIR|HUB_ID", help="start from this pose model (default: starter, if it fits)")
    add("--backbone", choices=BACKBONES, metavar="NAME", help=", ".join(BACKBONES))
    add("--weights", metavar="none|DIR|HUB_ID", help="the backbone's pretrained weights, in place of its usual ones")
    add("--decoder", choices=DECODERS, help="of a transformer (default: fused for DINOv2, classic for ViTPose)")
    add("--size", type=int, metavar="PIXELS", help="the crop's side (default: 224 for DINOv2, else 256)")
    add("--rank", type=int, metavar="R", help="of a transformer's adapters; 0 trains all its weights")

    add = parser.add_argument_group("recipe").add_argument
    add("--batch-size", type=int, metavar="N", help=f"for each process (default: {Recipe.batch_size})")
    add(
        "--frozen-blocks",
        type=int,
        metavar="N",
        help="leave the lowest blocks or stages alone (default: half, with adapters)",
    )
    add("--repeats", type=int, metavar="N", help="steps on each batch: quicker, but less accurate (default: 1)")
    add("--unfreeze-until", type=float, metavar="SHARE", help="thaw stage by stage over this share of the run")
    add("--synthetic-share", type=float, metavar="SHARE", help="of the crops, beside photos (default: to suit them)")
    add("--validation-share", type=float, metavar="SHARE", help=f"of the photos (default: {Recipe.validation_share})")
    add("--mirror", action=argparse.BooleanOptionalAction, help="mirror pictures (default: if the pairs are known)")
    add("--workers", type=int, metavar="W", help="processes that make crops (default: none on a CPU, up to 8 a GPU)")
    add("--device", help="cpu, cuda or mps (default: the best one here)")


def run(*, mirror: bool | None = None, **options: Any) -> None:
    first = os.environ.get("RANK", "0") == "0"
    if not first:
        logging.getLogger("spac").setLevel(logging.ERROR)
    settings = {field.name: options.pop(field.name) for field in fields(Recipe) if field.name in options}
    report = spac.train(recipe=Recipe(augmentation=Augmentation(mirror=mirror), **settings), **options)
    if first:
        print(report.to_text())
