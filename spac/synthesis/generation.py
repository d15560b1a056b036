"""`spac generate`: render a labelled dataset."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from spac import __version__
from spac.core.errors import SpacError
from spac.core.sources import Sources, listed
from spac.formats import read_skeleton
from spac.formats.cards import spell_command
from spac.formats.parquet_folder import SHARD_ROWS, Manifest
from spac.styling.settings import StyleSettings
from spac.synthesis.production import plan_splits, produce
from spac.synthesis.scenes import BLOCK, SceneSettings, render_sample, species_of
from spac.synthesis.shards import PAINTED_SHARD_ROWS, Paint, rank_and_count

MAX_COUNT = 5_000_000


def generate(
    species: Sources = (),
    *,
    count: int,
    out: str | Path,
    animal: Sources = (),
    seed: int = 0,
    workers: int | None = None,
    size: int | str | tuple[int, int] = 512,
    skeleton: str | Path = "ap10k",
    backgrounds: str | Path | None = None,
    poses: str = "vae",
    prior: str | Path | None = None,
    style: str = "plain",
    **style_options: Any,
) -> Path:
    """Write `count` labelled pictures in all to the folder `out`, shared evenly among the species and glTF animals.

    The same arguments give the same data, whatever the number of workers or ranks, and carry on a stopped run.
    `size` is a side, "640x480" or (width, height). `style_options` are the fields of `StyleSettings`.
    """
    if not 1 <= count <= MAX_COUNT:
        raise SpacError(f"--count must be from 1 to {MAX_COUNT:,}, not {count}.")
    scene = SceneSettings(
        species=_each_once(species),
        animals=_each_once(animal),
        seed=seed,
        size=parse_size(size),
        skeleton=read_skeleton(skeleton),
        backgrounds=None if backgrounds is None else str(backgrounds),
        poses=poses,
        prior=None if prior is None else str(prior),
        count=count,
    )
    scene.check()
    painting = StyleSettings(style=style, **style_options)
    options = {
        "species": scene.species, "animal": scene.animals, "count": count, "seed": seed,
        "size": "{}x{}".format(*scene.size), "skeleton": skeleton, "backgrounds": backgrounds, "poses": poses,
        "prior": prior, "style": style, **style_options,
    }  # fmt: skip
    manifest = Manifest(
        scene.skeleton,
        synthetic=True,
        settings={"version": __version__, "scene": scene.describe(), "style": painting.describe()},
        commands=(f"{spell_command('generate', options)} --out DIR",),
    )
    painted = style != "plain"
    shards = plan_splits(map(partial(species_of, scene), range(count)), PAINTED_SHARD_ROWS if painted else SHARD_ROWS)
    folder = produce(
        out,
        manifest,
        shards,
        partial(render_sample, scene),
        block=BLOCK,
        workers=workers,
        load_painter=partial(_load_painter, painting) if painted else None,
    )
    if scene.animals and rank_and_count()[0] == 0:
        _leave_rig_previews(scene.animals, folder)
    return folder


def parse_size(size: int | str | tuple[int, int]) -> tuple[int, int]:
    """Width and height, from 512, "512", "640x480" or (640, 480)."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX\u00d7]\s*(\d{1,9})\s*)?", text)
    if not match:
        raise SpacError(f"--size takes pixels, such as 512 or 640x480, not {size!r}.")
    return int(match[1]), int(match[2] or match[1])


def _each_once(sources: Sources) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, listed(sources))))


def _leave_rig_previews(animals: Sequence[str], folder: Path) -> None:
    from spac.synthesis.rig_preview import leave_preview

    for animal in animals:
        leave_preview(animal, folder)


def _load_painter(settings: StyleSettings, count: int) -> Paint:
    from spac.synthesis.painting import Painter

    return Painter(settings, count=count).paint
