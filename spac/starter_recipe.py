"""The `starter` verb: how the bundled model is made, from our own renders alone."""

from dataclasses import dataclass, replace
from pathlib import Path

from spac.animals.species import SPECIES_NAMES
from spac.core.errors import SpacError
from spac.formats import read_dataset
from spac.models import PoseModel, load_model
from spac.models.backbones import continue_network
from spac.models.config import ModelConfig
from spac.models.network import READOUT
from spac.synthesis.generation import generate
from spac.training import Recipe, train
from spac.training.recipe import Augmentation
from spac.training.report import TrainingReport


@dataclass(frozen=True)
class Stage:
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
    validation_share=0,
    validation_limit=8,
)
STAGES = (
    Stage(
        "first", Recipe(model=ModelConfig(size=280), batch_size=16, readout_crops=256, validation_share=0), 1750, 100
    ),
    # A small crop costs half as much, and what it teaches of poses holds at the full size.
    Stage("small-crops", replace(_FINISHING, model=ModelConfig(size=196), pace=0.7, readout_crops=128), 559, 50),
    Stage("full-crops", replace(_FINISHING, model=ModelConfig(size=280), pace=0.4, readout_crops=0), 187, 21),
)
FINISHED_SHARE = 0.65  # of the saved weights; the first stage's make up the rest, and keep standing animals sharp
NOTES = (
    "It was trained only on SPAC's own renders and generated backgrounds.",
    "Development photos of hoofed animals, cats, dogs and monkeys guided the design of the bodies, anchors and recipe.",
)


def starter(
    *,
    out: str | Path,
    init: str | Path | None = None,
    workers: int | None = None,
    scale: float = 1.0,
    device: str | None = None,
) -> TrainingReport:
    """Render into `out` and train `out/model`. The same call resumes. `scale` multiplies renders, steps and time.

    `init` is an earlier starter, which takes the place of the first stage.
    """
    if not 0 < scale <= 100:
        raise SpacError(f"--scale must be above 0 and at most 100, not {scale}.")
    out = Path(out)
    renders = []
    for seed, (name, (species, count)) in enumerate(RENDERS.items()):
        count = max(len(species), round(count * scale))
        folder = generate(species, count=count, out=out / name, seed=seed, size=352, skeleton="full", workers=workers)
        made = read_dataset(folder)
        # None are held out: only photos can say how good a starter is.
        renders.append(replace(made, records=tuple(replace(record, split=None) for record in made.records)))
    start = init or "none"
    for seed, stage in list(enumerate(STAGES))[bool(init) :]:
        report = train(
            renders,
            out=out / stage.folder,
            init=start,
            steps=max(1, round(stage.steps * scale)),
            minutes=stage.most_minutes * scale,
            seed=seed,
            recipe=stage.recipe,
            device=device,
        )
        start = report.out
    model = _blended(init or out / STAGES[0].folder, report.out)
    options = " --init EARLIER_STARTER" * bool(init) + f" --scale {scale:g}" * (scale != 1)
    model.training |= {"command": f"spac starter --out DIR{options}", "notes": NOTES}
    (out / "model").mkdir(exist_ok=True)
    model.save(out / "model")
    return replace(report, out=out / "model")


def _blended(first: str | Path, finished: Path) -> PoseModel:
    """The finished model, taken part of the way back to the first. Keypoints that are new keep their own readout."""
    earlier, model = load_model(first, "cpu"), load_model(finished, "cpu")
    assert isinstance(earlier, PoseModel) and isinstance(model, PoseModel)
    known, _ = model.skeleton.shared_with(earlier.skeleton)
    start = continue_network(earlier.network, earlier.skeleton, model.config, model.skeleton).learned_state()
    for name, tensor in model.network.learned_state().items():
        rows = known if name.startswith(READOUT) else slice(None)
        tensor[rows] = start[name][rows].lerp(tensor[rows], FINISHED_SHARE)
    return model
