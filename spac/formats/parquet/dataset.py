"""The Hub format: Parquet shards, a manifest and a card, in a folder that `datasets.load_dataset` opens."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.outputs import require_free, write_whole
from spac.core.sources import announce_download, hub_hint, hub_id, is_hub_id
from spac.formats.parquet.card import UNFINISHED_CARD, dataset_card
from spac.formats.parquet.manifest import (
    CARD,
    MANIFEST,
    Contents,
    Manifest,
    Shard,
    plan_shards,
    species_and_split,
)
from spac.formats.parquet.rows import ID_LISTS, Row, encode_keypoints, picture
from spac.formats.parquet.shards import read_records, read_rows, take_stock, write_shard
from spac.formats.privacy import without_folders, without_metadata


@dataclass(frozen=True)
class StoredDataset:
    """A finished folder, with all its shards in place."""

    folder: Path
    manifest: Manifest
    contents: Contents

    def plan(self, rows: int) -> list[Shard]:
        """Shards for a copy with the same species and splits."""
        groups = defaultdict[tuple[str, str], list[int]](list)
        for index, name in self._homes().items():
            groups[species_and_split(name)].append(index)
        return plan_shards(groups, rows)

    def rows(self, indices: Iterable[int]) -> Iterator[Row]:
        """Whole rows by index. Neighbours are cheap, because the last shard is kept in memory."""
        homes, loaded = self._homes(), dict[int, Row]()
        for index in indices:
            if index not in loaded:
                loaded = {row["index"]: row for row in read_rows(self.folder / homes[index])}
            yield loaded[index]

    def records(self, split: str | None = None) -> tuple[Record, ...]:
        """The labels of one split's files, or of all, in the order of writing."""
        names = [name for name in self.contents.shards if split in (None, species_and_split(name)[1])]
        skeleton, mixed = self.manifest.skeleton, not self.manifest.synthetic
        indexed = [pair for name in names for pair in read_records(self.folder / name, skeleton, mixed=mixed)]
        return tuple(record for _, record in sorted(indexed, key=lambda pair: pair[0]))

    def _homes(self) -> dict[int, str]:
        return {row["index"]: name for name in self.contents.shards for row in read_rows(self.folder / name, ["index"])}


def open_folder(source: str | Path) -> StoredDataset:
    """A dataset's folder, downloaded first if `source` is a Hub id. Unfinished and damaged ones are refused."""
    if not (is_hub_id(source) or Path(source).exists()):
        raise SpacError(f"There is no folder {source}.{hub_hint(source)}")
    folder = _download(source) if is_hub_id(source) else Path(source)
    if not (folder / MANIFEST).is_file():
        raise SpacError(f"{source} has no {MANIFEST}, so it is not a dataset from `spac generate` or `spac convert`.")
    manifest = Manifest.read(folder)
    if manifest.contents is None:
        raise SpacError(f"{source} is unfinished. Run the command that began it again, and it carries on.")
    for name, shard in manifest.contents.shards.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != shard["bytes"]:
            raise SpacError(
                f"{name} in {source} is missing or damaged. Copy it again, or rerun the command that made it."
            )
    return StoredDataset(folder, manifest, manifest.contents)


def _download(source: str | Path) -> Path:
    from huggingface_hub import snapshot_download

    announce_download(source)
    repo_id = hub_id(source)
    try:
        folder = Path(snapshot_download(repo_id, repo_type="dataset", allow_patterns=[MANIFEST]))
        if (folder / MANIFEST).is_file():
            return Path(snapshot_download(repo_id, repo_type="dataset", allow_patterns=[MANIFEST, "data/*.parquet"]))
    except (OSError, ValueError) as error:
        raise SpacError(
            f"{repo_id} is not a folder here, nor a Hub dataset that can be reached ({type(error).__name__})."
            " Check the name; a private dataset needs `hf auth login`."
        ) from error
    return folder


def read_parquet(source: str | Path) -> Dataset:
    """The labels of a folder or Hub id, in the order of writing. Pictures are read on demand."""
    stored = open_folder(source)
    return Dataset(stored.manifest.skeleton, stored.records(), stored.manifest.synthetic)


def write_parquet(dataset: Dataset, out_dir: str | Path) -> list[str]:
    """Write pictures and labels to a new or empty folder, ready to publish. Gives notes on what was changed."""
    out = Path(out_dir)
    require_free(out)
    if not dataset.records:
        raise SpacError("The dataset has no pictures to write.")
    groups = defaultdict[tuple[str, str], list[int]](list)
    for index, record in enumerate(dataset.records):
        species = set(record.species) or {"no_animals"}
        groups[species.pop() if len(species) == 1 else "mixed", record.split or "train"].append(index)
    shards, mixed = plan_shards(groups), len(dataset.by_origin()) > 1
    out.mkdir(parents=True, exist_ok=True)
    try:
        write_whole(out / CARD, UNFINISHED_CARD)
        for shard in tqdm(shards, desc="Writing", unit="shard", disable=None):
            write_shard(out / shard.name, (_photo_row(index, dataset.records[index], mixed) for index in shard.indices))
        manifest = Manifest(dataset.skeleton, dataset.synthetic, contents=take_stock(out, shards))
        write_whole(out / CARD, dataset_card(manifest))
        manifest.write(out)
    except BaseException:
        shutil.rmtree(out / "data", ignore_errors=True)
        (out / CARD).unlink(missing_ok=True)
        raise
    renamed = sum(without_folders(record.name) != record.name for record in dataset.records)
    return [f"{renamed} pictures were named by a local path, of which only the file name is kept."] if renamed else []


def _photo_row(index: int, record: Record, mixed: bool) -> Row:
    encoded, (width, height) = without_metadata(record.image, synthetic=record.synthetic)
    return encode_keypoints(record.keypoints) | {
        "image": picture(encoded),
        "species": list(record.species),
        "index": index,
        "id": _encode_id(record.id),
        **{column: _encode_ids(getattr(record, column)) for column in ID_LISTS},
        "name": without_folders(record.name),
        "split": record.split,
        "width": width,
        "height": height,
        **({"origin": json.dumps({"synthetic": record.synthetic})} if mixed else {}),
    }


def _encode_ids(values: Iterable[int | str] | None) -> list[str] | None:
    return None if values is None else [_encode_id(value) for value in values]


def _encode_id(value: int | str) -> str:
    return json.dumps(without_folders(value) if isinstance(value, str) else int(value), ensure_ascii=False)
