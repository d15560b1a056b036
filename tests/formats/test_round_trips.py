import tempfile
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.skeleton import OPENMONKEY
from spac.formats import read_dataset, write_dataset
from tests.formats.labelled import coco, mentions, save_json, save_photo

FORMATS = ["coco", "openmonkey", "yolo", "deeplabcut", "cvat", "hub"]


def random_dataset(folder, seed, counts):
    rng, records = np.random.default_rng(seed), []
    for index, count in enumerate(counts):
        name, size = f"{rng.integers(1000)}-{index}.jpg", tuple(rng.integers(20, 90, 2).tolist())
        visibility = rng.integers(0, 3, (count, 17))
        visibility[:, 0] = 2
        xy = np.where(visibility[..., None] > 0, rng.uniform(1, size, (count, 17, 2)), np.nan)
        keypoints = Keypoints(OPENMONKEY, xy, visibility, rng.uniform(1, 10, (count, 4)))
        species = tuple(rng.choice(["gorilla", "獼猴"], count).tolist())
        ids = tuple(range(10 * index, 10 * index + count))
        records.append(Record(index, name, save_photo(folder / name, size), keypoints, species, ids, size, "test"))
    return Dataset(OPENMONKEY, tuple(records))


@pytest.mark.parametrize("format", FORMATS)
@given(seed=st.integers(0, 1000), counts=st.lists(st.integers(1, 3), min_size=1, max_size=4))
def test_a_round_trip_keeps_everything_or_says_what_it_cannot(format, seed, counts):
    with tempfile.TemporaryDirectory() as folder:
        dataset = random_dataset(Path(folder), seed, counts)
        notes = write_dataset(dataset, format, Path(folder, "out"))
        back = read_dataset(Path(folder, "out"))
        assert back.skeleton == dataset.skeleton
        tolerance = 0.5 if format == "openmonkey" else 1e-4
        for old, new in zip(dataset.records, back.records, strict=True):
            assert (Path(new.name).name, new.split) == (old.name, old.split)
            np.testing.assert_array_equal(new.load().image, old.load().image)
            np.testing.assert_allclose(new.keypoints.xy, old.keypoints.xy, atol=tolerance)
            if format == "deeplabcut":
                assert mentions(notes, "Hidden") or (new.keypoints.visibility == old.keypoints.visibility).all()
                assert mentions(notes, "species") or new.species == old.species
                assert mentions(notes, "boxes")
            else:
                np.testing.assert_array_equal(new.keypoints.visibility, old.keypoints.visibility)
                np.testing.assert_allclose(new.keypoints.boxes, old.keypoints.boxes, atol=tolerance)
                assert new.species == old.species


@pytest.mark.parametrize("format", FORMATS)
def test_mixed_kinds_of_picture_convert(tmp_path, format):
    pillow_heif.register_heif_opener()
    grey = Image.new("RGB", (64, 48), (156, 156, 156))
    kinds = {"灰.png": grey.convert("L"), "b.png": grey.convert("RGBA"), "c.jpg": grey.convert("CMYK"), "d.heic": grey}
    kinds["e.tif"] = Image.new("I;16", (64, 48), 40000)
    for name, picture in kinds.items():
        picture.save(tmp_path / name)
    write_dataset(read_dataset(save_json(tmp_path / "labels.json", coco(list(kinds)))), format, tmp_path / "out")
    images = [record.load().image for record in read_dataset(tmp_path / "out").records]
    np.testing.assert_allclose(images, np.full((5, 48, 64, 3), 156), atol=3)


@pytest.mark.parametrize("format", FORMATS)
def test_pictures_stay_inside_the_output_folder_and_apart(tmp_path, format):
    labels = tmp_path / "project/labels/labels.json"
    names = ["../a.jpg", "../../a.jpg", str(tmp_path / "elsewhere/a.jpg"), "a.png", "sub/a.jpg"]
    content = coco(names)
    content["images"][-1]["split"] = "../../up"
    save_json(labels, content)
    for seed, name in enumerate(names):
        save_photo(labels.parent / name, seed=seed)
    dataset, before = read_dataset(labels), set(tmp_path.rglob("*"))
    out = tmp_path / "out"
    write_dataset(dataset, format, out)
    assert all(path.is_relative_to(out) for path in set(tmp_path.rglob("*")) - before)
    old, new = ({record.load().image.tobytes() for record in one.records} for one in (dataset, read_dataset(out)))
    assert len(new) == 5 and new == old


@pytest.mark.parametrize("format", FORMATS)
def test_a_missing_picture_is_counted_and_stops_nothing(tmp_path, format):
    save_photo(tmp_path / "a.jpg")
    dataset = read_dataset(save_json(tmp_path / "labels.json", coco(["a.jpg", "gone.jpg"])))
    assert mentions(write_dataset(dataset, format, tmp_path / "out"), "Missing", ": 1 (first: gone.jpg)")
    assert len(read_dataset(tmp_path / "out")) == (1 if format == "hub" else 2)


def test_a_folder_in_use_is_refused_and_a_failure_leaves_nothing(tmp_path):
    dataset = read_dataset(save_json(tmp_path / "labels.json", coco(size=(0, 0))))
    with pytest.raises(SpacError, match="already holds"):
        write_dataset(dataset, "coco", tmp_path)
    with pytest.raises(SpacError, match="size"):
        write_dataset(dataset, "yolo", tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
