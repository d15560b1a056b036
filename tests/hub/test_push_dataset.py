import json
import shlex
from dataclasses import replace

import numpy as np
import pytest

import spac
from spac.cli import main
from spac.core.errors import SpacError
from spac.core.skeleton import OPENMONKEY
from spac.formats import read_dataset, write_dataset
from spac.formats.parquet.dataset import write_parquet
from spac.labelling.edits import Edit, apply_edit
from tests.fake_samples import SECRET, fake_dataset, fake_photos, run_snippet
from tests.hub.stand_in import Repo
from tests.labelling.projects import correction, dot_project

ID = "owner/animals"
KEY = ("dataset", ID)


@pytest.fixture(scope="module")
def renders(tmp_path_factory):
    return fake_dataset(tmp_path_factory.mktemp("renders"), rows=7)


@pytest.fixture
def photos(tmp_path):
    write_parquet(fake_photos(tmp_path), tmp_path / "photos")
    return tmp_path / "photos"


def test_a_pushed_dataset_loads_and_streams_as_its_card_says(hub, renders, capsys):
    assert main(["push", str(renders), "animals"]) == 0
    assert capsys.readouterr().out == f"{hub.url}/datasets/{ID}\n"
    repo = hub.repos[KEY]
    assert repo.private and repo.files["preview.jpg"].startswith(b"\xff\xd8")
    names = run_snippet(repo.files["README.md"].decode())
    assert names["everything"].num_rows == {"train": 28, "validation": 4}
    assert [row["species"][0] for row in names["one_species"]] == ["white rhino"] * 14
    assert names["row"]["image"].size == (48, 32)
    for here, there in zip(read_dataset(renders).records, read_dataset(ID).records, strict=True):
        np.testing.assert_array_equal(here.keypoints.xy, there.keypoints.xy)
        assert here.image.read_bytes() == there.image.read_bytes()


def test_a_smaller_push_leaves_no_stale_shards_and_keeps_other_files(hub, renders, photos):
    spac.push(renders, ID)
    hub.repos[KEY].files["notes.txt"] = b"added on the website"
    spac.push(photos, ID)
    shards = {path.relative_to(photos).as_posix() for path in photos.rglob("*.parquet")}
    assert {name for name in hub.repos[KEY].files if name.startswith("data/")} == shards
    assert "notes.txt" in hub.repos[KEY].files
    assert len(read_dataset(ID)) == 5


def test_an_interrupted_push_changes_nothing_and_carries_on(hub, renders, photos, monkeypatch):
    monkeypatch.setattr("spac.hub.repository._FILES_AT_ONCE", 1)
    spac.push(photos, ID)
    before = dict(hub.repos[KEY].files)
    hub.blob_limit = len(hub.blobs) + 2
    with pytest.raises(SpacError, match="again to carry on"):
        spac.push(renders, ID)
    assert hub.repos[KEY].files == before
    hub.blob_limit = None
    spac.push(renders, ID)
    assert len(hub.stored) == len(set(hub.stored)), "a shard was sent twice"
    assert len(read_dataset(ID)) == 32


