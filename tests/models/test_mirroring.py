from dataclasses import replace

import pytest

from spac.core.skeleton import SKELETONS, Skeleton
from spac.models.mirroring import unmirrorable_names


@pytest.mark.parametrize("skeleton", SKELETONS.values())
def test_built_in_skeletons_can_be_mirrored(skeleton):
    assert unmirrorable_names(skeleton) == []


@pytest.mark.parametrize(
    "doubtful",
    ["left_ear", "leftear", "EarR", "paw1", "Nearknee", "kp7", "LF", "tail_left", "back_paw", "head_ear", "bodypart1"],
)
def test_a_keypoint_that_may_have_a_side_forbids_mirroring(doubtful):
    skeleton = Skeleton.from_names(["L_Eye", "R_Eye", "withers", "Tailbase", "spine2", "tip of nose", doubtful])
    assert unmirrorable_names(skeleton) == [doubtful]


def test_stated_pairs_are_trusted():
    skeleton = replace(Skeleton.from_names(["a", "b", "c"]), mirror_pairs=((0, 1),))
    assert unmirrorable_names(skeleton) == []
