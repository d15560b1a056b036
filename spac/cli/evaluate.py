"""`spac evaluate`"""

import argparse
import json
from typing import Any

import spac


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labels", metavar="LABELS", help="a label file, a dataset folder or a Hub id")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", metavar="DIR|HUB_ID", help="run this model on the true boxes (default: the starter)")
    source.add_argument("--predictions", metavar="FILE", help="score this file instead of running a model")
    parser.add_argument("--split", metavar="NAME", help="a split, or all (default: test, or else validation)")
    parser.add_argument("--skeleton", metavar="FILE", help="keypoint names or renames for the labels")
    parser.add_argument("--threshold", type=float, help="PCK's share of the box's longer side (default: 0.05)")
    parser.add_argument(
        "--challenge",
        action=argparse.BooleanOptionalAction,
        help="add OpenMonkeyChallenge's PCK@0.2, MPJPE and AP (default: for labels with its keypoints)",
    )
    parser.add_argument("--fast", action="store_true", help="skip the model's second, mirrored pass")
    parser.add_argument("--per-keypoint", action="store_true", help="a row for each keypoint, not each body part")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print every figure as JSON")


def run(*, as_json: bool = False, per_keypoint: bool = False, **options: Any) -> None:
    report = spac.evaluate(**options)
    print(json.dumps(report.to_dict(), indent=2) if as_json else report.to_text(per_keypoint=per_keypoint))
