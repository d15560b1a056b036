import pickle

import h5py
import numpy as np
import pytest

from spac.core.errors import SpacError
from spac.formats import read_dataset, write_dataset
from tests.formats.labelled import coco, mentions, save_json, save_photo

CLEAN = """scorer,kim,kim,kim,kim
bodyparts,snout,snout,queue é,queue é
coords,x,y,x,y
labeled-data/day1/a.png,10.5,20.25,,
labeled-data/day1/b.png,1030.125,4,NaN,NaN
"""
THREE_COLUMNS = """scorer,,,kim,kim,kim,kim
bodyparts,,,snout,snout,queue é,queue é
coords,,,x,y,x,y
labeled-data,day1,a.png,10.5,20.25,,
labeled-data,day1,b.png,1030.125,4,,
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25").replace(".125", ",125")
SAVED_AGAIN = {
    "clean": CLEAN.encode(),
    "three path columns": THREE_COLUMNS.encode(),
    "windows and mac slashes": CLEAN.replace("labeled-data/day1/a", "labeled-data\\day1\\a").encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac line ends": CLEAN.replace("\n", "\r").encode(),
    "european excel": SEMICOLONS.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "title and blank rows": f"sep=;\nMice;;;;\n;;;;\n{SEMICOLONS};;;;\n\n".encode(),
    "merged header cells": CLEAN.replace("snout,snout", "snout,").replace("é,queue é", "é,").encode(),
    "ragged rows": CLEAN.replace(",,\n", "\n").replace("NaN\n", "NaN,,,\n").encode(),
    "capitals": CLEAN.replace("coords,x,y,x,y", "Coords,X,Y,X,Y").replace("bodyparts", "Bodyparts").encode(),
    "thousands": CLEAN.replace("1030.125", '"1,030.125"').encode(),
}


def save_csv(tmp_path, content):
    path = tmp_path / "labeled-data/day1/CollectedData_kim.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_csv_reads_alike_however_it_was_saved(tmp_path, way):
    path = save_csv(tmp_path, SAVED_AGAIN[way])
    save_photo(path.parent / "a.png")
    dataset = read_dataset(path)
    assert dataset.skeleton.names == ("snout", "queue é")
    assert [record.name for record in dataset.records] == ["labeled-data/day1/a.png", "labeled-data/day1/b.png"]
    xy = [record.keypoints.xy[0] for record in dataset.records]
    np.testing.assert_array_equal(xy, [[[10.5, 20.25], [np.nan] * 2], [[1030.125, 4], [np.nan] * 2]])
    assert dataset.records[0].load().image.shape == (48, 64, 3)


@pytest.mark.parametrize("mangled", ["185.251.735.023.869", "1,85252E+16", "10. Mai"])
def test_numbers_that_a_spreadsheet_ruined_are_named(tmp_path, mangled):
    with pytest.raises(SpacError, match=r"Line 4 .* spreadsheet"):
        read_dataset(save_csv(tmp_path, SEMICOLONS.replace("10,5", mangled).encode()))


def test_several_animals_keep_their_identities(tmp_path):
    text = """scorer,kim,kim,kim,kim,kim,kim
