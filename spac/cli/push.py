"""`spac push`."""

from argparse import ArgumentParser
from typing import Any

import spac


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="DIR", help="a dataset in any format, a trained model, or starter")
    add_repository_arguments(parser)
    add("--license", metavar="ID", help="a Hub licence id, such as cc-by-4.0")
    add("--credit", metavar="TEXT", help="who took and labelled the photos, for the card")
    add("--evaluate", action="append", metavar="LABELS", help="put a model's scores on these labels on its card")
    add("--preview", metavar="DATASET", help="show a model's predictions on 16 pictures of this Hub-format dataset")


def add_repository_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("repo_id", metavar="REPO_ID", help="owner/name")
    add("--public", action="store_true", help="let everyone see it (default: private)")
    add("--replace", action="store_true", help="upload even though the repository holds other files")


def run(**options: Any) -> None:
    print(spac.push(**options))
