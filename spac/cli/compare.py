"""`spac compare`"""

import argparse
import json
from typing import Any

import spac
from spac.styling.settings import STYLES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", metavar="LABELS", help="real labelled photos: a label file, a dataset folder or a Hub id")
    add("--out", required=True, metavar="DIR", help="a new folder, or that of a stopped comparison to carry on")
    add("--test", metavar="LABELS", help="photos to score on (default: the labels' held-out split, or a random fifth)")
    add("--photos", type=int, metavar="N", help="learn from only N of the real photos")
    add("--skeleton", metavar="FILE", help="keypoint names or renames for the labels")
    add("--seed", type=int, help="for the renders, the split and the training (default: 0)")
    add("--json", dest="as_json", action="store_true", help="print every figure as JSON")

    add = parser.add_argument_group("synthetic data").add_argument
    several: dict[str, Any] = {"action": "extend", "nargs": "+"}
    add("--species", **several, metavar="NAME", help="built-in species to render (default: those in the labels)")
    add("--animal", **several, metavar="FILE", help="rigged glTF animals to render")
    add("--count", type=int, metavar="N", help="pictures in each synthetic set (default: 3000)")
    add("--styles", **several, choices=STYLES, help="default: all, but diffusion only on a GPU; plain always runs")
    add("--diffusion-model", metavar="ID_OR_DIR", help="for the ControlNet styles")
    add("--workers", type=int, help="rendering processes")
    add("--synthetic", **several, metavar="DIR", help="ready-made datasets to compare, in place of rendering")

    add = parser.add_argument_group("training").add_argument
    add("--steps", type=int, metavar="N", help="training steps for every model (default: 700)")
    add("--backbone", metavar="NAME", help="as in `spac train` (default: dinov2-small)")
    add("--decoder", metavar="NAME", help="as in `spac train`")
    add("--weights", metavar="ID_OR_DIR", help="the pretrained backbone, as in `spac train`")


def run(*, as_json: bool = False, **options: Any) -> None:
    comparison = spac.compare(**options)
    print(json.dumps(comparison.to_dict(), indent=2) if as_json else comparison.to_text())