individuals,ann,ann,bob,bob,single,single
bodyparts,nose,nose,nose,nose,corner,corner
coords,x,y,x,y,x,y
a.png,1,2,3,4,5,6
b.png,,,7,8,,
c.png,,,,,,
"""
    dataset = read_dataset(save_csv(tmp_path, text.encode()))
    assert dataset.skeleton.names == ("nose",)
    assert [record.track_ids for record in dataset.records] == [("ann", "bob"), ("bob",), None]
    assert dataset.records[1].keypoints.xy.tolist() == [[[7, 8]]]
    assert mentions(dataset.notes, "unique bodyparts", ": 1 ")


def test_a_project_reads_each_video_once(tmp_path):
    save_csv(tmp_path, CLEAN.encode())
    for copy in ("labeled-data/test2/CollectedData_kim.csv", "labeled-data/day1/machinelabels.csv", "videos/day1.csv"):
        (tmp_path / copy).parent.mkdir(exist_ok=True)
        (tmp_path / copy).write_text(CLEAN.replace("day1", "test2"))
    (tmp_path / "config.yaml").write_text("scorer: kim\nskeleton: [[snout, queue é], [snout, gone]]")
    dataset = read_dataset(tmp_path / "config.yaml")
    assert (len(dataset), dataset.splits, dataset.skeleton.edges) == (4, (), ((0, 1),))
    assert len({record.id for record in dataset.records}) == 4


def test_sleap_io_reads_our_project(tmp_path):
    sleap_io = pytest.importorskip("sleap_io")
    content = coco(["a.png", "b.png"])
    content["annotations"].append(content["annotations"][0] | {"id": 1})
    for name in ("a.png", "b.png"):
        save_photo(tmp_path / name)
    write_dataset(read_dataset(save_json(tmp_path / "labels.json", content)), "deeplabcut", tmp_path / "out")
    labels = sleap_io.load_dlc_project(tmp_path / "out/config.yaml")
    assert [len(frame) for frame in labels] == [2, 1]
    assert labels[1][0]["nose"]["xy"].tolist() == [20.5, 30.25]


def test_the_real_project_loads_with_most_pictures_missing(shared):
    dataset = read_dataset(shared / "label-files/deeplabcut")
    assert (len(dataset), sum(record.image.exists() for record in dataset.records)) == (55, 8)
    assert dataset.records[0].keypoints.visibility.tolist() == [[2, 2, 0, 2, 2]]
    assert dataset.skeleton.edges == ((0, 1), (3, 4))


def test_of_two_scorers_the_projects_own_is_read(tmp_path):
    path = save_csv(tmp_path, CLEAN.encode())
    path.with_stem("CollectedData_al").write_text(CLEAN.replace("10.5", "99"))
    (tmp_path / "config.yaml").write_bytes("scorer: kim\nproject_path: C:/José".encode("cp1252"))
    dataset = read_dataset(tmp_path)
    assert (len(dataset), dataset.records[0].keypoints.xy[0, 0, 0]) == (2, 10.5)
    assert mentions(dataset.notes, "another scorer", "CollectedData_al.csv")


def test_lightning_poses_flags_and_test_file(tmp_path):
    header = "scorer" + ",k" * 9 + "\nbodyparts,a,a,a,b,b,b,c,c,c\ncoords" + ",x,y,visible" * 3
    for name in ("CollectedData", "CollectedData_test"):
        (tmp_path / f"{name}.csv").write_text(f"{header}\nlabeled-data/v/{name}.png,1,2,2.0,3,4,1.0,5,6,0.0")
    dataset = read_dataset(tmp_path)
    assert (len(dataset), dataset.split("test").records[0].keypoints.visibility.tolist()) == (2, [[2, 1, 0]])


@pytest.mark.parametrize("animals", [1, 2])
def test_an_h5_file_reads_like_the_csv_beside_it(tmp_path, animals):
    content = coco(["a.png", "é.png"], names=["nos", "łapa", "x"])
    content["annotations"] += [content["annotations"][0] | {"id": 1}] * (animals - 1)
    write_dataset(read_dataset(save_json(tmp_path / "labels.json", content)), "deeplabcut", tmp_path / "out")
    with_csv = read_dataset(tmp_path / "out")
    assert not mentions(with_csv.notes, "passed over")
    (tmp_path / "out/labeled-data/photos/CollectedData_spac.csv").unlink()
    alone = read_dataset(tmp_path / "out")
    assert alone.skeleton == with_csv.skeleton
    for ours, theirs in zip(alone.records, with_csv.records, strict=True):
        assert (ours.name, ours.track_ids) == (theirs.name, theirs.track_ids)
        np.testing.assert_array_equal(ours.keypoints.xy, theirs.keypoints.xy)


def test_an_h5_table_of_predictions_is_read_with_nothing_unpickled(tmp_path, monkeypatch):
    columns = [("net", name, part) for name in ("nose", "łapa") for part in ("x", "y", "likelihood")]
    with h5py.File(tmp_path / "clip.h5", "w") as file:
        file.create_group("tracks").attrs["pandas_type"] = "frame_table"
        rows = np.array([(7, [1, 2, 0.5, 3, 4, 0.25])], [("index", int), ("values_block_0", float, 6)])
        file.create_dataset("tracks/table", data=rows).attrs["values_block_0_kind"] = np.bytes_(
            pickle.dumps(columns, 0)
        )
    monkeypatch.delattr(pickle, "loads")
    dataset = read_dataset(tmp_path / "clip.h5")
    assert (dataset.skeleton.names, dataset.records[0].name) == (("nose", "łapa"), "7")
    assert dataset.records[0].keypoints.scores.tolist() == [[0.5, 0.25]]


def test_an_h5_file_that_pandas_wrote(shared):
    dataset = read_dataset(shared / "cases/dlc-h5-only")
    assert (len(dataset), dataset.records[1].keypoints.xy[0, 0].tolist()) == (2, [288.6, 74])
