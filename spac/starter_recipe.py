"""The `starter` verb: how the bundled models are made, from our own renders alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spac.animals.species import SPECIES_NAMES, load_species
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.formats import read_dataset
from spac.models import PoseModel, load_model
from spac.models.backbones import continue_network
from spac.models.config import CONFIG_FILE, ModelConfig
from spac.models.network import READOUT
from spac.synthesis.generation import generate
from spac.training import Recipe, train
from spac.training.batches import CropMaker
from spac.training.classifying import with_classifier
from spac.training.growing import grown
from spac.training.recipe import Augmentation
from spac.training.report import TrainingReport


@dataclass(frozen=True)
class TrainingStage:
    """One run of training, which carries on from the stage before."""

    folder: str
    recipe: Recipe
    steps: int
    most_minutes: float  # a slow CPU takes fewer steps


_PRIMATES = ("baboon", "capuchin", "chimpanzee", "langur", "macaque", "marmoset")
RENDERS = {  # folder: species, count
    "pets": (("cat", "dog"), 896),
    "primates": (_PRIMATES, 960),
    "grazers": (("horse", "cattle", "sheep", "zebra", "rhino"), 800),
    "every-species": (SPECIES_NAMES, 384),
}
_FINISHING = Recipe(
    synthetic_augmentation=Augmentation(rotation=12, scale=1.15, shift=0.04, part=0.05, occlusion=0.15),
    adapter_rate=4e-4,
    shrink=1.0,  # each stage has its own size
    validation_share=0,
    validation_limit=8,
)
STAGES = (
    TrainingStage(
        "first", Recipe(model=ModelConfig(size=280), batch_size=16, readout_crops=256, validation_share=0), 1750, 100
    ),
    # A small crop costs half as much, and what it teaches of poses holds at the full size.
    TrainingStage(
        "small-crops", replace(_FINISHING, model=ModelConfig(size=196), pace=0.7, readout_crops=128), 559, 50
    ),
    TrainingStage("full-crops", replace(_FINISHING, model=ModelConfig(size=280), pace=0.4, readout_crops=0), 187, 21),
)
BASE_RENDERS = {"more-grazers": RENDERS["grazers"]}
_BASE = replace(_FINISHING, readout_crops=0)
BASE_STAGES = (
    TrainingStage("base-small-crops", replace(_BASE, model=ModelConfig("dinov2-base", size=196), pace=0.8), 1400, 55),
    TrainingStage("base-full-crops", replace(_BASE, model=ModelConfig("dinov2-base", size=280), pace=0.45), 560, 45),
)
GROWING_CROPS = 480
CLASSIFIED = 250  # renders of each set, to which the classifier is fitted
FINISHED_SHARE = 0.65  # of the saved weights; the first stage's make up the rest, and keep standing animals sharp
NOTES = (
    "It was trained only on SPAC's own renders and generated backgrounds.",
    "Development photos of hoofed animals, cats, dogs and monkeys guided the design of the bodies, anchors and recipe.",
)


def starter(
    *,
    out: str | Path,
    init: str | Path | None = None,
    base: bool = False,
    workers: int | None = None,
    scale: float = 1.0,
    device: str | None = None,
) -> TrainingReport:
    """Render pictures, and train the starter on them. The same call resumes.

    Args:
        out: The folder for the renders and each stage's run. The starter is saved in its `model`.
        init: An earlier starter, which takes the place of the first stage.
        base: Go on to make `starter-base` from it, in `model-base`.
        workers: Processes that render.
        scale: Multiplies the renders, the steps and the time limits.
        device: "cpu", "cuda" or "mps". By default the best one here.

    Returns:
        The report of the last stage, whose `out` is the folder of the last model.
    """
    if not 0 < scale <= 100:
        raise SpacError(f"--scale must be above 0 and at most 100, not {scale}.")
    options = " --init EARLIER_STARTER" * bool(init) + " --base" * base + f" --scale {scale:g}" * (scale != 1)
    run = _Run(Path(out), scale, workers, device, f"spac starter --out DIR{options}")
    renders = run.render(RENDERS, first_seed=0)
    report = run.train(renders, init or "none", STAGES, skipped=int(bool(init)))
    saved = run.finish("model", _blended(init or run.out / STAGES[0].folder, report.out, device), renders)
    if base:
        renders += run.render(BASE_RENDERS, first_seed=len(RENDERS))
        report = run.train(renders, run.grow(saved, renders), BASE_STAGES)
        saved = run.finish("model-base", _loaded(report.out, device), renders)
    return replace(report, out=saved)


@dataclass(frozen=True)
class _Run:
    """Each step writes one folder of `out`, and is passed over if that is finished."""

    out: Path
    scale: float
    workers: int | None
    device: str | None
    command: str

    def render(self, sets: dict[str, tuple[tuple[str, ...], int]], first_seed: int) -> list[Dataset]:
        renders = []
        for seed, (name, (species, count)) in enumerate(sets.items(), first_seed):
            count, folder = max(len(species), round(count * self.scale)), self.out / name
            generate(species, count=count, out=folder, seed=seed, size=352, skeleton="full", workers=self.workers)
            made = read_dataset(folder)
            # None are held out: only photos can say how good a starter is.
            renders.append(replace(made, records=tuple(replace(record, split=None) for record in made.records)))
        return renders

    def train(
        self, renders: list[Dataset], start: str | Path, stages: Sequence[TrainingStage], skipped: int = 0
    ) -> TrainingReport:
        for seed, stage in enumerate(stages[skipped:], skipped):
            report = train(
                renders,
                out=self.out / stage.folder,
                init=start,
                steps=max(1, round(stage.steps * self.scale)),
                minutes=stage.most_minutes * self.scale,
                seed=seed,
                recipe=stage.recipe,
                device=self.device,
            )
            start = report.out
        return report

    def grow(self, small: Path, renders: list[Dataset]) -> Path:
        folder, recipe = self.out / "grown", BASE_STAGES[0].recipe
        if not (folder / CONFIG_FILE).is_file():
            model = _loaded(small, self.device)
            maker = CropMaker(renders, model.skeleton, recipe.model or model.config, recipe, 0, "growing")
            grown(model, maker, max(8, round(GROWING_CROPS * self.scale))).save(folder)
        return folder

    def finish(self, name: str, model: PoseModel, renders: list[Dataset]) -> Path:
        if not (self.out / name / CONFIG_FILE).is_file():
            primates = [name for name in SPECIES_NAMES if load_species(name).plan == "primate"]
            spread = (part.records[:: max(1, round(len(part) / CLASSIFIED / self.scale))] for part in renders)
            model = with_classifier(model, [record for records in spread for record in records], primates)
            model.training |= {"command": self.command, "notes": NOTES}
            model.save(self.out / name)
        return self.out / name


def _loaded(source: str | Path, device: str | None) -> PoseModel:
    model = load_model(source, device)
    assert isinstance(model, PoseModel)
    return model


def _blended(first: str | Path, finished: Path, device: str | None) -> PoseModel:
    """The finished model, taken part of the way back to the first. Keypoints that are new keep their own readout."""
    earlier, model = _loaded(first, "cpu"), _loaded(finished, device)
    known, _ = model.skeleton.shared_with(earlier.skeleton)
    start = (
        continue_network(earlier.network, earlier.skeleton, model.config, model.skeleton)
        .to(model.device)
        .learned_state()
    )
    for name, tensor in model.network.learned_state().items():
        rows = known if name.startswith(READOUT) else ...
        tensor[rows] = start[name][rows].lerp(tensor[rows], FINISHED_SHARE)
    return model
