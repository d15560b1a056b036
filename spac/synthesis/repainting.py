"""`spac stylize`: repaint a plain dataset, so that rendering and painting can happen on different machines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from spac.core.errors import SpacError
from spac.formats.cards import spell_command
from spac.formats.parquet import Row, open_folder
from spac.styling.settings import StyleSettings
from spac.synthesis.painting import Painter
from spac.synthesis.shards import PAINTED_SHARD_ROWS, painted_rows, write_shards


def stylize(dataset: str | Path, *, out: str | Path, style: str = "bi-controlnet", **style_options: Any) -> Path:
    """Write a painted copy of a folder or Hub dataset from `generate`, with the same labels and splits.

    The same arguments carry on a stopped run. `style_options` are the fields of `StyleSettings`.
    """
    settings = StyleSettings(style=style, **style_options)
    if style == "plain":
        raise SpacError("The style plain would change nothing. Choose harmonize, controlnet or bi-controlnet.")
    source = open_folder(dataset)
    present = source.manifest.settings.get("style", {}).get("style")
    if present is None:
        raise SpacError(f"{dataset} has no masks to paint by. Give a dataset from `spac generate`.")
    if present != "plain":
        raise SpacError(f"{dataset} is already painted in the style {present}. Give the plain dataset.")
    command = spell_command("stylize PLAIN_DIR", {"style": style, **style_options})
    manifest = replace(
        source.manifest,
        settings=source.manifest.settings | {"source": source.contents.digest, "style": settings.describe()},
        commands=(*source.manifest.commands, f"{command} --out DIR"),
    )

    def make_rows(indices: Iterator[int]) -> Iterable[Row | None]:
        wanted = list(indices)
        return painted_rows(Painter(settings, count=len(wanted)).paint, source.rows(wanted), manifest.skeleton)

    return write_shards(out, manifest, source.plan(PAINTED_SHARD_ROWS), make_rows)
