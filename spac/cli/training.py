"""The options of `train`, `starter`, `compare` and `bench`."""

import argparse
import json
import logging
from dataclasses import fields
from typing import Any

import spac
from spac.core.markdown import markdown_table
from spac.core.processes import process_rank
from spac.models.config import BACKBONES, DECODERS
from spac.styling.settings import STYLES
from spac.training.recipe import Augmentation, Recipe


def train_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="*", metavar="DATA", help="label files, dataset folders or Hub ids, real or synthetic")
    add("--out", required=True, metavar="DIR", help="for the model and its report; the same command resumes there")
    add("--unlabelled", action="extend", nargs="+", metavar="MEDIA", help="also learn from these photos and videos")
    add("--validation", metavar="LABELS", help="score on these (default: the data's own split, or a tenth of it)")
    add("--steps", type=int, metavar="N", help="stop after this many steps (default: to suit the data)")
    add("--minutes", type=float, metavar="M", help="train for this long, or stop here if --steps is given too")
    add("--skeleton", metavar="FILE", help="keypoint names, mirror pairs or renames for the labels")
    add("--seed", type=int, metavar="S", help="(default: 0)")

    add = parser.add_argument_group("unlabelled pictures").add_argument
    add("--unlabelled-limit", type=int, metavar="N", help=f"photos and frames to take ({Recipe.unlabelled_limit})")
    add("--rounds", type=int, metavar="N", help=f"the most times that the model labels them ({Recipe.rounds})")
    add("--detector", metavar="DIR|HUB_ID", help="finds their animals, as in `spac predict`")
    add("--whole-frame", action="store_true", help="take each as one animal, with no detector")

    add = parser.add_argument_group("model").add_argument
    add("--init", metavar="MODEL", help="starter (default, if it fits), starter-base, none, a folder or a Hub id")
    add("--backbone", choices=BACKBONES, metavar="NAME", help=", ".join(BACKBONES))
    add("--weights", metavar="none|DIR|HUB_ID", help="the backbone's pretrained weights, in place of its usual ones")
    add("--decoder", choices=DECODERS, help="of a transformer (default: fused for DINOv2, classic for ViTPose)")
    add("--size", type=int, metavar="PIXELS", help="the crop's side (default: 224 for DINOv2, else 256)")
    add("--rank", type=int, metavar="R", help="of a transformer's adapters; 0 trains all its weights")

    add = parser.add_argument_group("recipe").add_argument
    add("--batch-size", type=int, metavar="N", help=f"for each process (default: {Recipe.batch_size})")
    add(
        "--frozen-blocks",
        type=int,
        metavar="N",
        help="leave the lowest blocks or stages alone (default: half, with adapters)",
    )
    add("--repeats", type=int, metavar="N", help="steps on each batch: quicker, but less accurate (default: 1)")
    add("--unfreeze-until", type=float, metavar="SHARE", help="thaw stage by stage over this share of the run")
    add("--synthetic-share", type=float, metavar="SHARE", help="of the crops, beside photos (default: to suit them)")
    add("--validation-share", type=float, metavar="SHARE", help=f"of the photos (default: {Recipe.validation_share})")
    add("--mirror", action=argparse.BooleanOptionalAction, help="mirror pictures (default: if the pairs are known)")
    add("--workers", type=int, metavar="W", help="processes that make crops (default: none on a CPU, up to 8 a GPU)")
    add("--device", help="cpu, cuda or mps (default: the best one here)")


def train(*, mirror: bool | None = None, whole_frame: bool = False, **options: Any) -> None:
    if whole_frame:
        from spac.inference.detector import whole_frames  # OpenCV

        options["detector"] = whole_frames
    first = process_rank().number == 0
    if not first:
        logging.getLogger("spac").setLevel(logging.ERROR)
    settings = {field.name: options.pop(field.name) for field in fields(Recipe) if field.name in options}
    report = spac.train(recipe=Recipe(augmentation=Augmentation(mirror=mirror), **settings), **options)
    if first:
        print(report.to_text())


def starter_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="gets the renders and the model; rerun to resume")
    parser.add_argument("--init", metavar="MODEL", help="an earlier starter to finish, in place of the first stage")
    parser.add_argument("--base", action="store_true", help="go on to make starter-base from it")
    parser.add_argument("--workers", type=int, help="rendering processes")
    parser.add_argument("--scale", type=float, help="multiplies the renders, steps and time allowed (1)")
    parser.add_argument("--device", help="cpu, cuda or mps (default: the best one here)")


def starter(**options: Any) -> None:
    print(spac.starter(**options).to_text())


def compare_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", metavar="LABELS", help="real labelled photos: a label file, a dataset folder or a Hub id")
    add("--out", required=True, metavar="DIR", help="a new folder, or that of a stopped comparison to carry on")
    add("--test", metavar="LABELS", help="photos to score on (default: the labels' held-out split, or about a fifth)")
    add("--photos", type=int, metavar="N", help="learn from only N of the real photos")
    add("--skeleton", metavar="FILE", help="keypoint names or renames for the labels")
    add("--seed", type=int, help="for the renders, the split and the training (default: 0)")
    add("--json", dest="as_json", action="store_true", help="print every figure as JSON")

    add = parser.add_argument_group("synthetic data").add_argument
    several: dict[str, Any] = {"action": "extend", "nargs": "+"}
    add("--species", **several, metavar="NAME", help="built-in species to render (default: those in the labels)")
    add("--animal", **several, metavar="FILE", help="your own 3D animals to render")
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
    add("--device", help="cpu, cuda or mps (default: the best one here)")


def compare(*, as_json: bool = False, **options: Any) -> None:
    comparison = spac.compare(**options)
    print(json.dumps(comparison.to_dict(), indent=2) if as_json else comparison.to_text())


def bench_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="generate, train, predict, photo, video, distilled or command (all)")
    add("--count", type=int, metavar="N", help="renders to make; the other jobs scale with it (256)")
    add("--labels", action="extend", nargs="+", metavar="LABELS", help="photos to train and score on, not renders")
    add("--photos", metavar="DIR", help="time the photo job on your own photos, not on renders")
    add("--video", metavar="FILE", help="time the video jobs on your own video")
    add("--video-labels", metavar="LABELS", help="labels of that video's frames, for the accuracy")
    add("--device", help="cpu, cuda or mps, for both sides (default: the best one here)")
    add("--json", dest="as_json", action="store_true", help="print one JSON object")


def bench(*, as_json: bool = False, **options: Any) -> None:
    found = spac.bench(**options)
    print(json.dumps(found) if as_json else _bench_table(found))


def _bench_table(found: dict[str, dict[str, Any]]) -> str:
    rows = []
    for name, row in found.items():
        accuracy = f"{row.get('pck', '')}" + (f" (teacher {row['teacher_pck']})" if "teacher_pck" in row else "")
        rows.append([name, *(f"{row[side]:.2f}" for side in ("ours", "baseline", "ratio")), accuracy])
    machine = "{cpu}; threads: {threads}; device: {device}; SPAC in {precision}, the baseline in float32."
    table = markdown_table(["Items a second", "SPAC", "Baseline", "Ratio", "SPAC's PCK@0.05"], rows)
    return f"{table}\n\n{machine.format(**row)}"
