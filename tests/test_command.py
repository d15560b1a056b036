import subprocess
import sys

import pytest

import spac
from spac.cli import VERBS, main


def test_help_loads_nothing_heavy():
    script = f"""
import contextlib, sys
from spac.cli import main
for verb in {list(VERBS)}:
    with contextlib.suppress(SystemExit):
        main([verb, "--help"])
sys.exit(" ".join(sorted({{"torch", "OpenGL", "gradio", "scipy", "cv2"}} & set(sys.modules))) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("usage: spac") == len(VERBS)


def test_every_verb_is_a_function():
    assert set(VERBS) == {name for name in spac.__all__ if name.isalpha() and name.islower()}


def test_a_mistake_is_one_line(tmp_path, capsys):
    assert main(["generate", "--species", "zebar", "--count", "1", "--out", str(tmp_path / "a")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "zebar" in line and "zebra" in line
    assert not (tmp_path / "a").exists()
    with pytest.raises(SystemExit, match="2"):
        main(["generate", "--count", "many"])
    assert len(capsys.readouterr().err.splitlines()) == 1
