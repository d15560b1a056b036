"""Small samples with every field filled, made without OpenGL."""

import re
from dataclasses import replace

import numpy as np
from PIL import ExifTags, Image

from spac.core.dataset import Dataset, Record
from spac.core.keypoints import Keypoints
from spac.core.pose import JOINTS
from spac.core.sample import Geometry, Sample
from spac.core.skeleton import AP10K
from spac.formats.parquet.manifest import Manifest
from spac.formats.parquet.rows import encode_sample
from spac.synthesis.dataset_writer import DatasetWriter, plan_splits

SPECIES = ("zebra", "white rhino")
BLOCK = 4
SECRET = b"the den by the river"


def fake_species(index):
    return SPECIES[index // BLOCK % 2]


def fake_sample(index, seed=0, size=(48, 32)):
    rng = np.random.default_rng([seed, index])
    (width, height), animals = size, 1 + index % 3
    visibility = rng.integers(0, 3, (animals, 17)).astype(np.int8)
    xy = np.where(visibility[..., None] > 0, rng.uniform(0, size, (animals, 17, 2)), np.nan)
    mask = np.zeros((height, width), np.uint8)
    for animal in range(animals):
        mask[8:24, 8 * animal : 8 * animal + 8] = animal + 1
    return Sample(
        image=np.full((height, width, 3), rng.integers(0, 256, 3), np.uint8),
        keypoints=Keypoints(AP10K, xy, visibility, rng.uniform(1, 16, (animals, 4))),
        species=(fake_species(index),) * animals,
        mask=mask,
        depth=(rng.uniform(2, 30, mask.shape) * (mask > 0)).astype(np.float32),
        background=np.full((height, width, 3), rng.integers(0, 256, 3), np.uint8),
        geometry=Geometry(*(rng.normal(size=s) for s in ((3, 3), (4, 4), (animals, 17, 3), (animals, len(JOINTS), 3)))),
        origin={"seed": seed, "index": index},
    )


def fake_dataset(out, count=32, make_sample=fake_sample, *, settings=None, rows=5):
    """`make_sample` gives None to drop a picture."""
    manifest = Manifest(AP10K, True, {"count": count, **(settings or {})}, ("spac generate --species zebra",))
    writer = DatasetWriter(out, manifest, plan_splits(map(fake_species, range(count)), rows))
    writer.write(sample and encode_sample(sample) for sample in map(make_sample, writer.indices))
    return writer.finish()


def run_snippet(card):
    """Run a card's Python, and give the names that it defines."""
    names = {}
    exec(re.search(r"```python\n(.*?)```", card, re.S)[1], names)
    return names


def save_photo(path, orientation=1, **options):
    """A picture that gives its place away in every kind of metadata."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (1.0, 2.0, 3.0), ExifTags.GPS.GPSAreaInformation: SECRET}
    pixels = np.random.default_rng(list(path.name.encode())).integers(0, 256, (2, 3, 3), np.uint8)
    Image.fromarray(pixels).resize((48, 32)).save(path, exif=exif, xmp=SECRET, comment=SECRET, **options)
    return path


def fake_photos(folder):
    """Labels with the awkward cases: mixed ids, an empty picture, two species in one, and unusual names."""
    cases = [
        (7, ("Löwe",), "train"),
        ("7", ("default", "Löwe"), "my dev"),
        ("b/c", ("default",) * 3, None),
        (2, ("Löwe",), "all"),
        (0, (), "train"),
    ]
    records = [
        Record(
            id, f"day 1/{place}.jpg", save_photo(folder / f"{place}.jpg"),
            fake_sample(place).keypoints.take(slice(len(species))), species, (5, "5", 1)[: len(species)], split=split,
        )
        for place, (id, species, split) in enumerate(cases)
    ]  # fmt: skip
    scored = replace(records[0].keypoints, scores=np.linspace(0, 1, 17)[None])
    records[0] = replace(records[0], keypoints=scored, track_ids=("Elsa",), category_ids=(12,))
    return Dataset(AP10K, tuple(records))
