"""Prompts that say what a render shows."""

from collections import Counter

import numpy as np

from spac.core.sample import Sample

_DAY_TIMES = ("at sunrise", "in the morning", "at midday", "in the afternoon", "on an overcast day", "at sunset")
_NIGHT_TIMES = ("at night", "at dusk")


def write_prompt(template: str, sample: Sample, rng: np.random.Generator) -> str:
    """Fill in {species}, {habitat} and {time}. Any other text, braces included, stays as it is."""
    times = _NIGHT_TIMES if sample.origin.get("night") else _DAY_TIMES
    animals = " and ".join(_counted(name, count) for name, count in Counter(sample.species).items())
    words = {
        "{species}": animals or "an empty landscape",
        "{habitat}": sample.origin.get("habitat") or "outdoors",
        "{time}": times[rng.integers(len(times))],
    }
    for slot, text in words.items():
        template = template.replace(slot, text.replace("_", " "))
    return template


def _counted(species: str, count: int) -> str:
    if count > 1:
        return f"a group of {count} {species} animals"
    return f"{'an' if species.lower().startswith(tuple('aeiou')) else 'a'} {species}"
