"""The pieces that the cards of datasets and of models share."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from spac.core.markdown import escape, markdown_table
from spac.core.skeleton import Skeleton
from spac.formats.privacy import without_local_paths

CITATION = """## Citation

SPAC follows this paper's method.

```bibtex
@article{jiang2023spacnet,
  title   = {{SPAC-Net}: Synthetic Pose-aware Animal {ControlNet} for Enhanced Pose Estimation},
  author  = {Jiang, Le and Ostadabbas, Sarah},
  journal = {arXiv preprint arXiv:2305.17845},
  year    = {2023}
}
```"""


@dataclass(frozen=True)
class Terms:
    """What the publisher says of the rights."""

    license: str | None = None  # a Hub licence id
    credit: str | None = None

    def sentences(self) -> list[str]:
        stated = {"Licence": self.license, "Credit": self.credit}
        return [f"{what}: {escape(text)}" for what, text in stated.items() if text]


def card(header: Mapping[str, Any], sections: Iterable[str]) -> str:
    """A README with YAML front matter. Empty sections are left out."""
    front = yaml.safe_dump(dict(header), sort_keys=False, allow_unicode=True)
    return f"---\n{front}---\n\n" + "\n\n".join(section for section in sections if section) + "\n"


def skeleton_section(skeleton: Skeleton) -> str:
    names, mirror = skeleton.names, skeleton.mirror_order
    rows = [
        (i, name, "" if mirror[i] == i else names[mirror[i]], ", ".join(names[b] for a, b in skeleton.edges if a == i))
        for i, name in enumerate(names)
    ]
    return "## Skeleton\n\n" + markdown_table(("Index", "Keypoint", "Mirrors", "Joins"), rows)


def spell_command(verb: str, options: Mapping[str, Any]) -> str:
    """A command line for a card. Files and folders appear by name alone, and options set to None are left out."""
    words = ["spac", *verb.split()]
    for option, values in options.items():
        flag = option.replace("_", "-")
        if isinstance(values, tuple) and values and not isinstance(values[0], str):  # a range
            words += [f"--{flag}", *map(str, values)]
            continue
        for value in values if isinstance(values, list | tuple) else [values]:
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif value is not None:
                words += [f"--{flag}", without_local_paths(str(value))]
    return shlex.join(words)
