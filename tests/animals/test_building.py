from functools import cache, partial

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from spac.animals.building import build_animal
from spac.animals.gaits import BEHAVIOURS, ROLLED
from spac.animals.species import SPECIES_NAMES, load_species
from spac.animals.stance import UNSUPPORTED, Stance, grounded
from spac.core.pose import FLEXION, JOINT_INDEX, ROLL, SIDES, Pose
from spac.core.skeleton import SKELETONS
from spac.priors import bundled_prior


@cache
def animal_of(name, seed=0):
    return build_animal(load_species(name), np.random.default_rng(seed))


@pytest.mark.parametrize("name", SPECIES_NAMES)
def test_every_species_is_a_sound_body(name):
    animal = animal_of(name)
    anchors = dict(zip(animal.anchors.names, animal.anchors.points, strict=True))
    assert set(anchors) == set(SKELETONS["full"].keys)
    assert np.allclose(animal.weights.sum(axis=1), 1, atol=1e-4)
    assert np.isfinite(animal.coat.colors).all() and np.isfinite(animal.coat.uv).all()
    assert trimesh.Trimesh(animal.vertices, animal.faces, process=False).volume > 0
    assert anchors["nose"][0] > anchors["neck"][0] > anchors["root_of_tail"][0]
    for part in ("eye", "shoulder", "front_paw", "hip", "back_paw"):
        assert anchors[f"left_{part}"][2] < 0 < anchors[f"right_{part}"][2]
    assert anchors["left_shoulder"][1] > anchors["left_elbow"][1] > anchors["left_front_paw"][1] > 0
    assert (KDTree(animal.vertices).query(animal.anchors.points)[0] < animal.anchors.reach).all()


def test_individuals_follow_their_seed():
    again = build_animal(load_species("zebra"), np.random.default_rng(0))
    assert np.array_equal(again.vertices, animal_of("zebra").vertices)
    assert not np.allclose(again.joints, animal_of("zebra", 1).joints, atol=0.01)


def test_one_leg_moves_without_the_other():
    animal, pose = animal_of("horse"), Pose.rest()
    pose.angles[JOINT_INDEX["left_carpus"], FLEXION] = 90
    shifts = grounded(animal, pose)[0] - grounded(animal, Pose.rest())[0]
    moved = np.linalg.norm(shifts - np.median(shifts, axis=0), axis=1) > 0.01
    assert moved.sum() > 50
    assert (animal.vertices[moved, 2] < 0).all() and (animal.vertices[moved, 0] > 0).all()


@pytest.mark.parametrize("name", ["horse", "rhino", "dog", "macaque"])
def test_poses_rest_on_the_ground_with_clear_limbs(name):
    animal, rng = animal_of(name), np.random.default_rng(0)
    stance, prior, height = Stance(animal), bundled_prior(animal.plan), animal.joints[JOINT_INDEX["chest"], 1]
    for behaviour in [name for name in BEHAVIOURS[animal.plan] if name not in UNSUPPORTED] * 3:
        pose = stance.draw(partial(prior.sample, rng, behaviour), behaviour)
        vertices, _ = grounded(animal, pose)
        assert stance.is_clear(pose)
        assert vertices[:, 1].min() == pytest.approx(0, abs=1e-6)
        if behaviour in ("standing", "walking", "trotting", "grazing"):
            for end in ("front", "hind"):
                feet = animal.weights[:, [JOINT_INDEX[f"{side}_{end}_fetlock"] for side in SIDES]].sum(axis=1) > 0.5
                assert vertices[feet, 1].min() < 0.01 * height


def test_a_leg_through_the_body_is_not_clear():
    pose = Pose.rest()
    pose.angles[JOINT_INDEX["left_shoulder"], [FLEXION, ROLL]] = 85, -20
    assert not Stance(animal_of("cattle")).is_clear(pose)


@pytest.mark.parametrize("behaviour", sorted(ROLLED))
def test_a_rolled_pose_is_never_upright(behaviour):
    prior, stance, rng = bundled_prior("pawed"), Stance(animal_of("cat")), np.random.default_rng(0)
    poses = [stance.draw(partial(prior.sample, rng, behaviour), behaviour) for _ in range(20)]
    assert min(pose.angles[JOINT_INDEX["pelvis"], ROLL] for pose in poses) > 25


def test_a_huddled_monkey_has_its_knees_above_its_hips_and_feet():
    animal, rng = animal_of("macaque"), np.random.default_rng(0)
    stance, sample = Stance(animal), partial(bundled_prior("primate").sample, rng, "huddling")
    heights = np.mean([grounded(animal, stance.draw(sample, "huddling"))[1][:, 1] for _ in range(20)], axis=0)
    at = dict(zip(animal.anchors.names, heights, strict=True))
    assert at["left_knee"] > max(at["left_hip"], at["left_ankle"]) + 0.05
