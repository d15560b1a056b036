import numpy as np
import pytest
import trimesh
from PIL import Image

from spac.animals.gltf.coats import read_coat, texels
from spac.animals.rigs.rig import open_skinned_mesh
from spac.core.errors import SpacError

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl fur\nf 1/1 2/2 3/3 4/4\n"


def colors_of(path):
    model = open_skinned_mesh(path)
    assert model.plain
    coat = read_coat(model)[0]
    return model.samples, texels(coat.texture, model.sampler @ coat.uv) * (model.sampler @ coat.colors)


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".PLY", ".stl"])
def test_vertex_colours_come_through_where_the_format_has_them(tmp_path, suffix):
    box = trimesh.creation.box()
    box.visual.vertex_colors = (200, 120, 60, 255)
    box.export(tmp_path / f"box{suffix}", suffix[1:].lower())
    np.testing.assert_allclose(
        colors_of(tmp_path / f"box{suffix}")[1].mean(axis=0), 255 if suffix == ".stl" else (200, 120, 60), atol=5
    )


def test_an_objs_texture_is_the_right_way_up_and_not_darkened(tmp_path):
    Image.fromarray(np.repeat([[(250, 0, 0)] * 8, [(0, 0, 250)] * 8], 4, axis=0).astype(np.uint8)).save(
        tmp_path / "my fur.png"
    )
    (tmp_path / "a.mtl").write_text("newmtl fur\nKd 0.5 0.5 0.5\nmap_Kd C:\\scans\\my fur.png\n")
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{SQUARE}")
    points, colors = colors_of(tmp_path / "a.obj")
    np.testing.assert_allclose(np.median(colors[points[:, 1] > 0.1], axis=0), (250, 0, 0), atol=2)
    (tmp_path / "a.mtl").write_text("newmtl fur\nKd 0.8 0.4 0.2\n")
    np.testing.assert_allclose(colors_of(tmp_path / "a.obj")[1][0], (204, 102, 51), atol=5)


def test_an_obj_may_have_a_byte_order_mark_and_tabs(tmp_path):
    (tmp_path / "a.obj").write_text(SQUARE.replace(" ", "\t"), encoding="utf-8-sig")
    assert len(open_skinned_mesh(tmp_path / "a.obj").faces) == 2


@pytest.mark.parametrize("name", ["gone.mtl", "../a.mtl"])
def test_materials_that_are_missing_or_outside_the_folder_are_named_and_not_read(tmp_path, caplog, name):
    (tmp_path / "a.mtl").write_text("newmtl fur\nKd 1 0 0\n")
    (tmp_path / "model").mkdir()
    (tmp_path / "model/a.obj").write_text(f"mtllib {name}\n{SQUARE}")
    assert colors_of(tmp_path / "model/a.obj")[1].min() > 254
    assert ".mtl', which is missing" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.obj", "v 0 0 0\nv 1 0 0\n", "has no faces"),
        ("a.stl", "", "has no faces"),
        ("a.ply", "ply\nelement face 2000000\n", "the limit is 1,000,000"),
        ("a.ply", "ply\nformat", "damaged"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3\n", "damaged"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "damaged"),
    ],
)
def test_a_file_with_no_usable_mesh_is_refused(tmp_path, name, content, said):
    (tmp_path / name).write_text(content)
    with pytest.raises(SpacError, match=said):
        open_skinned_mesh(tmp_path / name)
