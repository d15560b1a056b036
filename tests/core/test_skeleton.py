from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.core.errors import SpacError
from spac.core.skeleton import AP10K, OPENMONKEY, Skeleton, canonical_name


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        ("left_front_paw", ["L_F_Paw", "LeftFrontPaw", "front paw (left)", "LF_hoof", "leftforepaw", "front_left_paw"]),
        ("right_back_paw", ["R_B_Paw", "RH hoof", "right_hind_paw", "rear-right-paw"]),
        ("left_eye", ["L_Eye", "Eye_Left", "LEye", "lefteye", "eyeL", " left eye "]),
        ("root_of_tail", ["Root of tail", "TailBase", "tailbase", "tail_root"]),
        ("nose", ["Nose", "snout"]),
        ("left_épaule", ["left épaule"]),
    ],
)
def test_spellings_of_one_point_meet(key, spellings):
    assert {canonical_name(name) for name in spellings} == {key}


@pytest.mark.parametrize("name", ["tail", "Tail_Top_Back", "L_F_Elbow", "L_F_Knee", "Elbow", "Nearknee", "forehead"])
def test_names_that_vary_between_datasets_stay_apart_from_ap10k(name):
    assert canonical_name(name) not in AP10K.keys


@given(st.text("abfhlrLRF_ 1", min_size=1, max_size=8))
def test_every_name_has_a_key(name):
    assert canonical_name(name)


def test_built_in_names_are_their_own_keys():
    assert (AP10K.keys, OPENMONKEY.keys) == (AP10K.names, OPENMONKEY.names)


def test_mirror_pairs_follow_from_names():
    assert Skeleton.from_names(["rightear", "snout", "leftear", "L_paw"]).mirror_order == [2, 1, 0, 3]


def test_a_union_keeps_order_and_pairs():
    both = AP10K.union(OPENMONKEY)
    assert both.names[:17] == AP10K.names
    assert both.names[both.mirror_order[both.names.index("left_wrist")]] == "right_wrist"
    assert Skeleton.from_dict(asdict(both)) == both


def test_two_names_for_one_point_are_refused():
    with pytest.raises(SpacError, match="mean the same point"):
        Skeleton.from_names(["L_Eye", "left_eye"])


def test_an_accent_matches_however_it_is_stored():
    assert canonical_name("E\u0301paule left") == canonical_name("\u00c9paule left")


def test_anatomical_names_meet_the_built_in_ones():
    theirs = Skeleton.from_names(["L_hock", "left stifle", "RightCarpus", "Lhand", "right_foot", "Rshoulder", "wing"])
    ours = ["left_knee", "left_hip", "right_elbow", "left_front_paw", "right_back_paw", "right_shoulder"]
    assert theirs.shared_with(AP10K) == (list(range(6)), [AP10K.names.index(name) for name in ours])
    assert theirs.names_outside(AP10K) == ("wing",)
    assert len(theirs.union(AP10K)) == len(AP10K) + 1
    assert Skeleton.from_names(["Rshoulder", "Lshoulder"]).mirror_order == [1, 0]


def test_a_skeleton_may_hold_a_name_and_its_synonym():
    both = Skeleton.from_dict(asdict(Skeleton.from_names(["left_stifle", "left_hip", "Lhip"])))
    assert both.shared_with(AP10K) == ([1], [AP10K.names.index("left_hip")])
    assert Skeleton.from_names(["left_stifle"]).shared_with(both) == ([0], [0])
