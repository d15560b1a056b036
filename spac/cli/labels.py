"""The options of `check` and `convert`."""

import argparse
import json
from typing import Any

import spac


def check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a label file, a project folder or a Hub id")
    parser.add_argument("--skeleton", metavar="FILE", help="keypoint names, mirror pairs or renames for the labels")
    parser.add_argument("--out", metavar="FILE", help="the contact sheet, as .jpg or .png (default: spac-check.jpg)")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print every fault and picture as JSON")
    parser.epilog = "The exit status is 1 if there are errors, and 0 if there are only warnings."


def check(*, as_json: bool = False, **options: Any) -> int:
    report = spac.check(**options)
    print(json.dumps(report.to_dict(), indent=2) if as_json else report.to_text())
    return 1 if report.errors else 0


def convert_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a label file, a project folder or a Hub id")
    formats = ("hub", "coco", "openmonkey", "yolo", "deeplabcut", "cvat", "sleap")
    parser.add_argument("--to", required=True, type=str.lower, choices=formats, help="the format to write")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder for labels and pictures")
    parser.add_argument("--accept-predictions", action="store_true", help="write a model's predictions as labels")
    parser.add_argument("--skeleton", metavar="FILE", help="keypoint names, mirror pairs or renames for the labels")


def convert(**options: Any) -> None:
    print(spac.convert(**options))
