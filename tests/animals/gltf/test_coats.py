import numpy as np
import pytest

from spac.animals.gltf.coats import texels
from spac.animals.rigs import load_rig
from spac.core.errors import SpacError
from spac.core.pose import JOINT_INDEX
from tests.animals.gltf.toys import Toy, data_uri, horse

HORSE = horse()
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
QUARTERS = np.array([[RED, GREEN], [BLUE, WHITE]]).repeat(8, axis=0).repeat(8, axis=1)


def textured(toy, pixels, **reference):
    return {"pbrMetallicRoughness": {"baseColorTexture": toy.texture(pixels) | reference}}


def test_textures_and_material_colours_share_one_coat(tmp_path):
    toy = Toy(HORSE)
    shifted = {"extensions": {"KHR_texture_transform": {"offset": [0, 0.5]}}}
    paints = {
        "left_carpus": (textured(toy, QUARTERS), (0.75, 0.25), GREEN),
        "right_carpus": (textured(toy, QUARTERS), (3.25, -0.75), RED),
        "left_hock": (textured(toy, QUARTERS, **shifted), (0.25, 0.25), BLUE),
        "right_hock": ({"pbrMetallicRoughness": {"baseColorFactor": [0.2, 0.2, 1, 1]}}, (0, 0), (124, 124, 255)),
        "head": (
            {"extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [1, 1, 0, 1]}}},
            (0, 0),
            (255, 255, 0),
        ),
    }
    for bone, (material, uv, _) in paints.items():
        toy.tubes({bone: HORSE[bone]}, material, uv)
    animal = load_rig(toy.save(tmp_path / "toy.glb"))
    seen = texels(animal.coat.texture, animal.coat.uv) * animal.coat.colors
    assert animal.coat.texture.shape[1] % 4 == 0
    for bone, (_, _, color) in paints.items():
        colors = {tuple(row) for row in seen[animal.weights[:, JOINT_INDEX[bone]] == 1].round()}
        assert colors == {WHITE, color}


def test_clear_faces_are_dropped(tmp_path):
    toy = Toy(HORSE)
    plain = load_rig(toy.save(tmp_path / "plain.glb"))
    toy.tubes({"neck": HORSE["neck"]}, textured(toy, np.zeros((4, 4, 4))) | {"alphaMode": "MASK"})
    assert len(load_rig(toy.save(tmp_path / "toy.glb")).faces) == len(plain.faces)


def test_a_damaged_texture_is_reported(tmp_path):
    toy = Toy(HORSE)
    toy.tubes({"neck": HORSE["neck"]}, textured(toy, QUARTERS))
    toy.json["images"][0]["uri"] = data_uri(b"no picture")
    with pytest.raises(SpacError, match=r"Texture 0 of toy\.glb is damaged"):
        load_rig(toy.save(tmp_path / "toy.glb"))
