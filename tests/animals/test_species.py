import pytest

from spac.animals.species import SPECIES_NAMES, load_species
from spac.core.animal import BODY_PLANS
from spac.core.errors import SpacError


def test_the_built_in_species_cover_every_plan():
    assert {load_species(name).plan for name in SPECIES_NAMES} == set(BODY_PLANS)
    assert load_species("Big Cat") == load_species("big-cat")


def test_a_file_changes_only_what_it_names(tmp_path):
    path = tmp_path / "okapi.toml"
    path.write_bytes(b'\xef\xbb\xbfbase = "giraffe"\r\n\r\n[neck]\r\nlength = 0.4\r\n')
    okapi, giraffe = load_species(path), load_species("giraffe")
    assert (okapi.name, okapi.neck.length) == ("okapi", 0.4)
    assert (okapi.neck.angle, okapi.legs) == (giraffe.neck.angle, giraffe.legs)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('base = "horse"\n[neck]\nlenght = 1', "neck.lenght"),
        ('base = "horse"\n[trunk]\nlength = 900', "trunk.length"),
        ('base = "horse"\nheight = nan', "height"),
        ('base = "horse"\nnever = ["flying"]', "flying"),
        ('base = "unicorn"', "Unknown species"),
        ("height = 1", "base ="),
        ("height = 1,5", "line 1"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(SpacError, match=cause):
        load_species(tmp_path / "mine.toml")
