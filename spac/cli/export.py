"""`spac export`"""

import argparse
from typing import Any

import spac


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help="a model folder, a checkpoint or a Hub id (default: the starter)")
    add("--model", metavar="MODEL", help="the same, spelled as in `spac predict`")
    add("--out", required=True, metavar="FILE.onnx", help="`spac predict --model` takes this file too")
    add("--fast", action="store_true", help="leave out the second, mirrored pass")
    add("--overwrite", action="store_true", help="replace an existing file")


def run(**options: Any) -> None:
    print(spac.export(**options))
