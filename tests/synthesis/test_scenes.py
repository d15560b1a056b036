"""Real renders. OpenGL runs only in the pool's worker."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from spac.core.errors import SpacError
from spac.core.keypoints import HIDDEN, VISIBLE
from spac.core.skeleton import AP10K, OPENMONKEY, SKELETONS
from spac.priors.storage import BUNDLED
from spac.rendering.camera import Camera
from spac.rendering.rasterizer import LitMesh, rasterize
from spac.synthesis.scene_settings import load_inputs
from spac.synthesis.scenes import SceneOverrides, SceneSettings, posed_mesh, render_sample, species_of
from spac.synthesis.workers import RenderPool

SIDE_ON = SceneOverrides("standing", azimuth=90, elevation=3, night=False, herd=1, occluders=False)
ZEBRA = SceneSettings(("zebra",), size=(230, 190), overrides=SIDE_ON)


@pytest.fixture(scope="module")
def pool():
    with RenderPool(1) as pool:
        yield pool


def render(pool, count, settings=ZEBRA, **overrides):
    settings = replace(settings, overrides=replace(settings.overrides, **overrides))
    return list(pool.map(partial(render_sample, settings), range(count)))


def share_visible(samples, name):
    return np.mean([sample.keypoints.visibility[0, AP10K.names.index(name)] == VISIBLE for sample in samples])


def test_the_raster_agrees_with_projection_to_the_pixel(pool):
    camera = Camera((50, 38), np.array([[20.0, 0, 17], [0, 20, 25], [0, 0, 1]]), np.eye(4))
    camera.world_to_camera[2, 3] = 2
    corners = np.array([[-0.66, -1.34, 0], [1.04, -1.34, 0], [1.04, 0.36, 0], [-0.66, 0.36, 0]])
    texture = np.array([[[255, 0, 0]] * 3] * 4 + [[[0, 0, 255]] * 3] * 4, np.uint8)
    uv = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
    mesh = LitMesh(corners, np.array([[0, 1, 2], [0, 2, 3]]), np.ones((4, 3)), uv, texture, closed=False)
    raster = pool.run(rasterize, [mesh], camera)
    (left, top), _, (right, bottom), _ = camera.project(corners)[0]
    rows, columns = np.mgrid[:38, :50] + 0.5
    assert np.array_equal(raster.ids == 1, (columns > left) & (columns < right) & (rows > top) & (rows < bottom))
    assert np.allclose(raster.depth[raster.ids == 1], 2, atol=1e-3)
    assert raster.color[15, 18].tolist() == [255, 0, 0, 255]
    assert raster.color[25, 18].tolist() == [0, 0, 255, 255]


def test_labels_are_true_of_busy_scenes(pool):
    samples = render(pool, 8, behaviour=None, azimuth=None, elevation=None, herd=3, occluders=True)
    assert max(len(sample.keypoints) for sample in samples) > 1
    for sample in samples:
        found, geometry = sample.keypoints, sample.geometry
        projected = geometry.keypoints_3d @ geometry.intrinsics.T
        assert np.allclose((projected[..., :2] / projected[..., 2:])[found.labelled], found.xy[found.labelled])
        assert sample.mask.max() == len(found)
        assert np.array_equal(sample.depth > 0, sample.mask > 0)
        for animal in range(len(found)):
            rows, columns = np.nonzero(sample.mask == animal + 1)
            assert found.boxes[animal].tolist() == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
            x, y = found.xy[animal, found.visibility[animal] == VISIBLE].astype(int).T
            assert (sample.mask[y, x] == animal + 1).all()


def test_the_near_side_is_visible_and_the_far_side_hidden(pool):
    samples = render(pool, 8)
    assert min(share_visible(samples, f"left_{part}") for part in ("shoulder", "hip", "elbow", "knee")) == 1
    assert min(share_visible(samples, part) for part in ("left_eye", "nose", "root_of_tail")) >= 0.75
    assert max(share_visible(samples, f"right_{part}") for part in ("eye", "shoulder")) <= 0.25
    for sample in samples:
        nose, tail = (sample.keypoints.xy[0, AP10K.names.index(name), 0] for name in ("nose", "root_of_tail"))
        assert nose < tail


def test_occluders_hide_points_without_moving_the_pose(pool):
    clear, covered = render(pool, 6), render(pool, 6, occluders=True)
    assert all(np.array_equal(a.geometry.poses, b.geometry.poses) for a, b in zip(clear, covered, strict=True))
    hidden = [sum((sample.keypoints.visibility == HIDDEN).sum() for sample in group) for group in (clear, covered)]
    assert hidden[1] > hidden[0]


def test_a_sample_depends_only_on_its_seed_and_index(pool):
    first = pool.run(render_sample, ZEBRA, 3)
    other = pool.run(render_sample, replace(ZEBRA, seed=1), 3)
    assert np.array_equal(first.image, pool.run(render_sample, ZEBRA, 3).image)
    assert not np.array_equal(first.geometry.poses, other.geometry.poses)


def test_night_is_grey_and_primates_carry_the_challenge_landmarks(pool):
    settings = replace(ZEBRA, species=("spider-monkey",), skeleton=OPENMONKEY)
    (sample,) = render(pool, 1, settings, night=True, behaviour="hanging")
    assert np.ptp(sample.image, axis=2).max() == 0 and sample.image.std() > 5
    heights = dict(zip(OPENMONKEY.names, -sample.keypoints.xy[0, :, 1], strict=True))
    assert max(heights["left_wrist"], heights["right_wrist"]) > heights["head"] > heights["hip"]


def test_backgrounds_come_from_the_users_folder(pool, tmp_path):
    Image.new("RGB", (300, 100), (200, 0, 200)).save(tmp_path / "Field.PNG")
    (sample,) = render(pool, 1, replace(ZEBRA, backgrounds=str(tmp_path)))
    red, green, blue = np.median(sample.image[sample.mask == 0], axis=0)
    assert green < 10 and min(red, blue) > 100
    assert str(tmp_path) not in str(replace(ZEBRA, backgrounds=str(tmp_path)).describe())


def test_files_are_read_once_for_many_scenes_and_again_for_a_new_run(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "first.png")
    settings = replace(ZEBRA, backgrounds=str(tmp_path))
    assert load_inputs(settings) is load_inputs(replace(settings, overrides=SceneOverrides(azimuth=10)))
    Image.new("RGB", (8, 8)).save(tmp_path / "second.png")
    settings.validate()
    assert len(load_inputs(settings).photos) == 2


@given(st.integers(1, 300), st.integers(1, 4))
def test_species_share_the_count_evenly(count, kinds):
    settings = SceneSettings(("zebra", "rhino", "dog", "cat")[:kinds], count=count)
    counts = Counter(species_of(settings, index) for index in range(count))
    assert max(counts.values()) - min(counts[name] for name in settings.species) <= 1


def test_the_posed_mesh_stands_on_the_ground():
    mesh = posed_mesh(ZEBRA, 0)
    assert mesh.bounds[0, 1] == pytest.approx(0, abs=1e-6)
    assert mesh.visual.vertex_colors[:, 0].std() > 30


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"species": ()}, "at least one"),
        ({"species": ("zebar",)}, "zebra"),
        ({"species": ("zebra", "Zebra")}, "twice"),
        ({"size": (9000, 9000)}, "4096"),
        ({"prior": str(BUNDLED / "primate")}, "do not fit a zebra"),
        ({"poses": "random"}, "uniform"),
        ({"background_share": 1.5}, "background-share"),
    ],
)
def test_impossible_settings_are_refused(changes, cause):
    with pytest.raises(SpacError, match=cause):
        replace(ZEBRA, **changes).validate()


def test_a_rig_leaves_unlabelled_the_landmarks_that_it_lacks(pool, shared):
    fox = str(shared / "rigs" / "khronos_fox" / "Fox.glb")
    (sample,) = render(pool, 1, replace(ZEBRA, species=(), animals=(fox,), skeleton=SKELETONS["full"]))
    assert sample.keypoints.labelled[0].tolist() == [key in SKELETONS["both"].keys for key in SKELETONS["full"].keys]


@pytest.mark.parametrize("habitat", ["indoors", "canopy"])
def test_a_perched_monkey_is_drawn_in_any_habitat(pool, habitat):
    settings = replace(ZEBRA, species=("capuchin",))
    for sample in render(pool, 3, settings, behaviour="perching", habitat=habitat, occluders=None):
        assert sample.origin["habitat"] == habitat and len(sample.keypoints) == 1
        assert sample.background.std() > 5
