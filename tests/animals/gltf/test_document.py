import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.animals.gltf import coats, document, nodes
from spac.animals.gltf.document import Document
from spac.animals.rigs import load_clips, load_rig, rig_digest
from spac.core.errors import SpacError
from tests.animals.gltf.toys import Toy, horse

HORSE = horse()


@pytest.fixture
def toy():
    return Toy(HORSE)


def test_embedded_external_and_binary_files_read_alike(toy, tmp_path):
    (tmp_path / "données 1.bin").write_bytes(toy.data)
    files = [
        toy.save(tmp_path / "a.glb"),
        toy.save(tmp_path / "b.gltf"),
        toy.save(tmp_path / "c.gltf", "données%201.bin"),
    ]
    files[1].write_bytes(b"\xef\xbb\xbf" + files[1].read_bytes())
    first, *others = (load_rig(file).vertices for file in files)
    for vertices in others:
        np.testing.assert_array_equal(vertices, first)


def test_interleaved_normalised_and_sparse_arrays(toy, tmp_path):
    pairs = toy.add([(0, 65535, 7, 7), (65535, 0, 7, 7)], "<u2")
    toy.json["accessors"][pairs] |= {"type": "VEC2", "normalized": True}
    toy.json["bufferViews"][-1]["byteStride"] = 8
    rows, values = toy.json["accessors"][toy.add([2], "<u4")], toy.json["accessors"][toy.add([5.0])]
    sparse = {"count": 1, "indices": rows, "values": values}
    toy.json["accessors"].append({"componentType": 5126, "type": "SCALAR", "count": 3, "sparse": sparse})
    file = Document(toy.save(tmp_path / "toy.glb"))
    assert file.array(pairs).tolist() == [[0, 1], [1, 0]]
    assert file.array(-1).ravel().tolist() == [0, 0, 5]


@pytest.mark.parametrize(
    "uri",
    [
        "../toy.bin",
        "..%2Ftoy.bin",
        "..\\toy.bin",
        "{}/toy.bin",
        "file://{}/toy.bin",
        "link.bin",
        "http://127.0.0.1:9/toy.bin",
    ],
)
def test_nothing_outside_the_folder_is_opened(toy, tmp_path, uri):
    (tmp_path / "toy.bin").write_bytes(toy.data)
    (tmp_path / "model").mkdir()
    (tmp_path / "model/link.bin").symlink_to(tmp_path / "toy.bin")
    with pytest.raises(SpacError, match="outside its folder"):
        load_rig(toy.save(tmp_path / "model/toy.gltf", uri.format(tmp_path)))


def test_a_missing_buffer_is_named(toy, tmp_path):
    with pytest.raises(SpacError, match=r"'toy\.bin', which is missing"):
        load_rig(toy.save(tmp_path / "toy.gltf", "toy.bin"))


def test_a_plain_mesh_needs_fitting_first_and_gives_no_prior(toy, tmp_path):
    del toy.json["nodes"][-1]["skin"]
    with pytest.raises(SpacError, match="has no rig, and its joints are not known"):
        load_rig(toy.save(tmp_path / "toy.glb"))
    with pytest.raises(SpacError, match="is not rigged"):
        load_clips(tmp_path / "toy.glb")


@pytest.mark.parametrize(
    ("extension", "word"),
    [
        ("KHR_draco_mesh_compression", "Draco"),
        ("EXT_meshopt_compression", "meshopt"),
        ("KHR_texture_basisu", "KTX2"),
        ("ACME_fur", "ACME_fur"),
    ],
)
def test_an_extension_that_we_cannot_read_is_named(toy, tmp_path, extension, word):
    toy.json["extensionsRequired"] = [extension]
    with pytest.raises(SpacError, match=f"{word}.*Export it again"):
        load_rig(toy.save(tmp_path / "toy.glb"))


@pytest.mark.parametrize("content", [b"", b"Kaydara FBX Binary  \0", b"version https://git-lfs.github.com/spec/v1"])
def test_other_kinds_of_file_are_refused(tmp_path, content):
    (tmp_path / "toy.glb").write_bytes(content)
    with pytest.raises(SpacError, match="not a glTF, GLB, OBJ, PLY or STL file"):
        load_rig(tmp_path / "toy.glb")


def test_a_loop_of_nodes_is_damage(toy, tmp_path):
    toy.json["nodes"][-2]["children"] = [0]
    with pytest.raises(SpacError, match=r"damaged.*loop"):
        load_rig(toy.save(tmp_path / "toy.glb"))


@given(st.floats(0.001, 0.999))
def test_a_file_cut_short_is_damaged(tmp_path_factory, share):
    file = Toy(HORSE).save(tmp_path_factory.mktemp("cut") / "toy.glb")
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(SpacError, match="damaged"):
        load_rig(file)


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (document, "MAX_BYTES"),
        (document, "MAX_ELEMENTS"),
        (document, "MAX_NUMBERS_READ"),
        (nodes, "MAX_TRIANGLES"),
        (nodes, "MAX_BONES"),
        (coats, "MAX_TEXTURE_PIXELS"),
    ],
)
def test_files_past_a_limit_are_refused(toy, tmp_path, monkeypatch, module, limit):
    toy.tubes({"head": HORSE["head"]}, {"pbrMetallicRoughness": {"baseColorTexture": toy.texture(np.zeros((4, 4, 3)))}})
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(SpacError, match=r"limit|over 10 pixels"):
        load_rig(toy.save(tmp_path / "toy.glb"))


def test_a_mesh_that_is_shown_endlessly_is_refused_unread(toy, tmp_path, monkeypatch):
    toy.json["meshes"][0]["primitives"] *= 1000
    toy.json["nodes"] += [toy.json["nodes"][-1]] * 15_000
    toy.json.pop("scenes", None)
    monkeypatch.delattr(nodes, "_face_count")
    with pytest.raises(SpacError, match="separate pieces"):
        load_rig(toy.save(tmp_path / "toy.glb"))


def test_the_digest_covers_buffers_and_the_mapping(toy, tmp_path):
    (tmp_path / "toy.bin").write_bytes(toy.data)
    file = toy.save(tmp_path / "toy.gltf", "toy.bin")
    digests = [rig_digest(file), rig_digest(file)]
    (tmp_path / "toy.bin").write_bytes(toy.data + b"\0")
    digests.append(rig_digest(file))
    (tmp_path / "toy.mapping.toml").write_text("height = 1")
    assert len({*digests, rig_digest(file)}) == 3
