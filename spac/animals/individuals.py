"""One individual's proportions, drawn round its species' record."""

from typing import TypeVar

import numpy as np
from pydantic import BaseModel

from spac.animals.species import Species

YOUNG_SHARE = 0.15
Part = TypeVar("Part", bound=BaseModel)


def draw_individual(species: Species, rng: np.random.Generator) -> Species:
    """A record like the species', with its own breed, size, build, age, horns and mane."""
    species = (species, *species.breeds)[rng.integers(1 + len(species.breeds))]
    youth = rng.uniform(0.4, 1) if rng.random() < YOUNG_SHARE else 0.0

    def spread(deviation: float) -> float:
        return float(np.clip(rng.normal(), -2, 2)) * deviation * species.variety

    def factor(deviation: float, when_young: float = 0) -> float:
        return float(np.exp(spread(deviation))) * (1 + when_young * youth)

    def changed(part: Part, shifts: dict[str, float] | None = None, **factors: float) -> Part:
        values = {name: getattr(part, name) * value for name, value in factors.items()}
        values |= {name: getattr(part, name) + value for name, value in (shifts or {}).items()}
        return part.model_copy(update=values)

    bulk, head, horn_luck = factor(0.06, -0.12), factor(0.06, 0.08), rng.random()
    parts = {
        "trunk": changed(
            species.trunk,
            {"belly": spread(0.015), "back": spread(0.012), "rump_height": spread(0.015)},
            length=factor(0.05, -0.12), depth=factor(0.03, -0.05), width=bulk * factor(0.05),
            hump=factor(0.4, -0.7), udder=factor(0.2) * (not youth and rng.random() < 0.55),
        ),
        "neck": changed(
            species.neck, {"angle": spread(5)},
            length=factor(0.08, -0.1), base_depth=bulk, top_depth=bulk * factor(0.06), dewlap=factor(0.5, -0.8),
        ),
        "head": changed(
            species.head, {"angle": spread(4)},
            length=head * factor(0.04, -0.12), depth=head * factor(0.05), width=head * factor(0.05),
            muzzle_depth=head * factor(0.07, -0.12), muzzle_width=head * factor(0.07, -0.12), proboscis=factor(0.06),
        ),
        "ears": changed(species.ears, {"spread": spread(12)}, length=factor(0.1, 0.2), width=factor(0.1, 0.2)),
        "legs": changed(species.legs, length=factor(0.06, 0.15), thickness=bulk * factor(0.06, 0.08)),
        "tail": changed(
            species.tail, {"angle": spread(6), "curl": spread(15)},
            length=factor(0.12, -0.2), thickness=factor(0.12), hair=factor(0.2, -0.5),
        ),
        "skin": changed(species.skin, fur=factor(0.15), fleece=factor(0.2, -0.3)),
        "mane": changed(species.mane, length=factor(0.35, -0.5) * (rng.random() < species.mane.chance)),
        "horns": tuple(
            changed(
                horn, {"lean": spread(7), "curve": spread(12)}, length=factor(0.25, -0.8), radius=factor(0.1, -0.4)
            )
            for horn in species.horns
            if horn_luck < horn.chance
        ),
    }  # fmt: skip
    return changed(species, height=factor(0.06, -0.4)).model_copy(update=parts)
