"""The `spac` command. Each verb has two functions in its family's module: `VERB_arguments` and `VERB`.

Options that the user leaves out are not passed on, so each default stands once, in the verb's function.
"""

import argparse
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from spac import __version__
from spac.core.errors import SpacError

VERBS = {  # each with its module and its summary
    "generate": ("synthesis", "render a labelled synthetic dataset"),
    "stylize": ("synthesis", "repaint a plain dataset in another style"),
    "prior": ("synthesis", "learn a pose prior, or plot one"),
    "rig": ("synthesis", "preview how your own 3D animal is read"),
    "pick": ("labelling", "choose the pictures most worth labelling, and propose their keypoints"),
    "label": ("labelling", "pick pictures, then correct their keypoints and train in a browser"),
    "train": ("training", "train a keypoint model"),
    "starter": ("training", "rebuild the bundled starter models"),
    "predict": ("inference", "find keypoints in photos and videos"),
    "distill": ("inference", "teach a small, quick model for your own videos"),
    "export": ("inference", "write a model as ONNX"),
    "evaluate": ("inference", "score a model or predictions against labels"),
    "compare": ("training", "measure what synthetic data adds to your labels"),
    "check": ("labels", "look for faults in a label file"),
    "convert": ("labels", "write labels in another format"),
    "push": ("publishing", "publish a dataset or model on the Hugging Face Hub"),
    "deploy": ("publishing", "publish the app as a Hugging Face Space"),
    "app": ("publishing", "open the app in a browser"),
    "bench": ("training", "time each job beside its baseline"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _module(verb: str) -> ModuleType:
    return import_module(f"spac.cli.{VERBS[verb][0]}")


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="spac", description="Animal pose models from synthetic pictures and a few labels.")
    parser.add_argument("--version", action="version", version=f"spac {__version__}")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    for verb, (_, summary) in VERBS.items():
        options = verbs.add_parser(verb, help=summary, description=summary, argument_default=argparse.SUPPRESS)
        if verb in arguments[:1]:
            getattr(_module(verb), f"{verb}_arguments")(options)
    return parser.parse_args(arguments or ["--help"])


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one verb and give its exit status. Results go to stdout; progress and mistakes go to stderr."""
    if arguments is None:
        arguments = sys.argv[1:]
        gc.set_threshold(*gc.get_threshold()[:2], 200)  # full collections add a second to importing torch and its kin
    options = vars(_parse(arguments))
    verb = options.pop("verb")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe may not take users' non-Latin names
    log, handler = logging.getLogger("spac"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        return getattr(_module(verb), verb)(**options) or 0
    except (SpacError, OSError) as error:
        if os.environ.get("SPAC_DEBUG"):
            raise
        print(f"spac {verb}: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"spac {verb}: interrupted.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
