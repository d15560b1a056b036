"""Arguments that name one file or several."""

from collections.abc import Sequence
from pathlib import Path

Sources = str | Path | Sequence[str | Path]


def listed(sources: Sources) -> list[str | Path]:
    return [sources] if isinstance(sources, str | Path) else list(sources)
