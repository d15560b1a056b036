import json
from xml.etree.ElementTree import parse

import pytest

from spac import SpacError
from spac.formats import read_dataset, write_dataset
from tests.formats.labelled import NAMES, coco, mentions, save_json, save_photo

META = """<meta><task><labels>
<label><name>horse</name><type>skeleton</type><svg>&lt;line data-node-from="1" data-node-to="2"&gt;&lt;/line&gt;
&lt;circle data-node-id="1" data-label-name="tail"/&gt;&lt;circle data-node-id="2" data-label-name="nose"/&gt;
</svg></label>
<label><name>nose</name><parent>horse</parent></label><label><name>tail</name><parent>horse</parent></label>
</labels><original_size><width>64</width><height>48</height></original_size></task></meta>"""


def point(label, xy, more=""):
    return f'<points label="{label}" points="{xy}" {more}/>'


def box(left, right, more=""):
    return f'<box label="horse" xtl="{left}" ytl="0" xbr="{right}" ybr="40" {more}/>'


def read(tmp_path, body):
    (tmp_path / "annotations.xml").write_text(f"<annotations><version>1.1</version>{META}{body}</annotations>")
    return read_dataset(tmp_path)


def test_skeletons_take_their_flags_edges_and_boxes(tmp_path):
    hidden = point("tail", "5,6", 'occluded="1"') + point("nose", "1,2", 'outside="1"')
    shapes = f"""{box(0, 30)}{box(0, 60, 'group_id="4"')}{box(61, 64)}<polygon label="tree" points="1,1;2,2;3,1"/>
        <skeleton label="horse">{hidden}</skeleton>
        <skeleton label="horse" group_id="4" source="auto">{point("nose", "7,8")}</skeleton>"""
    dataset = read(tmp_path, f'<image name="a.jpg" width="64" height="48">{shapes}</image>')
    keypoints = dataset.records[0].keypoints
    assert (dataset.skeleton.names, dataset.skeleton.edges) == (("nose", "tail"), ((1, 0),))
    assert keypoints.visibility.tolist() == [[2, 0], [0, 1], [0, 0]]
    assert (keypoints.boxes[:, 2].tolist(), keypoints.predicted.tolist()) == ([60, 30, 3], [True, False, False])
    assert mentions(dataset.notes, "neither boxes nor keypoints", ": 1 ")


def test_single_points_join_their_group_or_their_box(tmp_path):
    shapes = box(0, 30) + box(25, 60, 'group_id="1"') + point("nose", "5,5") + point("tail", "27,5")
    dataset = read(tmp_path, f'<image name="a.jpg">{shapes}{point("nose", "26,5", "group_id=" + repr("1"))}</image>')
    assert dataset.records[0].keypoints.xy[:, 0].tolist() == [[5, 5], [26, 5]]
    assert mentions(dataset.notes, "which animal", ": 1 ")


def test_a_projects_subsets_are_splits_with_their_own_pictures(tmp_path):
    files = [save_photo(tmp_path / "images" / subset / "a.jpg") for subset in ("Train", "Validation")]
    dataset = read(tmp_path, "".join(f'<image name="a.jpg" subset="{file.parent.name}"/>' for file in files))
    assert (dataset.splits, [record.image for record in dataset.records]) == (("train", "validation"), files)


def test_a_video_gives_its_keyframes(tmp_path):
    frame = save_photo(tmp_path / "images/frame_000002.PNG")
    states = ['keyframe="1"', 'keyframe="0"', 'keyframe="1"', 'keyframe="1" outside="1"']
    shapes = (
        f'<skeleton frame="{n}" keyframe="0">{point("nose", "7,8", one)}</skeleton>' for n, one in enumerate(states)
    )
    dataset = read(tmp_path, f'<track id="3" label="horse">{"".join(shapes)}</track>')
    _, last = dataset.records
    assert (last.image, last.size, last.track_ids, last.species) == (frame, (64, 48), ("3",), ("horse",))
    assert mentions(dataset.notes, "Interpolated", ": 1 ")


def test_entities_that_multiply_are_refused(tmp_path):
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    (tmp_path / "a.xml").write_text(f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><annotations>&e9;</annotations>')
    with pytest.raises(SpacError, match="not valid XML"):
        read_dataset(tmp_path / "a.xml")


def test_an_export_declares_what_it_uses_and_unticking_accepts_a_proposal(tmp_path):
    save_photo(tmp_path / "a.jpg")
    write_dataset(
        read_dataset(save_json(tmp_path / "a.json", coco(keypoint_scores=[0.9] * 3))), "cvat", tmp_path / "out"
    )
    posed, boxed = json.loads((tmp_path / "out/cvat-labels.json").read_text())
    tree = parse(tmp_path / "out/annotations.xml")
    assert [shape.get("label") for shape in tree.find("image")] == [boxed["name"], posed["name"]]
    assert [label["name"] for label in posed["sublabels"]] == NAMES
    assert all({"label", "outside", "occluded", "points"} <= one.attrib.keys() for one in tree.iter("points"))
    tree.find("image/skeleton/attribute").text = "false"
    tree.write(tmp_path / "out/annotations.xml")
    assert read_dataset(tmp_path / "out").predicted_animals == 0


def test_the_coco_export_finds_its_subsets_folder_and_reads_each_picture_once(tmp_path):
    picture = save_photo(tmp_path / "images/default/a.jpg")
    save_json(tmp_path / "annotations/person_keypoints_default.json", coco())
    save_json(tmp_path / "annotations/instances_default.json", coco(points=[]))
    dataset = read_dataset(tmp_path)
    assert [record.image for record in dataset.records] == [picture]
    assert mentions(dataset.notes, "same pictures", "instances_default.json")
