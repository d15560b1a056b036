import shlex
import subprocess
import sys
from collections import Counter

import pytest

import spac
from spac.cli import main
from spac.formats.parquet.dataset import open_folder, read_parquet
from spac.synthesis.generation import parse_size
from tests.formats.labelled import save_photo

COMMAND = "generate --species zebra --species rhino --count 8 --size 96x64 --seed 3"


def test_the_command_on_the_card_makes_the_same_data_without_torch(tmp_path):
    assert main([*COMMAND.split(), "--workers", "2", "--out", str(tmp_path / "first")]) == 0
    records = read_parquet(tmp_path / "first").records
    counts = Counter((record.species[0], record.split) for record in records)
    assert counts == {(kind, split): n for kind in ("zebra", "rhino") for split, n in (("train", 3), ("validation", 1))}
    assert records[0].load().image.shape == (64, 96, 3)
    first = open_folder(tmp_path / "first")
    (command,) = first.manifest.commands
    script = "import sys, spac.cli; sys.exit(spac.cli.main() or 'torch' in sys.modules or 'OpenGL' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", script, *shlex.split(command)[1:], "--workers", "1"], cwd=tmp_path, check=True
    )
    assert open_folder(tmp_path / "DIR").contents == first.contents


def test_the_backgrounds_folder_is_not_named(tmp_path):
    site = save_photo(tmp_path / "rhino-valley/gate-7.jpg").parent
    out = spac.generate("zebra", count=1, size=64, backgrounds=site, workers=1, out=tmp_path / "out")
    published = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert b"--backgrounds" in published and b"rhino-valley" not in published and b"gate-7" not in published


@pytest.mark.parametrize(("size", "sides"), [(512, (512, 512)), ("640x480", (640, 480)), ((64, 96), (64, 96))])
def test_sizes(size, sides):
    assert parse_size(size) == sides


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ("--count 0", "--count"),
        ("--count 99999999999", "--count"),
        ("--seed -1", "seed"),
        ("--size big", "--size"),
        ("--size 512x9", "side"),
        ("--workers 0", "--workers"),
        ("--species unicorn", "unicorn"),
        ("--skeleton absent.json", "absent.json"),
        ("--backgrounds absent", "absent"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(tmp_path, capsys, mistake, named):
    assert main([*COMMAND.split(), *mistake.split(), "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line and not (tmp_path / "out").exists()
