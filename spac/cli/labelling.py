"""The options of `pick` and `label`."""

import argparse
import signal
import sys
from typing import Any

import spac


def pick_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("media", nargs="+", metavar="MEDIA", help="photos, folders and videos, or labels to correct")
    _add_picking_arguments(parser)


def _add_picking_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="the project: a new folder, or one to add to")
    add("--count", type=int, metavar="N", help="how many pictures to add (default: 10)")
    add("--model", metavar="DIR|HUB_ID", help="what proposes the keypoints (default: the starter)")
    add("--skeleton", metavar="ap10k|openmonkey|FILE", help="a new project's keypoints; openmonkey suits primates")
    add("--species", metavar="NAME", help="what to call the animals (default: animal)")
    add("--whole-frame", action="store_true", help="take each picture as one animal, with no detector")
    add("--detector", metavar="DIR|HUB_ID", help="a transformers object detector (default: facebook/detr-resnet-50)")
    add("--seed", type=int, metavar="S", help="(default: 0)")
    add("--device", help="cpu, cuda or mps (default: the best one here)")


def pick(**options: Any) -> None:
    print(spac.pick(**options).to_text())


def label_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("media", nargs="*", metavar="MEDIA", help="as for `spac pick`; without it, the project opens as it is")
    _add_picking_arguments(parser)
    add("--port", type=int, help="default: the first free one from 7860")
    add("--host", metavar="ADDRESS", help="0.0.0.0 lets everyone on your network edit (default: this machine only)")
    add("--no-browser", dest="browser", action="store_false", help="only print the address")


def label(**options: Any) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a training run is stopped too
    spac.label(**{"browser": sys.stdout.isatty()} | options)
