"""`spac stylize`."""

from argparse import ArgumentParser
from typing import Any

import spac
from spac.cli.style_options import add_style_arguments


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "The style is bi-controlnet unless another is named."
    parser.add_argument("dataset", metavar="DATASET", help="a plain dataset from `spac generate`: a folder or Hub id")
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="a new folder, or that of a stopped run to carry on"
    )
    add_style_arguments(parser)


def run(**options: Any) -> None:
    print(spac.stylize(**options))
