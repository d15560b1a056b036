"""`spac starter`."""

from argparse import ArgumentParser
from typing import Any

import spac


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="gets the renders and the model; rerun to resume")
    parser.add_argument("--workers", type=int, help="rendering processes")
    parser.add_argument("--scale", type=float, help="multiplies the renders, steps and time allowed (1)")


def run(**options: Any) -> None:
    print(spac.starter(**options).to_text())
