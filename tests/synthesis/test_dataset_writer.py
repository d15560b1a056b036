import errno
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.core.errors import SpacError
from spac.formats.parquet.dataset import read_parquet
from spac.synthesis.dataset_writer import plan_splits
from tests.fake_samples import fake_dataset, fake_sample, fake_species, run_snippet

COUNT = 32
DEADLY = plan_splits(map(fake_species, range(COUNT)), 5)[3].indices[2]


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write(out, make_sample=fake_sample, **settings):
    return fake_dataset(out, COUNT, make_sample, settings=settings)


def noting(asked):
    return lambda index: asked.append(index) or fake_sample(index)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write(tmp_path_factory.mktemp("whole"))


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=300))
def test_each_species_is_split_seven_to_one(species):
    shards = plan_splits(species, 16)
    held_out = Counter(species[i] for shard in shards if shard.split == "validation" for i in shard.indices)
    assert all(abs(held_out[name] - total / 8) <= 0.5 for name, total in Counter(species).items())
    assert sorted(index for shard in shards for index in shard.indices) == list(range(len(species)))


def test_records_come_back_in_order_with_their_own_pictures(whole):
    dataset = read_parquet(whole)
    assert dataset.synthetic and [record.id for record in dataset.records] == list(range(COUNT))
    assert Counter(record.split for record in dataset.records) == {"train": 28, "validation": 4}
    animal_ids = [animal for record in dataset.records for animal in record.animal_ids]
    assert len(set(animal_ids)) == len(animal_ids) > COUNT
    for index, record in enumerate(dataset.records):
        np.testing.assert_array_equal(record.keypoints.xy, fake_sample(index).keypoints.xy)
        np.testing.assert_allclose(record.load().image.astype(int), fake_sample(index).image, atol=3)
    assert (whole / "preview.jpg").stat().st_size > 1000


def test_datasets_loads_streams_and_selects_a_species(whole, tmp_path):
    from datasets import load_dataset

    loaded = load_dataset(str(whole), cache_dir=tmp_path)
    assert {split: len(rows) for split, rows in loaded.items()} == {"train": 28, "validation": 4}
    row = loaded["train"][0]
    sample = fake_sample(row["index"])
    assert row["image"].size == row["background"].size == (48, 32)
    np.testing.assert_array_equal(row["mask"], sample.mask)
    np.testing.assert_allclose(np.array(row["depth"]) * row["depth_unit"], sample.depth, atol=0.001)
    streamed = list(load_dataset(str(whole), "white_rhino", split="train", streaming=True))
    assert len(streamed) == 14 and {row["species"][0] for row in streamed} == {"white rhino"}


