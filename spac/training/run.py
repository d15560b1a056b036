"""`spac.train`: from labels to a saved model and its report."""

import errno
import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from spac.checking import find_problems
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.outputs import locked, require_free
from spac.formats import read_dataset
from spac.training import checkpoints
from spac.training.plan import make_plan
from spac.training.ranks import Ranks
from spac.training.recipe import Recipe
from spac.training.report import TrainingReport, finish_run
from spac.training.splits import split_data
from spac.training.trainer import Trainer

log = logging.getLogger(__name__)

Source = str | Path | Dataset


def train(
    data: Source | Sequence[Source],
    *,
    out: str | Path,
    backbone: str | None = None,
    init: str | Path | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    weights: str | Path | None = None,
    decoder: str | None = None,
    size: int | None = None,
    rank: int | None = None,
    skeleton: str | Path | None = None,
    recipe: Recipe | None = None,
    workers: int | None = None,
    device: str | None = None,
) -> TrainingReport:
    """Train on one or more datasets, and save the model and a report in `out`. The same call resumes a stopped run.

    `init` is the pose model to start from: "starter" (unless another network is asked for), "none", a folder, a
    checkpoint file or a Hub id. `backbone`, `weights`, `decoder`, `size` and `rank` are fields of `ModelConfig`.
    The run ends after `steps` or `minutes`, whichever comes first; with neither, the data decides the steps.
    """
    out, recipe = Path(out), recipe or Recipe()
    _check_numbers(steps, minutes, seed, workers)
    ranks = Ranks(device)
    ranks.on_first(lambda: require_free(out, checkpoints.SETTINGS_FILE))
    sources = [data] if isinstance(data, Source) else list(data)
    if not sources:
        raise SpacError("Training needs at least one dataset.")
    given = [source if isinstance(source, Dataset) else read_dataset(source, skeleton=skeleton) for source in sources]
    given = [part for dataset in given for part in dataset.by_origin()]
    usable = [_usable(dataset) for dataset in given]
    split, left_out = split_data(usable, recipe, seed), sum(map(len, given)) - sum(map(len, usable))
    asked = {"backbone": backbone, "weights": weights and str(weights), "decoder": decoder, "size": size, "rank": rank}
    choices = {name: value for name, value in asked.items() if value is not None}
    plan = make_plan(split, recipe, init, choices, steps, minutes, seed, ranks.device)
    settings = plan.settings() | {"processes": ranks.count}
    trainer = Trainer(plan, ranks, out, ranks.default_workers() if workers is None else workers)

    def enter() -> TrainingReport | None:
        stack.enter_context(locked(out))
        checkpoints.claim(out, settings)
        finished = out / checkpoints.REPORT_FILE
        return TrainingReport.from_dict(out, checkpoints.read_json(finished)) if finished.exists() else None

    with ExitStack() as stack:
        if report := ranks.on_first(enter):
            log.info("%s already holds this run, finished.", out)
            return report
        length = " or ".join(f"{n:g} {unit}" for n, unit in ((plan.steps, "steps"), (minutes, "minutes")) if n)
        log.info("Training %s for %s on %d x %s.", plan.model.config.backbone, length, ranks.count, ranks.device.type)
        try:
            history = trainer.run()
            return ranks.on_first(lambda: finish_run(plan, history, out, ranks.count, left_out))
        except KeyboardInterrupt:
            log.warning("Run the same command again to resume.")
            raise
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise SpacError(f"There is no room left for {out}. Make some, and the same command resumes.") from error


def _check_numbers(steps: int | None, minutes: float | None, seed: int, workers: int | None) -> None:
    for name, value in (("steps", steps), ("minutes", minutes)):
        if value is not None and not 0 < value < math.inf:
            raise SpacError(f"--{name} must be above zero, not {value}.")
    for name, value in (("seed", seed), ("workers", workers)):
        if value is not None and not 0 <= value < 2**63:
            raise SpacError(f"--{name} must be a whole number from 0 up, not {value}.")


def _usable(dataset: Dataset) -> Dataset:
    """The dataset without its faulty pictures, which are reported."""
    problems = find_problems(dataset)
    usable = problems.usable()
    for line in (*(f"Left out of training: {error}" for error in problems.errors), *problems.warnings):
        log.warning("%s", line)
    return usable
