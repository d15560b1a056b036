"""`spac check`"""

import argparse
import json
from typing import Any

import spac


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a label file, a project folder or a Hub id")
    parser.add_argument("--skeleton", metavar="FILE", help="keypoint names, mirror pairs or renames for the labels")
    parser.add_argument("--out", metavar="FILE", help="the contact sheet, as .jpg or .png (default: spac-check.jpg)")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print every fault and picture as JSON")
    parser.epilog = "The exit status is 1 if there are errors, and 0 if there are only warnings."


def run(*, as_json: bool = False, **options: Any) -> int:
    report = spac.check(**options)
    print(json.dumps(report.to_dict(), indent=2) if as_json else report.to_text())
    return 1 if report.errors else 0
