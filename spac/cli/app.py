"""`spac app`"""

import argparse
import signal
import sys
from typing import Any

import spac
from spac.cli.style_options import add_style_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=int, help="default: the first free one from 7860")
    add("--host", metavar="ADDRESS", help="0.0.0.0 lets other machines in (default: this one only, except on a Space)")
    add("--no-browser", dest="browser", action="store_false", help="only print the address")
    add(
        "--model",
        action="append",
        metavar="[NAME=]DIR|HUB_ID",
        help="a keypoint model or checkpoint to offer before the starter; repeat for several",
    )
    add("--detector", metavar="DIR|HUB_ID", help="a transformers object detector (default: facebook/detr-resnet-50)")
    add_style_arguments(parser)
    parser.epilog = (
        "The page offers diffusion where there is a GPU. --style bi-controlnet offers it on a CPU too,"
        " and --style plain loads no diffusion or edge model."
    )


def run(**options: Any) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that visitors' files are deleted
    spac.app(**{"browser": sys.stdout.isatty()} | options)
