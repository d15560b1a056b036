import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spac.animals.building import typical_animal
from spac.animals.places import Placer, with_places
from spac.animals.rigs import load_rig
from spac.animals.species import load_species
from spac.core.errors import SpacError
from spac.core.meshes import MIRROR, distances
from spac.core.places import BODY_SIDES, PARTS, Place
from spac.core.skeleton import Skeleton
from spac.formats import read_skeleton
from spac.formats.readers import read_places
from spac.formats.skeleton_files import skeleton_text
from tests.animals.gltf.toys import Toy, horse

shifts = st.tuples(*[st.floats(-2, 2)] * 3)
places = st.builds(Place, st.sampled_from(PARTS), st.floats(0, 1), st.sampled_from(BODY_SIDES), shift=shifts)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return load_rig(Toy(horse()).save(tmp_path_factory.mktemp("rig") / "toy.glb"))


@pytest.fixture(scope="module", params=["horse", "macaque", "rig"])
def body(request, rig):
    return Placer(rig if request.param == "rig" else typical_animal(load_species(request.param)))


def test_the_words_mean_what_they_say(body):
    def at(*words):
        return body.anchor(Place(*words))[0]

    for part in ("trunk", "neck", "head"):
        assert at(part, 0.6, "top")[1] > at(part, 0.6)[1] > at(part, 0.6, "bottom")[1]
        assert at(part, 0.6, "left")[2] < at(part, 0.6)[2] == 0 < at(part, 0.6, "right")[2]
    assert at("head", 1)[0] > at("neck", 0.5)[0] > at("trunk", 0.2)[0] > at("trunk", 0.9)[0] > at("tail", 0.5)[0]
    assert at("trunk", 0)[0] < at("trunk", 0, "front")[0] < at("head", 0.3)[0]
    for leg in ("left_front_leg", "left_back_leg"):
        assert at(leg, 0.1)[1] > at(leg, 0.5)[1] > 0.1 * body.height > at(leg, 1)[1]
        assert at(leg, 0.5, "front")[0] > at(leg, 0.5, "back")[0]
        assert at(leg, 0.5, "left")[2] < at(leg, 0.5, "right")[2] < 0


@pytest.mark.parametrize("part", PARTS)
def test_sides_lie_on_the_skin_and_mirror(body, part):
    for side in ("left", "front" if part.endswith("leg") else "top"):
        point, weights, _ = body.anchor(place := Place(part, 0.6, side))
        assert distances(body.skin.points, point).min() < 0.03 * body.height
        assert distances(body.anchor(place.mirrored())[0] * MIRROR, point) < 0.03 * body.height
        assert weights.sum() == pytest.approx(1, abs=1e-3)


def test_a_place_moves_only_its_own_anchor(rig):
    moved = with_places(rig, (("nose", Place(keypoint="nose", shift=(0, 0.1, 0))), ("tuft", Place(keypoint="chin"))))
    assert moved.anchors.names == rig.anchors.names  # a rig has no chin
    steps = dict(zip(rig.anchors.names, moved.anchors.points - rig.anchors.points, strict=True))
    np.testing.assert_allclose(steps.pop("nose"), (0, 0.1 * Placer(rig).height, 0), atol=1e-6)
    assert not np.any(list(steps.values()))
    with pytest.raises(SpacError, match="lacks"):
        with_places(rig, (("head", Place(keypoint="chin")),))


@given(places, st.sampled_from(["near", 'a "b" = #c', "épaule\\"]))
def test_a_written_file_reads_back_and_places_the_other_side(tmp_path_factory, place, name):
    skeleton = Skeleton((name, "far", "nose"), ((0, 2),), ((0, 1),), (0.1, 0.2, 0.3))
    file = tmp_path_factory.getbasetemp() / "written.toml"
    file.write_text(skeleton_text(skeleton, {skeleton.keys[0]: place}), "utf-8")
    assert read_skeleton(file) == skeleton
    assert read_places(file, skeleton) == ((skeleton.keys[0], place), ("far", place.mirrored()))


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("tuft: {part: wing}", "unknown part 'wing'"),
        ("tuft: {part: tail, side: up}", "unknown side"),
        ("tuft: {part: tail, along: 50}", "0 to 1"),
        ("tuft: {part: tail, along: .nan}", "0 to 1"),
        ("tuft: {part: tail, shift: [1, 2]}", "3 numbers"),
        ("tuft: {part: tail, keypoint: nose}", "either"),
        ("tuft: {keypoint: nose, along: 1}", "only a shift"),
        ("tuft: {prat: tail}", "table of"),
        ("tuft: beak", "unknown keypoint"),
        ("toft: nose", "toft"),
    ],
)
def test_mistakes_are_named(tmp_path, line, named):
    (file := tmp_path / "s.yaml").write_text(f"names: [tuft]\nplaces:\n  {line}\n")
    with pytest.raises(SpacError, match=named):
        read_places(file, read_skeleton(file))
