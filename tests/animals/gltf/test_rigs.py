from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from spac.animals.gltf.skinned_mesh import even_sampler
from spac.animals.rigs import load_rig
from spac.core.errors import SpacError
from spac.core.pose import FLEXION, JOINT_INDEX, JOINTS, SIDES, TRUNK, Pose
from spac.core.skeleton import SKELETONS
from spac.core.skinning import joint_transforms, skin
from tests.animals.gltf.toys import Bone, Toy, ape, both_sides, chain, disguised, horse, rehung

HORSE = horse()
FEET = [name for name in HORSE if "fetlock" in name]
SHARED = {
    "giraffe_biped/giraffe.glb": "hoofed",
    "gorilla_mixamo/gorilla.glb": "primate",
    "khronos_fox/Fox.glb": "pawed",
    "m2m_horse/horse-animations.glb": "hoofed",
    "monkey/scene.gltf": "primate",
    "quaternius_animals/Cow.glb": "hoofed",
    "quaternius_animals/Deer.glb": "hoofed",
    "quaternius_animals/Horse.glb": "hoofed",
    "quaternius_animals/Wolf.glb": "pawed",
    "quaternius_farm/Sheep.glb": "hoofed",
    "quaternius_farm/Zebra.glb": "hoofed",
    "rhino_biped/scene.gltf": "hoofed",
    "shepherd_rigify/scene.gltf": "pawed",
    "shiba/scene.gltf": "pawed",
}


def sided(*names):
    return tuple(f"{side}_{name}" for side in SIDES for name in names)


def anchors_of(animal):
    return dict(zip(animal.anchors.names, animal.anchors.points, strict=True))


def bent(**flexions):
    angles = np.zeros((len(JOINTS), 3))
    angles[[JOINT_INDEX[joint] for joint in flexions], FLEXION] = list(flexions.values())
    return Pose(angles)


def assert_stands_square(animal):
    at, size = anchors_of(animal), np.ptp(animal.vertices, axis=0).max()
    assert set(at) == set(SKELETONS["both"].keys)
    np.testing.assert_allclose(animal.weights.sum(axis=1), 1, atol=1e-5)
    assert at["nose"][0] > at["neck"][0] > at["hip"][0] > at["root_of_tail"][0] - 0.05 * size
    assert abs(at["neck"][2]) < 0.02 * size
    for name in ("eye", "shoulder", "hip", "front_paw", "back_paw"):
        assert at[f"left_{name}"][2] < at[f"right_{name}"][2]
    for side in SIDES:
        for leg in (("shoulder", "elbow", "front_paw"), ("hip", "knee", "back_paw")):
            top, middle, paw = (at[f"{side}_{name}"] for name in leg)
            assert top[1] > middle[1] > paw[1] > 0
            assert paw[1] < 0.1 * size
            assert abs(top[0] - paw[0]) < 0.7 * top[1]
    transforms = joint_transforms(animal.joints, bent(left_elbow=-50, left_carpus=70, right_hip=-35, neck=25))
    vertices = skin(animal.vertices, animal.weights, transforms)
    points = skin(animal.anchors.points, animal.anchors.weights, transforms)
    gaps = KDTree(even_sampler(vertices, animal.faces) @ vertices).query(points)[0]
    assert (gaps < animal.anchors.reach + 0.01 * size).all(), "each keypoint stays with its flesh"


def with_twist_bones():
    bones = dict(HORSE)
    for side in SIDES:
        forearm = HORSE[f"{side}_elbow"]
        middle = tuple(np.add(forearm.start, forearm.end) / 2)
        bones[f"{side}_elbow"] = replace(forearm, end=middle)
        bones[f"{side}_twist"] = replace(forearm, parent=f"{side}_elbow", start=middle)
        bones[f"{side}_carpus"] = replace(HORSE[f"{side}_carpus"], parent=f"{side}_twist")
    return bones


LONG_EARS = [(1.05, 1.78, 0.07), (1.05, 2.1, 0.2), (1.05, 2.4, 0.3), (1.05, 2.7, 0.4)]
BIG_TAIL = [(-0.68, 1.25, 0), (-1.3, 1.25, 0), (-1.9, 1.25, 0), (-2.5, 1.25, 0)]
VARIANTS = {
    "plain": HORSE,
    "feet on IK bones": rehung(HORSE, FEET),
    "every bone on the root": rehung(HORSE, HORSE),
    "twist bones": with_twist_bones(),
    "ears as long as legs": HORSE | both_sides("head", "ear ear2 ear3", LONG_EARS, [0.1, 0.12, 0.1]),
    "tail larger than head": HORSE | chain("pelvis", "tail_base tail_middle tail_end", BIG_TAIL, [0.15, 0.22, 0.18]),
}


@pytest.mark.parametrize(("seed", "variant"), list(enumerate(VARIANTS)))
def test_joints_are_found_without_names_in_any_orientation(tmp_path, seed, variant):
    animal = load_rig(disguised(Toy(VARIANTS[variant]).save(tmp_path / "toy.glb"), tmp_path, seed))
    names = ["neck", "head", "tail_base", *sided("elbow", "carpus", "front_fetlock", "hip", "stifle", "hock")]
    found, truth = (
        animal.joints[[JOINT_INDEX[name] for name in names]],
        np.array([VARIANTS[variant][name].start for name in names]),
    )
    found, truth = found - found.mean(axis=0), truth - truth.mean(axis=0)
    np.testing.assert_allclose(found * truth.std() / found.std(), truth, atol=0.04)
    assert animal.plan == "hoofed"
    assert_stands_square(animal)


