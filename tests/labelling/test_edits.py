import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.skeleton import AP10K, Skeleton
from spac.formats import read_dataset
from spac.labelling.edits import Edit, SkeletonEdit, apply_edit, apply_skeleton
from spac.labelling.project import Project
from spac.labelling.proposals import proposer_for, update_proposals
from spac.labelling.session import Session
from spac.models import load_model
from tests.labelling.projects import correction, dot_project, saved


@pytest.fixture
def project(tmp_path):
    return dot_project(tmp_path / "project")[0]


def edit(project, instances, accepted=None, picture=1):
    apply_edit(project, Edit(picture=picture, instances=instances, accepted=accepted))


def test_a_half_corrected_picture_is_a_proposal_until_it_is_accepted(project):
    edit(project, {1: {"points": {"nose": (10.5, 200, 1, 1), "tail": (5, 5, 0, 1)}}})
    assert read_dataset(project.folder).predicted_animals == 2
    edit(reopened := Project(project.folder, AP10K), {1: {}}, accepted=True)
    [record] = read_dataset(project.folder).without_predictions().records
    assert record.keypoints.visibility.tolist() == [[1, 0, 2]]
    assert record.keypoints.xy[0, 0].tolist() == [10.5, 96]

    edit(reopened, {77: {"box": (-5, 10, 30, 30)}})
    assert [("keypoint_scores" in one, one["bbox"]) for one in saved(project)] == [
        (True, [4, 4, 88, 88]),
        (True, [0, 10, 25, 30]),
    ]


def test_accepting_keeps_what_was_seen_but_not_over_another_tab(project):
    edit(project, {1: {"points": {"nose": (1, 2, 2, 1)}}})
    seen = {1: {"points": {"nose": (48, 48, 2, 0.5), "tail": (40, 41, 2, 0.5)}}}
    edit(project, seen, accepted=True)
    assert saved(project)[0]["keypoints"][:6] == [1, 2, 2, 40, 41, 2]

    edit(project, {9: {"box": (0, 0, 20, 20)}}, picture=2)
    edit(project, {2: {}}, accepted=True, picture=2)
    assert project.entry(2).waits


def test_a_refused_or_unwritable_edit_changes_nothing(project):
    before = (project.folder / "labels.json").read_bytes()
    moved = {1: {"points": {"nose": (1, 2, 2, 1)}}}
    for bad in (
        {2: {"box": (0, 0, 9, 9)}},
        {5: {"box": (200, 0, 9, 9)}},
        {5: {"box": (0, 0, 9, 9), "points": {"x": (0, 0, 0, 0)}}},
    ):
        with pytest.raises(SpacError):
            edit(project, moved | bad)
    with patch("os.fsync", side_effect=OSError(28, "full")), pytest.raises(OSError, match="full"):
        edit(project, moved)
    edit(project, {})
    assert json.loads((project.folder / "labels.json").read_bytes()) == json.loads(before)


POINTS = st.tuples(st.floats(-10, 110), st.floats(-10, 110), st.integers(0, 2), st.sampled_from([0, 0.5, 1]))
CHANGES = st.fixed_dictionaries(
    {
        "box": st.sampled_from([None, (1, 2, 30, 40)]),
        "points": st.dictionaries(st.sampled_from(["nose", "tail"]), POINTS),
    }
)
EDITS = st.tuples(st.dictionaries(st.sampled_from([1, 5]), st.none() | CHANGES), st.sampled_from([None, True, False]))


@given(edits=st.lists(EDITS, min_size=1, max_size=4))
def test_an_edit_can_be_repeated_and_the_file_holds_everything(tmp_path_factory, edits):
    project, _ = dot_project(tmp_path_factory.mktemp("edits") / "project", 1)
    for instances, accepted in edits:
        edit(project, instances, accepted)
        once = saved(project)
        edit(Project(project.folder, AP10K), {})
        assert saved(project) == once
        edit(project, instances, accepted)
        assert saved(project) == once
    assert len(read_dataset(project.folder).records[0].keypoints) == len(once)


def test_editing_the_skeleton_loses_no_label(project):
    edit(project, {1: {"points": {"nose": (1, 2, 2, 1), "tail": (3, 4, 1, 1)}}}, accepted=True)
    apply_skeleton(project, SkeletonEdit(names=["a", "b", "beak"], mirror_pairs=[(0, 1)], renamed={"nose": "beak"}))
    assert read_dataset(project.folder).skeleton.mirror_pairs == ((0, 1),)
    assert saved(project)[0]["keypoints"] == [0, 0, 0, 0, 0, 0, 1, 2, 2]
    apply_skeleton(Project(project.folder, AP10K), SkeletonEdit(names=["tail", "beak"]))
    assert saved(project)[0]["keypoints"] == [3, 4, 1, 1, 2, 2]
    for names, pairs in ([], []), (["a", " "], []), (["L_eye", "left eye"], []), (["left_a", "left_b"], [(0, 1)]):
        with pytest.raises(SpacError):
            apply_skeleton(project, SkeletonEdit(names=names, mirror_pairs=pairs))


def test_proposals_learn_from_accepted_pictures_and_leave_a_persons_points(tmp_path, model):
    project, truth = dot_project(tmp_path / "project", 12, colors={"beak": "red", "crest": "lime"})
    update_proposals(project, proposer_for(project, model), [12])
    assert saved(project, 12)[0]["num_keypoints"] == 0  # the model knows neither

    edit(project, {11: {"points": {"beak": (1, 2, 2, 1)}}}, picture=11)
    with ThreadPoolExecutor(1) as worker:
        session = Session(project, lambda: model, worker)
        for id, record in enumerate(truth.records[:7], 1):
            apply_edit(project, Edit(**correction(record, id)))
        session.edit(Edit(**correction(truth.records[7], 8)))
    state = session.state(None, None)
    assert (state["problem"], state["learned"]) == ("", 8)
    assert saved(project, 11)[0]["points"]["beak"] == [1, 2, 2]
    found = [record.keypoints.xy for record in read_dataset(project.folder).records]
    errors = np.linalg.norm(np.array(found) - [record.keypoints.xy for record in truth.records], axis=-1)
    assert errors[:8].max() == 0 and np.median(errors[8:]) < 10

    session.proposer().fitted_model().save(tmp_path / "quick")
    quick = load_model(tmp_path / "quick")
    assert quick.skeleton == Skeleton.from_names(["beak", "crest"])
    [predicted] = quick.predict([read_image(truth.records[-1].image)], [np.array([[4, 4, 88, 88]])])
    assert predicted.xy == pytest.approx(found[-1], abs=0.5)
