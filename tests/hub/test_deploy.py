import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import RepoCard
from packaging.requirements import Requirement

import spac
from spac.core.errors import SpacError
from spac.hub import stage_space

PROJECT = Path(__file__).parents[2]
KEY = ("space", "owner/spac")


def test_the_staged_space_stands_alone(tmp_path):
    folder = stage_space(tmp_path)
    assert {path.name for path in folder.iterdir()} == {
        "LICENSE",
        "README.md",
        "app.py",
        "packages.txt",
        "requirements.txt",
        "spac",
    }
    wanted = {path.relative_to(PROJECT) for path in (PROJECT / "spac").rglob("[!.]*.*") if path.suffix != ".pyc"}
    assert {path.relative_to(folder) for path in (folder / "spac").rglob("*.*")} == wanted
    lines = (folder / "requirements.txt").read_text().splitlines()
    needs = {need.name: need.specifier for need in (Requirement(line) for line in lines if line and line[0] != "#")}
    card = RepoCard.load(folder / "README.md").data
    assert card["sdk_version"] in needs["gradio"] and (folder / card["app_file"]).is_file()
    assert len(card["short_description"]) <= 60
    # -S leaves out site-packages, and with it any installed SPAC.
    assert subprocess.run([sys.executable, "-S", "-m", "spac", "--version"], cwd=folder).returncode == 0
    with pytest.raises(SpacError, match="already holds"):
        stage_space(tmp_path)


def test_deploying_again_removes_old_modules_and_can_change_hardware(hub):
    assert spac.deploy("owner/spac") == f"{hub.url}/spaces/owner/spac"
    space = hub.repos[KEY]
    assert space.private and space.hardware == "cpu-basic" and b"sdk: gradio" in space.files["README.md"]
    assert len(space.files) > 100 > max(hub.commit_sizes) and len(space.history) == 2
    space.files["spac/removed.py"] = b"pass"
    spac.deploy("owner/spac", hardware="zerogpu")
    assert "spac/removed.py" not in space.files and hub.commit_sizes[-1] == 2
    spac.deploy("owner/spac")
    assert space.hardware == "zero-a10g" and b"spaces" in space.files["requirements.txt"].splitlines()


def test_a_free_account_gets_zerogpu_and_is_told_why_not_a_cpu(hub):
    hub.paid = False
    with pytest.raises(SpacError, match=r"402.*--hardware zerogpu"):
        spac.deploy("owner/spac", hardware="cpu")
    assert not hub.repos
    spac.deploy("owner/spac")
    assert hub.repos[KEY].hardware == "zero-a10g" and b"spaces" in hub.repos[KEY].files["requirements.txt"]
