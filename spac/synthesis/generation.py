"""`spac generate` renders a labelled dataset. `spac stylize` repaints one, perhaps on another machine."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spac import __version__
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.outputs import require_free
from spac.core.processes import process_rank
from spac.core.sources import Sources, listed
from spac.formats import read_dataset, read_skeleton
from spac.formats.cards import spell_command
from spac.formats.parquet.dataset import StoredDataset, open_folder
from spac.formats.parquet.manifest import BACKGROUNDS, MANIFEST, SHARD_ROWS, Manifest
from spac.formats.parquet.rows import Row, decode_sample, encode_appearance, encode_sample
from spac.formats.readers import read_places
from spac.styling.settings import StyleSettings
from spac.synthesis.clip_writer import Timing, clip_timing, write_clips
from spac.synthesis.clips import clip_ranges
from spac.synthesis.dataset_writer import DatasetWriter, plan_splits
from spac.synthesis.painter import Painter
from spac.synthesis.place_preview import leave_places_preview, report_unplaced
from spac.synthesis.scene_ranges import MEANINGS, SceneOverrides, camera_preset
from spac.synthesis.scenes import BLOCK, SceneSettings, render_sample, species_of
from spac.synthesis.workers import RenderPool

if TYPE_CHECKING:
    from spac.animals.rigs import AnimalFile

MAX_COUNT = 5_000_000
PAINTED_SHARD_ROWS = 32  # painting is slow, so a stopped run should lose little


def generate(
    species: Sources = (),
    *,
    count: int,
    out: str | Path,
    animal: Sources = (),
    seed: int = 0,
    workers: int | None = None,
    size: int | str | tuple[int, int] = 512,
    like: str | Path | Dataset | None = None,
    skeleton: str | Path | None = None,
    backgrounds: str | Path | None = None,
    background_share: float | None = None,
    poses: str = "vae",
    prior: str | Path | None = None,
    camera: str | SceneOverrides = "field",
    clip: float | None = None,
    frame_rate: float | None = None,
    style: str = "plain",
    **options: Any,
) -> Path:
    """Render a labelled dataset.

    The same arguments give the same data, whatever the number of workers or ranks, and carry on a stopped run.

    Args:
        species: Built-in names, such as "zebra", or species files.
        count: Pictures in all, shared evenly among the species and the animals.
        out: A new or empty folder, or that of the same run.
        animal: Rigged glTF files, or plain standing meshes (GLB, OBJ, PLY or STL).
        seed: Decides every random choice.
        workers: Rendering processes; by default one a core, up to 16.
        size: Pixels, as a side, "640x480" or (width, height).
        like: Labelled photos, whose keypoints, build, coats, views and backgrounds the renders take where no other
            argument gives them. Only the nearest of any species and animals is rendered.
        skeleton: "ap10k" (the default), "openmonkey", "both", "full", or a file that names keypoints and may place
            them on the body. With `like`, it names or renames the labels' keypoints.
        backgrounds: A folder of photos with no animals in them; by default generated scenery.
        background_share: The share of pictures, from 0 to 1, with a photo behind them; by default all with
            `backgrounds`, and up to half with `like`.
        poses: "vae" for the learned prior, "uniform" angles, or the paper's prior of the "legs" alone.
        prior: A folder from `prior`, in place of the bundled ones.
        camera: "field", "camera-trap", "overhead" or "drone", or ranges of your own.
        clip: Seconds. Render `count` videos of moving animals, with tracks and footfalls, in place of pictures.
        frame_rate: Frames a second of those videos; by default 30.
        style: "plain", "harmonize", "controlnet" or "bi-controlnet".
        **options: Fields of `SceneOverrides` in place of the camera's, such as `elevation=(60, 90)` in degrees, and the
            other fields of `StyleSettings`.

    Returns:
        The folder, which `read_dataset` and `datasets.load_dataset` open.
    """
    if not 1 <= count <= MAX_COUNT:
        raise SpacError(f"--count must be from 1 to {MAX_COUNT:,}, not {count}.")
    if background_share and not (backgrounds or like):
        raise SpacError("--background-share needs --backgrounds or --like.")
    if like is not None and clip is not None:
        raise SpacError(
            "--like renders still pictures. For a --clip, give the --species and --skeleton files that it saves."
        )
    asked = {name: options.pop(name) for name in MEANINGS if name in options}
    preset = camera_preset(camera) if isinstance(camera, str) else SceneOverrides()
    if prior or poses != "vae":  # these have other behaviours than a preset names
        preset = replace(preset, behaviour=None)
    own = (SceneOverrides() if isinstance(camera, str) else camera).but(**asked)
    ranges, timing = preset.but(**own.given), clip_timing(clip, frame_rate)
    labels = like if like is None or isinstance(like, Dataset) else read_dataset(like, skeleton=skeleton)
    keypoints = read_skeleton(skeleton := skeleton or "ap10k") if labels is None else labels.skeleton
    scene = SceneSettings(
        species=_each_once(species),
        animals=tuple(map(_fitted, _each_once(animal))),
        seed=seed,
        size=parse_size(size),
        skeleton=keypoints,
        places=read_places(skeleton, keypoints) if skeleton else (),
        background_share=background_share,
        backgrounds=None if backgrounds is None else str(backgrounds),
        poses=poses,
        prior=None if prior is None else str(prior),
        count=count,
        overrides=clip_ranges(ranges) if timing else ranges,
    )
    painting = StyleSettings(style=style, **options)
    spelled = {
        "species": scene.species, "animal": _each_once(animal), "count": count, "seed": seed,
        "size": "{}x{}".format(*scene.size), "skeleton": skeleton, "poses": poses, "prior": prior,
        "like": like and "LABELS", "backgrounds": backgrounds and BACKGROUNDS, "background_share": background_share,
        "camera": camera if preset.given else None, **own.given, "clip": clip, "frame_rate": frame_rate,
        "style": style, **options,
    }  # fmt: skip
    command, out = f"{spell_command('generate', spelled)} --out DIR", Path(out)
    with RenderPool(workers) as pool:
        if labels is None:
            return _write_dataset(pool, scene, painting, timing, command, out)
        require_free(out, MANIFEST)
        from spac.synthesis.like.fitting import scene_like  # torch

        with scene_like(labels, scene, out, pool, painting.device) as fitted:
            return _write_dataset(pool, fitted, painting, timing, command, out)


def _write_dataset(
    pool: RenderPool, scene: SceneSettings, painting: StyleSettings, timing: Timing | None, command: str, out: Path
) -> Path:
    scene.validate()
    unplaced = report_unplaced(scene)
    manifest = Manifest(
        scene.skeleton,
        synthetic=True,
        settings={"version": __version__, "scene": scene.describe(), "style": painting.describe()},
        commands=(command,),
    )
    if timing:
        return write_clips(pool, scene, timing, manifest, out)
    rows_a_shard = SHARD_ROWS if painting.style == "plain" else PAINTED_SHARD_ROWS
    shards = plan_splits(map(partial(species_of, scene), range(scene.count)), rows_a_shard)
    writer = DatasetWriter(out, manifest, shards)
    writer.write(_rendered_rows(pool, scene, painting, writer.indices))
    writer.finish()
    if process_rank().number == 0 and scene.animals:
        _leave_rig_previews(scene.animals, out)
    if process_rank().number == 0 and (scene.places or unplaced):
        leave_places_preview(scene, out)
    return out


def stylize(dataset: str | Path, *, out: str | Path, style: str = "bi-controlnet", **style_options: Any) -> Path:
    """Write a painted copy of a plain dataset, with the same labels and splits. The same call resumes.

    Args:
        dataset: A folder or Hub id, from `generate` in the plain style.
        out: A new or empty folder, or that of the same run.
        style: "harmonize", "controlnet" or "bi-controlnet".
        **style_options: The other fields of `StyleSettings`.

    Returns:
        The folder.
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
    writer = DatasetWriter(out, manifest, source.plan(PAINTED_SHARD_ROWS))
    writer.write(_repainted_rows(source, settings, writer.indices))
    return writer.finish()


