"""The options of `push`, `deploy` and `app`."""

import argparse
import signal
import sys
from typing import Any

import spac
from spac.cli.synthesis import add_style_arguments


def push_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="DIR", help="a dataset in any format, a trained model, or starter")
    add_repository_arguments(parser)
    add("--license", metavar="ID", help="a Hub licence id, such as cc-by-4.0")
    add("--credit", metavar="TEXT", help="who took and labelled the photos, for the card")
    add("--evaluate", action="append", metavar="LABELS", help="put a model's scores on these labels on its card")
    add("--preview", metavar="DATASET", help="show a model's predictions on 16 pictures of this Hub-format dataset")
    add("--device", help="cpu, cuda or mps, for --evaluate and --preview (default: the best one here)")


def add_repository_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("repo_id", metavar="REPO_ID", help="owner/name")
    add("--public", action="store_true", help="let everyone see it (default: private)")
    add("--replace", action="store_true", help="upload over other files, or over a README that someone wrote or edited")


def push(**options: Any) -> None:
    print(spac.push(**options))


def deploy_arguments(parser: argparse.ArgumentParser) -> None:
    add_repository_arguments(parser)
    parser.add_argument(
        "--hardware",
        choices=("cpu", "zerogpu"),
        help="default: what the Space has, else the CPU, or ZeroGPU on a free account",
    )


def deploy(**options: Any) -> None:
    print(spac.deploy(**options))


def app_arguments(parser: argparse.ArgumentParser) -> None:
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


def app(**options: Any) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that visitors' files are deleted
    spac.app(**{"browser": sys.stdout.isatty()} | options)
