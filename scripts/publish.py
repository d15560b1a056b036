"""Build SPAC-Animals, the primate set and a model for each, then publish them with the starter model.

Run it again after a stop: every step carries on from where it was.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from spac.animals.species import SPECIES_NAMES, load_species

# Each set's skeleton, and whether its species are the primates.
SETS = {"spac-animals": ("ap10k", False), "spac-primates": ("openmonkey", True)}


def steps(options: argparse.Namespace) -> list[list[str]]:
    """The `spac` commands in order. Nothing is uploaded until everything is built."""
    building, uploads = [], []
    for name, (skeleton, primates) in SETS.items():
        species = [one for one in SPECIES_NAMES if (load_species(one).plan == "primate") == primates]
        data, model = options.work / name, options.work / f"{name}-pose"
        count = options.per_species * len(species)
        building += [
            [
                "generate",
                "--species",
                *species,
                "--count",
                count,
                "--skeleton",
                skeleton,
                "--style",
                options.style,
                "--out",
                data,
            ],
            ["train", data, "--init", "none", "--steps", options.steps, "--out", model],
        ]
        scored = [word for labels in (data, *getattr(options, f"{skeleton}_test")) for word in ("--evaluate", labels)]
        uploads += [
            ["push", data, f"{options.owner}/{name}"],
            [
                "push",
                model,
                f"{options.owner}/{name}-pose",
                "--license",
                options.model_license,
                "--preview",
                data,
                *scored,
            ],
        ]
    uploads.append(["push", "starter", f"{options.owner}/spac-starter", "--license", "apache-2.0"])
    uploads = [] if options.build_only else [[*step, *["--public"] * options.public] for step in uploads]
    return [[str(word) for word in step] for step in building + uploads]


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("owner", help="your name or organisation on the Hub")
    add("--work", type=Path, default=Path("data/publish"), metavar="DIR", help="where datasets and models are built")
    add("--per-species", type=int, default=3000, metavar="N", help="pictures of each species")
    add("--style", default="plain", help="as in `spac generate`; bi-controlnet needs a GPU")
    add("--steps", type=int, default=6000, metavar="N", help="training steps for each model")
    add("--model-license", default="apache-2.0", metavar="ID", help="the licence of the two trained models")
    for name, (skeleton, _) in SETS.items():
        add(
            f"--{skeleton}-test",
            action="append",
            default=[],
            metavar="LABELS",
            help=f"real photos to score {name}-pose on",
        )
    add("--public", action="store_true", help="make the repositories public")
    add("--build-only", action="store_true", help="upload nothing")
    add("--dry-run", action="store_true", help="print the commands, and run none")
    return parser.parse_args(arguments)


def main() -> int:
    options = parse(sys.argv[1:])
    for step in steps(options):
        print(shlex.join(["spac", *step]), flush=True)
        if not options.dry_run and (status := subprocess.run([sys.executable, "-m", "spac", *step]).returncode):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
