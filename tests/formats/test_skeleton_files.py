import json
from dataclasses import asdict

import pytest

from spac.core.errors import SpacError
from spac.core.skeleton import AP10K, OPENMONKEY
from spac.formats import read_dataset, read_skeleton
from tests.formats.labelled import NAMES, coco, mentions, save_json


def read(tmp_path, names, text):
    (tmp_path / "skeleton.yaml").write_text(text)
    return read_dataset(save_json(tmp_path / "labels.json", coco(names=names)), skeleton=tmp_path / "skeleton.yaml")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.yaml", "names: [nose, left_eye, right_eye]"),
        ("s.toml", 'names = ["nose", "left_eye", "right_eye"]'),
        ("s.txt", "nose\r\nleft_eye\r\n\r\nright_eye\r\n"),
        ("s.json", json.dumps(NAMES)),
        ("s.json", json.dumps(coco()["categories"][0])),
        ("s.json", json.dumps(coco())),
    ],
    ids=range(6),
)
def test_names_come_from_any_kind_of_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    skeleton = read_skeleton(tmp_path / name)
    assert (list(skeleton.names), skeleton.mirror_pairs) == (NAMES, ((1, 2),))


def test_built_in_and_saved_skeletons_load(tmp_path):
    assert read_skeleton("AP10K") == AP10K
    assert read_skeleton(save_json(tmp_path / "s.json", asdict(OPENMONKEY))) == OPENMONKEY


def test_nameless_labels_take_names_by_position(tmp_path):
    dataset = read(tmp_path, [], "names: [beak, near, far]\nmirror_pairs: [[near, far]]\nedges: [[0, 1]]")
    skeleton = dataset.records[0].keypoints.skeleton
    assert (skeleton.names, skeleton.mirror_pairs, skeleton.edges) == (("beak", "near", "far"), ((1, 2),), ((0, 1),))


def test_named_labels_never_take_names_by_position(tmp_path):
    dataset = read(tmp_path, NAMES, "names: [a, b, nose]")
    assert list(dataset.skeleton.names) == NAMES
    assert mentions(dataset.notes, "rename")


def test_renames_bring_mirror_pairs_and_move_no_point(tmp_path):
    dataset = read(
        tmp_path, ["Elbow", "Nearknee", "Offknee"], "rename: {nearknee: right_elbow, Offknee: left_elbow, x: y}"
    )
    assert dataset.skeleton.names == ("Elbow", "right_elbow", "left_elbow")
    assert (dataset.skeleton.mirror_order, dataset.skeleton.sigmas[1]) == ([0, 2, 1], 0.072)
    assert dataset.records[0].keypoints.xy[0, 1].tolist() == [30, 10]
    assert mentions(dataset.notes, "match no keypoint", "first: x")


@pytest.mark.parametrize(
    ("names", "text", "message"),
    [
        ([], "names: [a, b]", "2 names, but the labels have 3"),
        (NAMES, "rename: {nose: L_Eye}", "mean the same point"),
        (NAMES, "renames: {nose: beak}", "unknown field 'renames'"),
        (NAMES, "rename: [nose]", "wrong kind"),
    ],
)
def test_mistakes_get_one_clear_line(tmp_path, names, text, message):
    with pytest.raises(SpacError, match=message):
        read(tmp_path, names, text)


@pytest.mark.parametrize("sigma", [".nan", ".inf", "0"])
def test_a_sigma_that_measures_nothing_is_refused(tmp_path, sigma):
    (tmp_path / "skeleton.yaml").write_text(f"names: [nose, tail]\nsigmas: [0.02, {sigma}]\n")
    with pytest.raises(SpacError, match="above zero"):
        read_skeleton(tmp_path / "skeleton.yaml")
