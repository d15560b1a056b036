import io
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, PngImagePlugin

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.keypoints import Keypoints
from spac.core.markdown import escape
from spac.core.skeleton import AP10K
from spac.formats.cards import spell_command
from spac.formats.parquet.dataset import read_parquet, write_parquet
from spac.formats.parquet.manifest import plan_shards, species_and_split
from spac.formats.parquet.rows import decode_sample, encode_sample
from spac.formats.privacy import without_metadata
from tests.fake_samples import SECRET, fake_photos, fake_sample, save_photo


@pytest.fixture
def photos(tmp_path):
    return fake_photos(tmp_path)


@given(st.integers(0, 10_000), st.sampled_from([1, 100]))
def test_a_sample_survives_its_row(index, distance):
    sample = fake_sample(index)
    sample = replace(sample, depth=sample.depth * distance)
    row = encode_sample(sample)
    back = decode_sample(row, AP10K)
    for name in ("xy", "visibility", "boxes"):
        np.testing.assert_array_equal(getattr(back.keypoints, name), getattr(sample.keypoints, name))
    for name, array in vars(sample.geometry).items():
        np.testing.assert_array_equal(getattr(back.geometry, name), array)
    np.testing.assert_array_equal(back.mask, sample.mask)
    np.testing.assert_allclose(back.depth, sample.depth, atol=0.00051 * distance)
    np.testing.assert_allclose(back.image.astype(int), sample.image, atol=3)
    np.testing.assert_allclose(back.background.astype(int), sample.background, atol=3)
    assert (back.species, back.origin, back.depth.dtype) == (sample.species, sample.origin, np.float32)


def test_photos_round_trip(photos, tmp_path):
    assert write_parquet(photos, tmp_path / "hub") == []
    back = read_parquet(tmp_path / "hub")
    assert (back.skeleton, back.synthetic) == (photos.skeleton, False)
    for before, after in zip(photos.records, back.records, strict=True):
        for name in ("id", "name", "split", "species", "animal_ids", "track_ids", "category_ids"):
            assert getattr(after, name) == getattr(before, name)
        for name in ("xy", "visibility", "boxes", "scores"):
            np.testing.assert_equal(getattr(after.keypoints, name), getattr(before.keypoints, name))
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(after)).load().image, before.load().image)
        assert after.size == (48, 32)


def test_datasets_opens_photos_with_odd_splits_and_species(photos, tmp_path):
    from datasets import get_dataset_config_names, load_dataset

    write_parquet(photos, tmp_path / "hub")
    loaded = load_dataset(str(tmp_path / "hub"), cache_dir=tmp_path / "cache")
    assert {split: len(rows) for split, rows in loaded.items()} == {"train": 3, "all_": 1, "my_dev": 1}
    assert loaded["my_dev"][0]["image"].size == (48, 32)
    assert set(get_dataset_config_names(str(tmp_path / "hub"))) == {
        "default",
        "default_",
        "löwe",
        "mixed",
        "no_animals",
    }


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_loses_its_metadata_and_keeps_its_pixels(tmp_path, options):
    path = save_photo(tmp_path / "a.jpg", **options)
    path.write_bytes(path.read_bytes() + b"\xff\xd8 a phone's video clip " + SECRET)
    encoded, _ = without_metadata(path)
    assert path.read_bytes().count(SECRET) == 4
    assert SECRET not in encoded
    np.testing.assert_array_equal(Image.open(io.BytesIO(encoded)), Image.open(path))


def test_turned_photos_and_pngs_come_out_upright_and_bare(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("place", SECRET.decode())
    for path in (save_photo(tmp_path / "a.jpg", orientation=6), save_photo(tmp_path / "b.png", 6, pnginfo=text)):
        encoded, size = without_metadata(path)
        picture = Image.open(io.BytesIO(encoded))
        assert size == picture.size == (32, 48)
        assert SECRET not in encoded and ExifTags.IFD.GPSInfo not in picture.getexif()
        assert np.abs(np.array(picture, int) - read_image(path)).mean() < 3


def test_local_paths_are_cut_from_names_and_ids(photos, tmp_path):
    paths = ["/home/owner/den/a.jpg", "C:\\Users\\owner\\b.jpg", "../owner/c.jpg"]
    records = tuple(replace(record, id=path, name=path) for record, path in zip(photos.records, paths, strict=False))
    assert "3 pictures" in write_parquet(replace(photos, records=records), tmp_path / "hub")[0]
    assert [(r.id, r.name) for r in read_parquet(tmp_path / "hub").records] == [(f"{c}.jpg",) * 2 for c in "abc"]


def test_a_failed_write_leaves_the_folder_free_for_another_try(photos, tmp_path):
    lost = Record(9, "lost.jpg", tmp_path / "lost.jpg", Keypoints.unlabelled(AP10K, np.zeros((0, 4))), (), ())
    with pytest.raises(SpacError, match=r"lost\.jpg"):
        write_parquet(Dataset(AP10K, (*photos.records, lost)), tmp_path / "hub")
    write_parquet(photos, tmp_path / "hub")
    with pytest.raises(SpacError, match="already holds"):
        write_parquet(photos, tmp_path / "hub")
    assert len(read_parquet(tmp_path / "hub")) == len(photos)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer SPAC"),
        ({"contents": None}, "unfinished"),
        ({"skeleton": 3}, "not a SPAC dataset"),
        ({"contents": {"digest": "", "shards": {"../a.parquet": {}}}}, "not a shard's name"),
        ({"contents": {"digest": "", "shards": {"data/a/b-1.parquet": {}}}}, "not a SPAC dataset"),
    ],
)
def test_a_bad_manifest_is_named(photos, tmp_path, change, message):
    write_parquet(photos, tmp_path / "hub")
    path = tmp_path / "hub/spac.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(SpacError, match=message):
        read_parquet(tmp_path / "hub")


@given(st.lists(st.tuples(st.text(), st.text()), min_size=1, max_size=6))
def test_any_names_give_safe_shards_that_hold_each_picture_once(pairs):
    groups = {pair: [2 * place, 2 * place + 1] for place, pair in enumerate(dict.fromkeys(pairs))}
    shards = plan_shards(groups, rows=3)
    assert all(species_and_split(shard.name) for shard in shards)
    assert len({shard.name for shard in shards}) == len(shards)
    assert sorted(index for shard in shards for index in shard.indices) == list(range(2 * len(groups)))


def test_users_text_stays_text_on_cards(tmp_path):
    assert escape("<b>[a](b)|\n_c_ left_eye") == r"\<b\>\[a\](b)\| \_c\_ left_eye"
    options = {
        "species": ("a", "b"),
        "backgrounds": tmp_path,
        "prompt": "$(x); y" + "z" * 300,
        "guard": False,
        "prior": None,
    }
    assert spell_command("generate", options) == (
        f"spac generate --species a --species b --backgrounds {tmp_path.name} --prompt '$(x); y{'z' * 300}' --no-guard"
    )