def test_no_metadata_path_or_stray_file_leaves_the_machine(hub, tmp_path):
    source = fake_photos(tmp_path)
    images = [{"id": i, "file_name": str(record.image)} for i, record in enumerate(source.records)]
    point = {"category_id": 1, "bbox": [1, 1, 9, 9], "keypoints": [3, 3, 2]}
    labels = {
        "images": images,
        "annotations": [point | {"id": i, "image_id": i} for i in range(len(images))],
        "categories": [{"id": 1, "name": "lion", "keypoints": ["nose"]}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    spac.push(tmp_path / "labels.json", ID, license="cc-by-4.0", credit="<b>Park</b> rangers")
    card = hub.repos[KEY].files["README.md"].decode()
    assert "license: cc-by-4.0" in card and r"Credit: \<b\>Park\</b\> rangers" in card
    write_parquet(source, tmp_path / "hub")
    (tmp_path / "hub/data/sites.parquet").write_bytes(SECRET)
    spac.push(tmp_path / "hub", "owner/other")
    sent = b"".join([*hub.received, *(content for repo in hub.repos.values() for content in repo.files.values())])
    assert SECRET not in sent and tmp_path.name.encode() not in sent and b"Exif" not in sent


def test_a_primate_set_carries_the_challenges_json(hub, tmp_path):
    source = fake_photos(tmp_path)
    records = [replace(r, keypoints=replace(r.keypoints, skeleton=OPENMONKEY), split="train") for r in source.records]
    write_dataset(replace(source, skeleton=OPENMONKEY, records=tuple(records)), "hub", tmp_path / "monkeys")
    spac.push(tmp_path / "monkeys", ID)
    entries = json.loads(hub.repos[KEY].files["openmonkey/train.json"])["data"]
    assert [entry["file"] for entry in entries] == [record.name for record in records for _ in record.species]
    first = records[0].keypoints
    assert entries[0]["visibility"] == (first.visibility[0] == 2).tolist()
    landmarks = np.reshape(entries[0]["landmarks"], (17, 2))
    np.testing.assert_allclose(landmarks[first.labelled[0]], first.xy[first.labelled], atol=1)


def test_a_repository_keeps_its_visibility(hub, photos):
    spac.push(photos, ID)
    with pytest.raises(SpacError, match="every earlier upload"):
        spac.push(photos, ID, public=True)
    assert hub.repos[KEY].private
    spac.push(photos, "owner/open", public=True)
    assert not hub.repos["dataset", "owner/open"].private
    with pytest.raises(SpacError, match="is public"):
        spac.push(photos, "owner/open")


@pytest.mark.parametrize(
    ("title", "files"),
    [
        ("initial commit", {"README.md": b"---\nlicense: mit\n---\n"}),
        ("Upload with SPAC 0.1.0", {"README.md": b"An unstamped card", ".spac": b""}),
    ],
)
@pytest.mark.parametrize("pushed_before_the_edit", [False, True])
def test_only_a_generated_readme_is_replaced(hub, photos, title, files, pushed_before_the_edit):
    repo = hub.repos[KEY] = Repo(private=True)
    repo.commit(title, files)
    if pushed_before_the_edit:
        spac.push(photos, ID)
        repo.history.clear()  # squashed: only the stamp is left to tell
        spac.push(photos, ID, credit="Rangers")
        assert b"Rangers" in repo.files["README.md"]
    repo.commit("Update README.md", {"README.md": repo.files["README.md"] + b"Ask before reuse."})
    with pytest.raises(SpacError, match=r"wrote or edited.*--replace"):
        spac.push(photos, ID)
    assert b"Ask before" in repo.files["README.md"]
    spac.push(photos, ID, replace=True)
    assert b"Ask before" not in repo.files["README.md"]


def test_many_files_go_in_small_commits_and_appear_at_once(hub, renders, photos, monkeypatch):
    monkeypatch.setattr("spac.hub.repository._FILES_IN_A_COMMIT", 3)
    spac.push(photos, ID)
    spac.push(renders, ID)
    spac.push(renders, ID)
    assert max(hub.commit_sizes) == 3 and len(hub.repos[KEY].history) == 3
    assert len(read_dataset(ID)) == 32


def test_a_repository_of_other_files_needs_replace(hub, photos):
    hub.repos[KEY] = Repo(private=True, files={"README.md": b"mine", "counts.csv": b"1"})
    with pytest.raises(SpacError, match="--replace"):
        spac.push(photos, ID)
    assert hub.repos[KEY].files["README.md"] == b"mine"
    with pytest.raises(SpacError, match=r"no spac\.json"):
        read_dataset(ID)
    spac.push(photos, ID, replace=True)
    assert {"counts.csv", "spac.json"} <= set(hub.repos[KEY].files)


@pytest.mark.parametrize(
    ("token", "arguments", "message"),
    [
        ("", [ID], "no Hugging Face token"),
        ("expired", [ID], "token is not valid"),
        (None, ["someone/else"], "may write"),
        (None, [ID, "--license", "made-up"], "known licences"),
        (None, ["a/b/c"], "owner/name"),
        (None, [ID, "--evaluate", "x.json"], "for models"),
    ],
)
def test_mistakes_get_one_line_and_make_no_repository(hub, photos, monkeypatch, capsys, token, arguments, message):
    if token is not None:
        monkeypatch.setenv("HF_TOKEN", token)
    assert main(["push", str(photos), *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not hub.repos


def test_an_unknown_id_is_named(hub):
    with pytest.raises(SpacError, match="owner/absent"):
        read_dataset("owner/absent")


def test_a_project_is_pushed_without_its_proposals(hub, tmp_path, capsys):
    project, truth = dot_project(tmp_path / "project", 3)
    assert main(["push", str(project.folder), "animals"]) == 1
    assert "only proposals" in capsys.readouterr().err
    apply_edit(project, Edit(**correction(truth.records[1], 2)))
    assert main(["push", str(project.folder), "animals"]) == 0
    [record] = read_dataset(ID).records
    np.testing.assert_array_equal(record.keypoints.xy, truth.records[1].keypoints.xy)


def test_an_earlier_release_s_folder_of_backgrounds_is_not_published(hub, tmp_path):
    folder = fake_dataset(tmp_path / "renders", 8)
    saved = json.loads((folder / "spac.json").read_text())
    saved["commands"] = [shlex.join(["spac", "generate", "--backgrounds", "the wolf's den", "--count", "8"])]
    (folder / "spac.json").write_text(json.dumps(saved))
    spac.push(folder, KEY[1])
    files = hub.repos[KEY].files
    assert b"wolf" not in files["spac.json"] + files["README.md"]
    assert b"--backgrounds BACKGROUNDS_DIR --count 8" in files["README.md"]
