"""`spac deploy`."""

from argparse import ArgumentParser
from typing import Any

import spac
from spac.cli.push import add_repository_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_repository_arguments(parser)
    parser.add_argument("--hardware", choices=("cpu", "zerogpu"), help="default: what the Space has, or the free CPU")


def run(**options: Any) -> None:
    print(spac.deploy(**options))
