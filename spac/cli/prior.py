"""`spac prior`."""

from argparse import ArgumentParser
from typing import Any

import spac


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="animated glTF files; none rebuilds the bundled priors"
    )
    parser.add_argument("--out", required=True, help="the folder to write, or the picture with --plot")
    parser.add_argument("--plot", metavar="PRIOR", help="only plot a prior: hoofed, pawed, primate, legs or a folder")
    parser.add_argument("--legs-only", action="store_true", help="learn only the paper's 12 leg joints from the files")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--seed", type=int)


def run(**options: Any) -> None:
    for name, rate in spac.prior(**options).items():
        print(f"{name}: the filter rejects {rate:.0%} of draws")
