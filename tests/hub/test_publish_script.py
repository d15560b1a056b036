import runpy
from pathlib import Path

from spac.animals.species import SPECIES_NAMES
from spac.cli import _parse

script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/publish.py"))


def planned(*arguments):
    """The script's commands, as the real command line reads them."""
    return [_parse(step) for step in script["steps"](script["parse"](["owner", *arguments]))]


def test_every_species_is_built_before_anything_is_pushed():
    steps = planned("--per-species", "8", "--ap10k-test", "zebras.json")
    assert [step.verb for step in steps] == ["generate", "train"] * 2 + ["push"] * 5
    animals, primates = steps[0], steps[2]
    assert sorted(animals.species + primates.species) == sorted(SPECIES_NAMES)
    assert "zebra" in animals.species and primates.skeleton == "openmonkey"
    assert primates.count == 8 * len(primates.species) > 0
    assert steps[5].evaluate == [animals.out, "zebras.json"]


def test_uploads_are_private_unless_asked_and_can_be_left_out():
    assert not any("public" in step for step in planned())
    assert all(step.public for step in planned("--public")[4:])
    assert "push" not in {step.verb for step in planned("--build-only")}
