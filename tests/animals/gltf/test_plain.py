"""Plain meshes whose joints are given, so that no model is needed."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from spac.animals.rigs import load_rig
from spac.animals.rigs.bones import LIMBS
from spac.animals.rigs.mapping import CHAINS, GRID, Mapping, mapping_path, mapping_text, read_mapping
from spac.animals.rigs.plain.flesh import Flesh
from spac.animals.rigs.plain.joints import Survey
from spac.animals.rigs.plain.triangulation import triangulate
from spac.animals.rigs.plain.upright import upright_points
from spac.core.errors import SpacError
from spac.core.pose import JOINT_INDEX
from spac.synthesis.sketches import project, view_from
from tests.animals.gltf.test_rigs import HORSE, assert_stands_square, sided
from tests.animals.gltf.toys import ape


def tube(start, end, radius):
    return trimesh.creation.cylinder(radius, segment=(start, end), sections=10).subdivide().subdivide()


def plain_horse(folder, *extras, **moved):
    """Loose tubes, with a mapping file that places every joint."""
    mesh = trimesh.util.concatenate([*(tube(bone.start, bone.end, bone.radius) for bone in HORSE.values()), *extras])
    at = {name: bone.start for name, bone in HORSE.items()} | {chain[-1]: HORSE[chain[-2]].end for chain in CHAINS}
    corner = mesh.bounds[0] * (1, 1, 0)
    places = {point: np.subtract((at | moved)[point], corner) for chain in CHAINS for point in chain}
    joints = {point: (place / mesh.extents.max() * GRID).tolist() for point, place in places.items()}
    mesh.export(path := folder / "toy.ply")
    mapping = Mapping(plan="hoofed", up=[0, 1, 0], forward=[1, 0, 0], joints=joints)
    mapping_path(path).write_text(mapping_text(mapping, path.name, None))
    return path


def test_a_plinth_is_cut_away_and_each_leg_carries_only_its_own_skin(tmp_path):
    plinth = trimesh.creation.box((1.8, 0.3, 0.9)).apply_translation((0, -0.14, 0))
    animal = load_rig(plain_horse(tmp_path, plinth))
    assert_stands_square(animal)
    x, y, z = animal.vertices.T
    assert np.abs(z).max() < 0.35
    for limb, ahead, right in zip(LIMBS, (1, 1, -1, -1), (-1, 1, -1, 1), strict=True):
        share = animal.weights[:, [JOINT_INDEX[joint] for joint in limb]].sum(axis=1)
        own = (x * ahead > 0) & (z * right > 0)
        assert share[own & (y < 0.6)].min() > 0.99
        assert share[~own & (y < 0.8)].max() < 0.01


@pytest.mark.parametrize(
    ("extras", "moved", "said"),
    [
        ([tube((0, 1.3, 0), (0, 2.3, 0), 0.14)], {}, "no part of a four-limbed body"),
        ([tube((0.5, 0.05, 0), (0.5, 0.6, 0), 0.15)], {}, "left foreleg is joined to another"),
        ([], {"left_hock": (0, 0.4, 0)}, "the body does not hold left_hock"),
    ],
)
def test_a_poor_fit_is_refused_even_when_the_joints_are_given(tmp_path, extras, moved, said):
    with pytest.raises(SpacError, match=said):
        load_rig(plain_horse(tmp_path, *extras, **moved))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[bones]", "not a setting for a plain mesh"),
        ("[joints]\nnose = [1, 2, 3]", "up and forward must be"),
        ("up = [0, 1, 0]\nforward = [0, -2, 0]", "two different directions"),
        ("[joints]\nleft_hok = [1, 2, 3]", "Did you mean 'left_hock'"),
        ("[joints]\nnose = [1, 2]", "three numbers"),
    ],
)
def test_a_faulty_mapping_is_explained(tmp_path, text, said):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(SpacError, match=said):
        read_mapping(tmp_path / "a.toml", None)


def test_an_upright_ape_gets_its_joints_by_shape_unless_it_faces_away():
    bones = ape()
    mesh = trimesh.util.concatenate([tube(bone.start, bone.end, bone.radius) for bone in bones.values()])
    flesh, size = Flesh(mesh.vertices / mesh.extents.max(), mesh.faces), mesh.extents.max()
    facing, away = (Survey({"nose": np.array([x, 1.6, 0]) / size}, {"nose": 1}) for x in (0.12, -0.12))
    at = upright_points(flesh, facing)
    for joint in sided("shoulder", "elbow", "carpus", "hip", "stifle", "hock"):
        np.testing.assert_allclose(at[joint] * size, bones[joint].start, atol=0.08)
    assert upright_points(flesh, away) is None


@pytest.mark.parametrize("damage", ["holes", "flipped faces"])
def test_flesh_fills_a_damaged_skin(damage):
    rod = tube((0, 0, 0), (5, 0, 0), 0.5)
    faces, hit = rod.faces.copy(), np.random.default_rng(0).random(len(rod.faces)) < 0.15
    faces[hit] = faces[hit, ::-1]
    flesh = Flesh(rod.vertices, faces[~hit] if damage == "holes" else faces)
    assert flesh.radii.max() > 0.42
    assert len(flesh.points) * flesh.cell**3 == pytest.approx(rod.volume, rel=0.15)


@given(st.integers(0, 999))
def test_a_pair_is_triangulated_despite_swapped_sides_and_wrong_views(seed):
    rng = np.random.default_rng(seed)
    cameras = np.array([np.column_stack([200 * view_from(turn, 20)[:2], (240, 240)]) for turn in range(0, 360, 40)])
    points = rng.uniform(-0.3, 0.3, (2, 3)) + np.array([(0, 0, -0.5), (0, 0, 0.5)])
    xy = np.array([rng.permutation(project(camera, points)) for camera in cameras]) + rng.normal(0, 1, (9, 2, 2))
    xy[:2] += 150
    found, agreement = triangulate(cameras, xy, np.ones((9, 2)), 8)
    np.testing.assert_allclose(found[found[:, 2].argsort()], points, atol=0.02)
    assert 0.7 < agreement.min() <= agreement.max() < 0.9
