"""A dataset's contact sheet."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from spac.core.arrays import Array
from spac.core.dataset import Record
from spac.core.images import encode_image
from spac.drawing import contact_sheet, draw_keypoints
from spac.formats.parquet.dataset import StoredDataset
from spac.formats.parquet.manifest import species_and_split
from spac.formats.parquet.shards import read_records

Item = TypeVar("Item")

_PICTURES, _TILE = 16, 320


def preview_records(stored: StoredDataset) -> list[Record]:
    """A few pictures from across the dataset, with the species taking turns. Only a few shards are opened."""
    shards = defaultdict[str, list[str]](list)
    for name in stored.contents.shards:
        shards[species_and_split(name)[0]].append(name)
    share = -(-_PICTURES // len(shards))

    def choose(names: list[str]) -> list[Record]:
        labels = (read_records(stored.folder / name, stored.manifest.skeleton) for name in _spread(names, share))
        return _spread([record for _, record in chain.from_iterable(labels)], share)

    turns = zip_longest(*map(choose, shards.values()))
    return list(islice((record for turn in turns for record in turn if record), _PICTURES))


def preview_jpeg(records: Sequence[Record]) -> bytes:
    """The pictures with their skeletons, on one sheet."""
    captions = [", ".join(dict.fromkeys(record.species)) for record in records]
    return encode_image(contact_sheet([_tile(record) for record in records], captions, tile=_TILE), "JPEG")


def _spread(items: list[Item], count: int) -> list[Item]:
    return [items[place] for place in np.linspace(0, len(items), min(count, len(items)), endpoint=False, dtype=int)]


def _tile(record: Record) -> Array:
    """Scaled before drawing, so that lines stay visible on large photos."""
    photo = Image.fromarray(record.load().image)
    small = ImageOps.contain(photo, (_TILE, _TILE))
    scale = small.width / photo.width
    keypoints = replace(record.keypoints, xy=record.keypoints.xy * scale, boxes=record.keypoints.boxes * scale)
    return draw_keypoints(np.array(small), keypoints)
