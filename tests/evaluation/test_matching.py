from dataclasses import replace

import pytest

from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.skeleton import Skeleton
from spac.evaluation.matching import match_animals, match_pictures
from spac.evaluation.scoring import score
from tests.blobs import SKELETON, points_in, record

LEFT, RIGHT = (0, 0, 40, 40), (100, 0, 40, 40)


def named(*names):
    return [record(id, name, points_in([(id, 0, 9, 9)]), [len(name)]) for id, name in enumerate(names, 1)]


def matched(truth, predicted):
    return [found and found.name for found in match_pictures(named(*truth), named(*predicted))]


def test_names_outweigh_ids_that_agree_by_chance():
    assert matched(["a.jpg", "b.jpg"], ["b.jpg", "a.jpg"]) == ["a.jpg", "b.jpg"]


def test_names_may_start_in_different_folders():
    assert matched(["images/a.jpg", "b.jpg"], ["site/b.jpg", "a.jpg"]) == ["a.jpg", "site/b.jpg"]


def test_namesakes_in_other_folders_are_other_pictures():
    assert matched(["north/1.jpg", "south/1.jpg", "1.jpg"], ["x", "y", "z", "south/1.jpg"]) == [
        None,
        "south/1.jpg",
        None,
    ]


def test_a_name_that_fits_two_pictures_is_refused():
    with pytest.raises(SpacError, match="2 pictures that could be 1"):
        matched(["1.jpg"], ["other.jpg", "north/1.jpg", "south/1.jpg"])


def test_a_renamed_picture_is_found_by_its_ids_and_boxes():
    assert matched(["a.jpg"], ["z.png"]) == ["z.png"]


def test_ids_part_animals_with_one_box():
    truth = record(1, "a", points_in([LEFT, LEFT]), [7, 8])
    assert match_animals(truth, replace(truth, animal_ids=(8, 7))) == [(0, 1), (1, 0)]


def test_overlap_outweighs_animal_ids_that_agree_by_chance():
    truth, found = (record(1, "a", points_in(boxes), [1, 2]) for boxes in ([LEFT, RIGHT], [RIGHT, LEFT]))
    assert match_animals(truth, found) == [(0, 1), (1, 0)]


def test_animals_and_pictures_without_predictions_are_misses():
    truth = Dataset(SKELETON, (record(1, "a", points_in([LEFT, RIGHT])), record(2, "b", points_in([LEFT, RIGHT]))))
    report = score(truth, Dataset(SKELETON, (record(9, "a", points_in([RIGHT, (0, 60, 20, 20)])),)))
    assert (report.pck, report.missed_animals, report.missed_points) == (25, 3, 12)
    assert "3 animals that were not found" in report.to_text()


def test_only_shared_keypoints_are_scored_and_the_rest_are_listed():
    other = Skeleton.from_names(["tail", "Nose", "L_Eye", "R_Eye"])
    true = record(1, "a", points_in([LEFT]))
    report = score(Dataset(SKELETON, (true,)), Dataset(other, (replace(true, keypoints=true.keypoints.on(other)),)))
    assert (report.pck, report.only_in_labels, report.only_in_predictions) == (100, ("withers",), ("tail",))


def test_predictions_for_other_pictures_are_refused():
    with pytest.raises(SpacError, match="No labelled picture"):
        score(Dataset(SKELETON, tuple(named("a.jpg"))), Dataset(SKELETON, tuple(named("other.jpg"))))
