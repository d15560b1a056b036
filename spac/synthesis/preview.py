"""A dataset's contact sheet."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from spac.core.arrays import Array
from spac.core.dataset import Record
from spac.core.skeleton import Skeleton
from spac.drawing import contact_sheet, draw_keypoints
from spac.formats.parquet_folder import Contents, species_and_split
from spac.formats.parquet_shards import read_records

Item = TypeVar("Item")

_PICTURES, _TILE = 16, 320


def preview_sheet(folder: Path, skeleton: Skeleton, contents: Contents) -> Array:
    """Pictures with their skeletons. Species take turns, and each one's pictures come from across its shards."""
    shards = defaultdict[str, list[str]](list)
    for name in contents.shards:
        shards[species_and_split(name)[0]].append(name)
    share = -(-_PICTURES // len(shards))
    by_species = [
        _spread(
            [record for name in _spread(names, share) for _, record in read_records(folder / name, skeleton)], share
        )
        for names in shards.values()
    ]
    records = list(islice(filter(None, chain.from_iterable(zip_longest(*by_species))), _PICTURES))
    captions = [", ".join(dict.fromkeys(record.species)) for record in records]
    return contact_sheet([_tile(record) for record in records], captions, tile=_TILE)


def _spread(items: list[Item], count: int) -> list[Item]:
    return [items[place] for place in np.linspace(0, len(items), min(count, len(items)), endpoint=False, dtype=int)]


def _tile(record: Record) -> Array:
    """Scaled before drawing, so that lines stay visible on large photos."""
    photo = Image.fromarray(record.load().image)
    small = ImageOps.contain(photo, (_TILE, _TILE))
    scale = small.width / photo.width
    keypoints = replace(record.keypoints, xy=record.keypoints.xy * scale, boxes=record.keypoints.boxes * scale)
    return draw_keypoints(np.array(small), keypoints)
