import numpy as np
import pytest

from spac.animals.individuals import draw_individual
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
        ('base = "dog"\n[[breeds]]\nheight = 90', "breeds.0.height"),
        ('base = "dog"\nbreeds = 3', "breeds"),
        ('base = "unicorn"', "Unknown species"),
        ("height = 1", "base ="),
        ("height = 1,5", "line 1"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(SpacError, match=cause):
        load_species(tmp_path / "mine.toml")


def test_a_breed_changes_only_what_it_names_and_is_not_inherited(tmp_path):
    path = tmp_path / "hound.toml"
    path.write_text('base = "dog"\nheight = 0.4\n\n[[breeds]]\nears = { length = 0.3 }\n')
    hound = load_species(path)
    (breed,) = hound.breeds
    assert (breed.name, breed.height, breed.ears.length, breed.ears.width) == ("hound", 0.4, 0.3, hound.ears.width)
    rng = np.random.default_rng(0)
    assert 25 < sum(draw_individual(hound, rng).ears.length > 0.235 for _ in range(100)) < 75
