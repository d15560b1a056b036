import pytest

from spac import SpacError
from spac.animals.rigs.mapping import read_mapping
from spac.animals.species import load_species
from spac.formats import read_dataset, read_skeleton
from tests.formats.labelled import coco, mentions, save_json


@pytest.mark.parametrize("step", ["a{n}: &a{n} [{before}]", "a{n}: &a{n} {{<<: [{before}]}}"])
@pytest.mark.parametrize(("read", "key"), [(read_skeleton, "names"), (read_dataset, "kpt_shape")])
def test_aliases_that_multiply_are_refused(tmp_path, read, key, step):
    lines = (step.format(n=n, before=", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12))
    (tmp_path / "data.yaml").write_text("\n".join(["a0: &a0 {x: y}", *lines, f"{key}: *a11"]))
    with pytest.raises(SpacError, match="aliases"):
        read(tmp_path / "data.yaml")


def test_yaml_names_stay_as_written(tmp_path):
    text = "names: [&n no, 010, 1.10, 1:30, 2020-01-01]\nedges: [[*n, 010], [2, 3]]\nsigmas: [.1, 1e-1, 0.1, 0.1, 1]"
    (tmp_path / "s.yaml").write_text(text)
    skeleton = read_skeleton(tmp_path / "s.yaml")
    assert skeleton.names == ("no", "010", "1.10", "1:30", "2020-01-01")
    assert (skeleton.edges, skeleton.sigmas) == (((0, 1), (2, 3)), (0.1, 0.1, 0.1, 0.1, 1))


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 9000, "a = " + "{b = " * 9000, "a" + ".b . 'c'" * 50_000 + " = 1"], ids=len
)
@pytest.mark.parametrize("read", [read_skeleton, load_species, lambda path: read_mapping(path, ())])
def test_deep_toml_is_refused(tmp_path, read, text):
    (tmp_path / "deep.toml").write_text(text)
    with pytest.raises(SpacError, match="too deeply"):
        read(tmp_path / "deep.toml")


def test_an_endless_weight_is_refused(tmp_path):
    (tmp_path / "a.toml").write_text('base = "horse"\ncoats = [{colors = ["#000000"], weight = inf}]')
    with pytest.raises(SpacError, match=r"coats\.0\.weight"):
        load_species(tmp_path / "a.toml")


def test_a_code_page_is_refused_by_name_unless_the_file_is_not_labels(tmp_path):
    (tmp_path / "weather.csv").write_bytes("dzień,łąka\n".encode("cp1250"))
    save_json(tmp_path / "labels.json", coco())
    assert len(read_dataset(tmp_path)) == 1
    (tmp_path / "a.csv").write_bytes("scorer,k,k\nbodyparts,łapa,łapa\ncoords,x,y\na.png,1,2\n".encode("cp1250"))
    with pytest.raises(SpacError, match=r"Line 2 of .*a\.csv.*Windows-1250.*CSV UTF-8"):
        read_dataset(tmp_path / "a.csv")


@pytest.mark.parametrize("sigmas", [[0.1, 0.1], [0.1, 0, 0.1], [0.1, float("nan"), 0.1], [0.1, None, "wide"]])
def test_bad_sigmas_are_not_replaced_in_silence(tmp_path, sigmas):
    content = coco()
    content["categories"][0]["sigmas"] = sigmas
    assert mentions(read_dataset(save_json(tmp_path / "labels.json", content)).notes, "sigmas are not 3 numbers")
