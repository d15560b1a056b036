"""The options of `predict`, `distill`, `export` and `evaluate`."""

import argparse
import json
import logging
from typing import Any

import spac
from spac.core.processes import process_rank


def predict_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="photos, folders and videos, or one label file for its boxes")
    add("--out", required=True, metavar="FILE", help="a .json (COCO), .csv or .slp file; the same command resumes it")
    add("--model", metavar="DIR|HUB_ID", help="also starter-base, a checkpoint or an ONNX file (default: starter)")
    add("--format", choices=("coco", "csv", "deeplabcut", "sleap", "openmonkey"), help="default: told from --out")
    add("--keypoints", metavar="ap10k|openmonkey|FILE", help="write only these (default: those of each body plan)")
    add("--overlays", metavar="DIR", help="also draw the skeletons on copies of the photos and videos")
    add("--fast", action="store_true", help="no mirrored pass, a small detector, and in videos 10 looks a second")
    add("--device", metavar="D", help="cpu, cuda or mps (default: the best one here)")
    add("--overwrite", action="store_true", help="replace outputs that were edited, or that hold other inputs")

    add = parser.add_argument_group("finding the animals").add_argument
    add("--animals", type=int, metavar="N", help="how many there are: the most in a picture, and tracks in a video")
    add("--whole-frame", action="store_true", help="take each picture as one animal, with no detector")
    add("--species", metavar="NAME", help="what to call the animals found (default: animal)")
    add("--detector", metavar="DIR|HUB_ID", help="a transformers object detector (default: facebook/detr-resnet-50)")
    add("--detector-size", type=int, metavar="PIXELS", help="shorter side (default: 256, and more for distant animals)")
    add("--detector-class", dest="detector_classes", action="append", metavar="NAME", help="repeat for several")
    add("--min-box-score", type=float, metavar="SCORE", help="lower finds more animals, and more false ones (0.7)")
    add("--min-pose-score", type=float, metavar="SCORE", help="drop boxes with less sure keypoints; 0 keeps all (0.3)")

    add = parser.add_argument_group("videos").add_argument
    add("--report", metavar="DIR", help="also chart each track's path, speed, joint angles and footfalls")
    add("--angle", dest="angles", action="append", metavar="A,B,C", help="for the report, at B (elbows and knees)")
    add("--raw", action="store_true", help="each frame's own answer: no choosing over time, smoothing or bridging")
    add("--every", type=int, metavar="N", help="predict one frame in N")
    add("--detect-every", type=int, metavar="N", help="look for newcomers in one predicted frame in N (twice a second)")
    add("--max-frames", type=int, metavar="N", help="stop each video after N predicted frames")
    add("--frame-rate", type=float, metavar="FPS", help="for the times, where a file has none or plays in slow motion")

    add = parser.add_argument_group("label files").add_argument
    add("--detect", action="store_true", help="find the animals anew, in place of the file's boxes")
    add("--split", metavar="NAME", help="only this split")
    add("--skeleton", metavar="FILE", help="keypoint names, for a file that cannot be read without them")


def predict(**options: Any) -> None:
    print(spac.predict(**options).to_text())


def distill_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("media", nargs="+", metavar="MEDIA", help="videos, photos and folders, like those that the student is for")
    add("--out", required=True, metavar="DIR", help="for the student and its report; the same command resumes there")
    add("--model", metavar="TEACHER", help="starter-base, a folder, a checkpoint or a Hub id (default: the starter)")
    add("--labels", action="extend", nargs="+", metavar="LABELS", help="real labels to learn from as well")
    add("--frames", type=int, metavar="N", help="the most frames that the teacher labels (default: 1000)")
    add("--steps", type=int, metavar="N", help="stop after this many steps (default: to suit the footage)")
    add("--minutes", type=float, metavar="M", help="train for this long, after the labelling")
    add("--seed", type=int, metavar="S", help="(default: 0)")
    add("--detector", metavar="DIR|HUB_ID", help="finds the animals, as in `spac predict`")
    add("--whole-frame", action="store_true", help="take each picture as one animal, with no detector")
    add("--workers", type=int, metavar="W", help="processes that make crops (default: none on a CPU, up to 8 a GPU)")
    add("--device", metavar="D", help="cpu, cuda or mps (default: the best one here)")
    add("--json", dest="as_json", action="store_true", help="print every figure as JSON")


def distill(*, as_json: bool = False, **options: Any) -> None:
    first = process_rank().number == 0
    if not first:
        logging.getLogger("spac").setLevel(logging.ERROR)
    report = spac.distill(**options)
    if first:
        print(json.dumps(report.to_dict() | {"speed_up": report.speed_up}, indent=2) if as_json else report.to_text())


def export_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help="a model folder, a checkpoint or a Hub id (default: the starter)")
    add("--model", metavar="MODEL", help="the same, spelled as in `spac predict`")
    add("--out", required=True, metavar="FILE.onnx", help="`spac predict --model` takes this file too")
    add("--fast", action="store_true", help="leave out the second, mirrored pass")
    add("--overwrite", action="store_true", help="replace --out even if it is not this model's export")


def export(**options: Any) -> None:
    print(spac.export(**options))


def evaluate_arguments(parser: argparse.ArgumentParser) -> None:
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
    parser.add_argument("--device", help="cpu, cuda or mps (default: the best one here)")
    parser.add_argument("--per-keypoint", action="store_true", help="a row for each keypoint, not each body part")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print every figure as JSON")


def evaluate(*, as_json: bool = False, per_keypoint: bool = False, **options: Any) -> None:
    report = spac.evaluate(**options)
    print(json.dumps(report.to_dict(), indent=2) if as_json else report.to_text(per_keypoint=per_keypoint))
