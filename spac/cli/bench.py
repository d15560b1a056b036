"""`spac bench`."""

from argparse import ArgumentParser
from json import dumps
from typing import Any

import spac


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--count", type=int, metavar="N", help="renders to make; the other jobs scale with it (256)")
    parser.add_argument("--photos", metavar="DIR", help="time the photo job on your own photos, not on renders")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(*, json: bool = False, **options: Any) -> None:
    from spac.evaluation.report import markdown_table

    speeds = spac.bench(**options)
    rows = [[job, *(f"{value:.2f}" for value in speed.values())] for job, speed in speeds.items()]
    print(dumps(speeds) if json else markdown_table(["Items a second", "SPAC", "Baseline", "Ratio"], rows))
