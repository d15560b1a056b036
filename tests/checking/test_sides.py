from dataclasses import replace

import numpy as np
import pytest

from spac.checking.sides import mirror_problems, swap_clues
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.formats import read_dataset

# Walking to the picture's left, with the far shoulder and hip hidden.
HORSE = {
    "nose": (0, 20, 2), "root_of_tail": (100, 20, 2),
    "left_shoulder": (30, 40, 2), "left_elbow": (18, 55, 2), "left_front_paw": (10, 75, 2),
    "right_shoulder": (31, 40, 1), "right_elbow": (40, 55, 2), "right_front_paw": (48, 75, 2),
    "left_hip": (85, 40, 2), "right_hip": (86, 40, 1),
}  # fmt: skip


def animals(points, count=1):
    values = np.tile(list(points.values()), (count, 1, 1)).astype(float)
    boxes = np.tile([0.0, 0, 100, 80], (count, 1))
    return Keypoints(Skeleton.from_names(points), values[..., :2], values[..., 2], boxes)


def suspects(keypoints):
    return np.flatnonzero(np.any(list(swap_clues(keypoints).values()), axis=0)).tolist()


@pytest.mark.parametrize("joints", [["front_paw"], ["shoulder", "elbow", "front_paw", "hip"]])
def test_a_swapped_foot_or_side_is_seen(joints):
    sides = (("left", "right"), ("right", "left"))
    swapped = HORSE | {f"{a}_{joint}": HORSE[f"{b}_{joint}"] for joint in joints for a, b in sides}
    assert suspects(Keypoints.concatenate([animals(HORSE), animals(swapped)])) == [1]


def test_from_above_the_odd_one_out_is_seen_whichever_way_it_heads():
    mice = animals({"leftear": (30, 30, 2), "rightear": (30, 10, 2), "tailbase": (90, 20, 2)}, 12)
    turned = (mice.xy @ [1, 1j]) * np.exp(1j * np.arange(12))[:, None]
    xy = np.dstack([turned.real, turned.imag])
    xy[5] = xy[5, [1, 0, 2]]
    assert suspects(replace(mice, xy=xy)) == [5]


def test_pairs_on_different_parts_and_lone_sides_are_reported():
    horses = animals(HORSE, 3)
    assert not list(mirror_problems(horses))
    lone, wrong = mirror_problems(replace(horses, skeleton=replace(horses.skeleton, mirror_pairs=((2, 9),))))
    assert "no mirror partner: left_elbow" in str(lone)
    assert "left_shoulder and right_hip" in str(wrong)


@pytest.mark.parametrize("source", ["photos/horse", "photos/cattle", "photos/zebra", "label-files/openmonkey"])
def test_real_labels_raise_few_alarms(shared, source):
    keypoints = Keypoints.concatenate([record.keypoints for record in read_dataset(shared / source).records])
    assert len(suspects(keypoints)) <= 0.03 * len(keypoints)
    assert not list(mirror_problems(keypoints))
