"""`spac generate`."""

from argparse import ArgumentParser
from typing import Any

import spac
from spac.cli.style_options import add_style_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--species",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="a built-in species, such as zebra, or its own TOML file; repeat for several",
    )
    add("--animal", action="extend", nargs="+", metavar="FILE", help="a rigged glTF or GLB animal; repeat for several")
    add("--count", type=int, required=True, metavar="N", help="pictures in all, shared evenly among the species")
    add("--out", required=True, metavar="DIR", help="a new folder, or that of a stopped run to carry on")
    add("--seed", type=int, help="the same seed gives the same data (default: 0)")
    add("--workers", type=int, help="rendering processes (default: one a core, up to 16)")
    add("--size", help="pixels, as 512 or 640x480 (default: 512)")
    add("--skeleton", metavar="NAME|FILE", help="ap10k (default), openmonkey, both, or a file that names keypoints")
    add("--backgrounds", metavar="DIR", help="a folder of photos with no animals in them (default: generated scenery)")
    add(
        "--poses",
        choices=("vae", "uniform", "legs"),
        help="the learned prior (default), uniform angles, or the paper's legs-only prior",
    )
    add("--prior", metavar="DIR", help="a prior from `spac prior`, in place of the bundled one")
    add_style_arguments(parser)


def run(**options: Any) -> None:
    print(spac.generate(**options))
