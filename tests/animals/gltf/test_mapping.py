from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.animals.rigs import load_rig
from spac.animals.rigs.bones import LIMBS
from spac.animals.rigs.mapping import Mapping, mapping_text, read_mapping
from spac.core.errors import SpacError
from spac.core.pose import JOINT_INDEX
from tests.animals.gltf.toys import Toy, horse


@pytest.fixture
def corrected(tmp_path):
    file = Toy(horse()).save(tmp_path / "toy.glb")

    def load(text):
        (tmp_path / "toy.mapping.toml").write_bytes(text.encode())
        return load_rig(file)

    return load


def test_settings_override_what_is_found(corrected):
    plain = corrected("height = 1")
    animal = corrected('\ufeffspecies = "okapi"\r\nheight = 2\r\n[nudges]\r\nnose = [10, -5, 0]')
    assert (animal.species, corrected('plan = "pawed"').plan) == ("okapi", "pawed")
    moved = animal.anchors.points - 2 * plain.anchors.points
    np.testing.assert_allclose(moved, np.outer(np.equal(animal.anchors.names, "nose"), (0.1, -0.05, 0)), atol=1e-6)


def test_a_bone_can_be_moved_to_another_joint(corrected):
    plain, animal = corrected(""), corrected('[bones]\nhead = "upper_neck"\nupper_neck = ""')
    np.testing.assert_allclose(animal.joints[JOINT_INDEX["head"]], plain.joints[JOINT_INDEX["upper_neck"]], atol=0.01)


EXCHANGED = "[bones]\n" + "".join(
    f'{joint} = "{bone}"\n' for limb in range(4) for joint, bone in zip(LIMBS[limb], LIMBS[limb ^ 1], strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plan = hoofed", "Cannot read"),
        ("format_version = 2", "Upgrade"),
        ('plan = "bird"', "plan must be one of"),
        ("height = 150", "metres"),
        ("hieght = 1", "Did you mean 'height'"),
        ('[bones]\nhead = "haed"', "Did you mean 'head'"),
        ('[bones]\nhead = "neck"\nneck = "neck"', "two joints"),
        ('[bones]\nhead = "left_hock"', "part of a leg"),
        ('[bones]\nleft_hock = "tail_end"', "not below"),
        ("[nudges]\nnose = [1, 2]", "three numbers"),
        (EXCHANGED, "left and right are exchanged"),
    ],
)
def test_mistakes_are_named(corrected, text, message):
    with pytest.raises(SpacError, match=message):
        corrected(text)


@given(st.text(min_size=1).map(lambda name: normalize("NFC", name)))
def test_any_bone_name_survives_the_file(tmp_path_factory, name):
    file = tmp_path_factory.mktemp("mapping") / "toy.mapping.toml"
    file.write_bytes(mapping_text(Mapping("zebra", "hoofed", 1.3, {"head": name}), name, [name]).encode())
    assert read_mapping(file, [name]).bones == {"head": name}
