"""`spac convert`"""

import argparse
from typing import Any

import spac


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a label file, a project folder or a Hub id")
    formats = ("hub", "coco", "openmonkey", "yolo", "deeplabcut")
    parser.add_argument("--to", required=True, type=str.lower, choices=formats, help="the format to write")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder for labels and pictures")
    parser.add_argument("--skeleton", metavar="FILE", help="keypoint names, mirror pairs or renames for the labels")


def run(**options: Any) -> None:
    print(spac.convert(**options))
