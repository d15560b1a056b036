"""The `starter` verb: how the bundled model is made, from our own renders alone."""

import json
from pathlib import Path

from spac.animals.species import SPECIES_NAMES
from spac.core.errors import SpacError
from spac.models.config import CONFIG_FILE, ModelConfig
from spac.synthesis.generation import generate
from spac.training import Recipe, train
from spac.training.report import TrainingReport

RENDERS = {  # folder: species, count
    "every-species": (SPECIES_NAMES, 5120),
    "large-grazers": (("horse", "cattle", "zebra", "rhino"), 3072),
}
RECIPE = Recipe(model=ModelConfig(size=280), batch_size=16, readout_crops=256, checks=2, validation_limit=100)
STEPS = 1750
MOST_MINUTES = 100  # a slow CPU takes fewer steps, so that with rendering it still ends within two hours
NOTES = (
    "It was trained only on SPAC's own renders and generated backgrounds.",
    "Development photos of horses, cattle, zebras and rhinos guided the design of the bodies, anchors and recipe.",
    "Its accuracy on primates and pawed animals is unmeasured.",
)


def starter(
    *, out: str | Path, workers: int | None = None, scale: float = 1.0, device: str | None = None
) -> TrainingReport:
    """Render into `out` and train `out/model`. The same call resumes. `scale` multiplies renders, steps and time."""
    if not 0 < scale <= 100:
        raise SpacError(f"--scale must be above 0 and at most 100, not {scale}.")
    out = Path(out)
    for seed, (name, (species, count)) in enumerate(RENDERS.items()):
        count = max(len(species), round(count * scale))
        generate(species, count=count, out=out / name, seed=seed, size=384, skeleton="both", workers=workers)
    report = train(
        [out / name for name in RENDERS],
        out=out / "model",
        init="none",
        steps=max(1, round(STEPS * scale)),
        minutes=MOST_MINUTES * scale,
        recipe=RECIPE,
        device=device,
    )
    config_file = out / "model" / CONFIG_FILE
    config = json.loads(config_file.read_bytes())
    config["training"] |= {"command": "spac starter --out DIR" + f" --scale {scale:g}" * (scale != 1), "notes": NOTES}
    config_file.write_text(json.dumps(config, indent=1) + "\n", encoding="utf-8")
    return report