def _rendered_rows(
    pool: RenderPool, scene: SceneSettings, painting: StyleSettings, indices: Sequence[int]
) -> Iterator[Row | None]:
    """Render, paint and encode. Workers do all three, but for diffusion, whose networks live in this process."""
    if painting.diffuses:
        renders = pool.map(partial(render_sample, scene), indices)
        for sample in Painter(painting, count=len(indices)).paint(renders):
            yield encode_sample(sample) if sample else None
    else:
        blocks = (list(neighbours) for _, neighbours in groupby(indices, lambda index: index // BLOCK))
        for rows in pool.map(partial(_block_rows, scene, painting), blocks):
            yield from rows


def _block_rows(scene: SceneSettings, painting: StyleSettings, indices: list[int]) -> list[Row | None]:
    """Neighbours share bodies, so one worker makes them all."""
    renders = (render_sample(scene, index) for index in indices)
    return [encode_sample(sample) if sample else None for sample in Painter(painting).paint(renders)]


def _repainted_rows(source: StoredDataset, painting: StyleSettings, indices: Sequence[int]) -> Iterator[Row | None]:
    """Only the picture and its origin are encoded again."""
    originals, copies = tee(source.rows(indices))
    renders = (decode_sample(row, source.manifest.skeleton) for row in copies)
    for row, sample in zip(originals, Painter(painting, count=len(indices)).paint(renders), strict=True):
        yield row | encode_appearance(sample) if sample else None


def parse_size(size: int | str | tuple[int, int]) -> tuple[int, int]:
    """Width and height, from 512, "512", "640x480" or (640, 480)."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX\u00d7]\s*(\d{1,9})\s*)?", text)
    if not match:
        raise SpacError(f"--size takes pixels, such as 512 or 640x480, not {size!r}.")
    return int(match[1]), int(match[2] or match[1])


def _each_once(sources: Sources) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, listed(sources))))


def _fitted(path: str) -> "AnimalFile":
    from spac.synthesis.mesh_fitting import fitted

    return fitted(path)


def _leave_rig_previews(animals: Sequence["AnimalFile"], folder: Path) -> None:
    from spac.synthesis.rig_preview import leave_preview

    for animal in animals:
        leave_preview(animal, folder)