def test_a_hoof_on_an_ik_bone_follows_its_leg_and_no_other(tmp_path):
    animal = load_rig(Toy(rehung(HORSE, FEET)).save(tmp_path / "toy.glb"))
    posed = skin(animal.vertices, animal.weights, joint_transforms(animal.joints, bent(left_elbow=-60)))
    x, y, z = animal.vertices.T
    moved = np.linalg.norm(posed - animal.vertices, axis=1)
    assert moved[(y < 0.1) & (x > 0) & (z < 0)].min() > 0.5
    assert moved[(y < 0.1) & ((x < 0) | (z > 0))].max() < 1e-4


def test_joints_that_a_rig_lacks_are_placed_and_bend_the_skin(tmp_path):
    lower = sided("shoulder", "elbow", "carpus", "front_fetlock", "stifle", "hock", "hind_fetlock")
    animal = load_rig(Toy(HORSE, (*lower, "spine", "upper_neck")).save(tmp_path / "toy.glb"))
    assert_stands_square(animal)
    assert animal.joints[JOINT_INDEX["left_carpus"], 1] == pytest.approx(0.45, abs=0.06)
    assert (animal.weights.max(axis=0) > 0.2).all()


@pytest.mark.parametrize("arm_ends", [None, (0.67, 0.5), (0.3, 0.1)])
def test_an_upright_ape_comes_down_on_all_fours(tmp_path, arm_ends):
    bones = ape()
    if arm_ends:
        wrist, tip = arm_ends
        arm = [(0, 1.35, 0.04), (0, 1.35, 0.24), (-0.02, (1.35 + wrist) / 2, 0.3), (0, wrist, 0.33), (0, tip, 0.33)]
        bones |= both_sides("chest", "scapula shoulder elbow carpus", arm, [0.07, 0.06, 0.05, 0.04])
    animal = load_rig(disguised(Toy(bones).save(tmp_path / "toy.glb"), tmp_path, 3))
    assert animal.plan == "primate"
    assert_stands_square(animal)
    np.testing.assert_allclose(anchors_of(animal)["left_elbow"], animal.joints[JOINT_INDEX["left_elbow"]])


def test_a_model_made_in_mid_stride_is_squared(tmp_path):
    def swung(point, name):
        lean = 0.3 * (name.startswith("left") - name.startswith("right")) * ("ear" not in name)
        return point[0] + lean * np.sign(point[0]) * (1.2 - point[1]), *point[1:]

    bones = {
        name: replace(bone, start=swung(bone.start, name), end=swung(bone.end, name)) for name, bone in HORSE.items()
    }
    at = anchors_of(load_rig(Toy(bones).save(tmp_path / "toy.glb")))
    for name in ("elbow", "knee"):
        np.testing.assert_allclose(at[f"left_{name}"][:2], at[f"right_{name}"][:2], atol=0.1)


def test_helper_shapes_are_left_out_and_horns_are_kept(tmp_path):
    plain = load_rig(Toy(HORSE).save(tmp_path / "plain.glb"))
    toy = Toy(HORSE).tubes({"pelvis": Bone(None, (0, -0.05, 0), (0, 0, 0), 3)})
    toy.tubes({"head": Bone(None, (2, 0, 1), (2, 0.2, 1), 0.1)})
    toy.tubes({"backdrop": Bone(None, (0, 0, 0), (0, 3, 0), 2)}, skinned=False)
    toy.tubes({"horn": Bone(None, (0.1, 0, 0), (0.2, 0.5, 0), 0.03)}, skinned=False, parent="head")
    animal = load_rig(toy.save(tmp_path / "toy.glb"))
    assert len(animal.faces) == len(plain.faces) + 96
    assert animal.weights[animal.vertices[:, 1].argmax(), JOINT_INDEX["head"]] == 1


@pytest.mark.parametrize(("scale", "name", "back"), [(1, "toy", 1.41), (100, "toy", 1.35), (0.01, "Sheep", 0.7)])
def test_metres_are_kept_and_other_units_get_a_plausible_size(tmp_path, scale, name, back):
    toy = Toy(HORSE)
    toy.json["nodes"].append({"children": [0], "scale": [scale] * 3})
    animal = load_rig(toy.save(tmp_path / f"{name}.glb"))
    trunk = animal.weights[:, [JOINT_INDEX[joint] for joint in TRUNK]].sum(axis=1) > 0.9
    assert animal.vertices[trunk, 1].max() == pytest.approx(back, rel=0.05)
    assert animal.species == name.lower()


def test_a_mirrored_node_does_not_turn_the_skin_inside_out(tmp_path):
    toy = Toy(HORSE)
    toy.json["nodes"].append({"children": [0], "scale": [1, 1, -1]})
    animal = load_rig(toy.save(tmp_path / "toy.glb"))
    assert np.linalg.det(animal.vertices[animal.faces]).sum() > 0
    assert_stands_square(animal)


def test_a_snake_is_refused(tmp_path):
    snake = chain(None, "a b c d", [(x, 0, 0) for x in range(5)], [0.2] * 4)
    with pytest.raises(SpacError, match="four limbs"):
        load_rig(Toy(snake).save(tmp_path / "snake.glb"))


@pytest.mark.parametrize("name", SHARED)
def test_other_authors_rigs_stand_square_however_they_are_disguised(shared, tmp_path, name):
    animal, copy = load_rig(shared / "rigs" / name), load_rig(disguised(shared / "rigs" / name, tmp_path, 0))
    assert animal.plan == copy.plan == SHARED[name]
    assert_stands_square(animal)
    ours, theirs = (body.anchors.points / np.ptp(body.vertices, axis=0).max() for body in (animal, copy))
    assert np.linalg.norm(ours - theirs, axis=1).max() < 0.05