def test_the_cards_snippet_works_in_its_folder(whole, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    monkeypatch.chdir(whole)
    assert run_snippet((whole / "README.md").read_text())["everything"].num_rows == {"train": 28, "validation": 4}


def test_datasets_sees_new_rows_in_a_folder_of_the_same_name(tmp_path):
    from datasets import load_dataset

    for seed in (0, 1):
        out = write(tmp_path / str(seed) / "animals", partial(fake_sample, seed=seed))
        row = load_dataset(str(out), split="train", cache_dir=tmp_path / "cache")[0]
        assert json.loads(row["origin"])["seed"] == seed


@pytest.mark.parametrize("ranks", [2, 11])
def test_ranks_share_the_work_and_do_not_change_a_byte(whole, tmp_path, monkeypatch, ranks):
    asked = []
    monkeypatch.setenv("WORLD_SIZE", str(ranks))
    for rank in reversed(range(ranks)):
        with pytest.raises(SpacError):
            read_parquet(tmp_path)
        monkeypatch.setenv("RANK", str(rank))
        write(tmp_path, noting(asked))
    assert sorted(asked) == list(range(COUNT))
    assert files(tmp_path) == files(whole)


def test_two_runs_at_once_leave_one_good_dataset(whole, tmp_path):
    with ThreadPoolExecutor() as threads:
        list(threads.map(write, [tmp_path] * 3))
    assert files(tmp_path) == files(whole)


def test_a_run_that_loses_the_race_for_a_folder_is_refused(whole, tmp_path):
    def overtaken(index):
        write(tmp_path)
        return fake_sample(index, seed=1)

    with pytest.raises(SpacError, match="other settings"):
        write(tmp_path, overtaken, seed=1)
    assert files(tmp_path) == files(whole)


def sample_or_die(index):
    if index == DEADLY:
        os.kill(os.getpid(), signal.SIGKILL)
    return fake_sample(index)


def test_a_killed_run_is_not_read_as_whole_and_resumes(whole, tmp_path):
    from datasets import load_dataset

    script = "import sys, tests.synthesis.test_dataset_writer as t; t.write(sys.argv[1], t.sample_or_die)"
    killed = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(SpacError, match="unfinished"):
        read_parquet(tmp_path)
    with pytest.raises(FileNotFoundError, match="UNFINISHED"):
        load_dataset(str(tmp_path))
    asked = []
    write(tmp_path, noting(asked))
    assert len(asked) == COUNT - 15
    assert files(tmp_path) == files(whole)


def test_a_full_disk_keeps_finished_shards(whole, tmp_path, monkeypatch):
    def fsync(_):
        if len(list(tmp_path.rglob("*.parquet"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(SpacError, match=r"No space left.*carries on"):
        patch.setattr(os, "fsync", fsync)
        write(tmp_path)
    assert len(list(tmp_path.glob("data/*/*"))) == 2
    assert files(write(tmp_path)) == files(whole)


def test_a_damaged_shard_is_named_and_made_again(whole, tmp_path):
    (write(tmp_path) / "data/zebra/validation-00000.parquet").write_bytes(b"cut")
    with pytest.raises(SpacError, match=r"validation-00000\.parquet.*damaged"):
        read_parquet(tmp_path)
    asked = []
    assert files(write(tmp_path, noting(asked))) == files(whole)
    assert len(asked) == 2


def test_other_settings_and_other_peoples_folders_are_left_alone(whole, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    before = files(whole), files(tmp_path)
    with pytest.raises(SpacError, match=r"other settings \(seed\)"):
        write(whole, scene={"seed": 1})
    for taken in (tmp_path, tmp_path / "README.md"):
        with pytest.raises(SpacError, match="new or empty"):
            write(taken)
    write(whole, lambda _: pytest.fail("a finished folder needs no rows"))
    assert (files(whole), files(tmp_path)) == before


def test_a_run_that_fails_at_its_first_picture_leaves_nothing(tmp_path):
    def fail(index):
        raise SpacError("Cannot load some/model.")

    with pytest.raises(SpacError, match="some/model"):
        write(tmp_path / "out", fail)
    assert not (tmp_path / "out").exists()


def painted_sample(index):
    """Drops a quarter of the pictures, which empties one shard, and turns the rest white."""
    sample = fake_sample(index)
    origin = sample.origin | {"guarded": True, "attempts": 1 + (index < 4)}
    return None if index >= 24 else replace(sample, image=np.full_like(sample.image, 255), origin=origin)


def test_painting_keeps_labels_and_puts_its_rates_on_the_card(whole, tmp_path):
    from datasets import load_dataset

    style = {"style": {"models": [{"name": "some/model", "licence": "openrail"}]}}
    out = write(tmp_path / "painted", painted_sample, **style)
    card = " ".join((out / "README.md").read_text().split())
    for line in ("| Dropped | 8 | 25.0% |", "| Kept after repainting | 4 | 12.5% |", "| some/model | openrail |"):
        assert line in card
    for painted, original in zip(read_parquet(out).records, read_parquet(whole).records[:24], strict=True):
        assert painted.load().image.min() == 255
        np.testing.assert_array_equal(painted.keypoints.xy, original.keypoints.xy)
    assert load_dataset(str(out), cache_dir=tmp_path / "cache").num_rows == {"train": 24}


def test_dropping_everything_is_an_error(tmp_path):
    with pytest.raises(SpacError, match="All 32 pictures were dropped"):
        write(tmp_path, lambda index: None)
