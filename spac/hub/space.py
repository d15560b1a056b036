"""`spac deploy`: publish the app as a Space."""

import shutil
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import spac
from spac.core.errors import SpacError
from spac.core.outputs import require_free
from spac.hub.repository import Repository

HARDWARE = {"cpu": "cpu-basic", "zerogpu": "zero-a10g"}

_PACKAGE = Path(spac.__file__).parent
_CONFIG = "space_config"
_PROJECT_FILES = ("app.py", "requirements.txt", "LICENSE")
_PACKAGE_SUFFIXES = (".py", ".toml", ".json", ".safetensors", ".md", ".css", ".txt", ".jpg")


def deploy(repo_id: str, *, public: bool = False, hardware: str | None = None, replace: bool = False) -> str:
    """Upload this app as a Space, and give its address.

    `hardware` is "cpu" or "zerogpu". Without it a new Space gets the free CPU, and an old one keeps what it has.
    """
    with TemporaryDirectory(prefix="spac-space-") as scratch:
        folder = stage_space(scratch, hardware=hardware)
        repository = Repository.find(repo_id, "space", public=public, replace=replace)
        files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
        url = repository.upload(files, owned=("spac/*",), space_sdk="gradio")
    if hardware:
        repository.request_hardware(HARDWARE[hardware])
    return url


def stage_space(out: str | Path, *, hardware: str | None = None) -> Path:
    """Write the Space's files to a new or empty folder: the package and app.py, with space_config/ at the root."""
    if hardware is not None and hardware not in HARDWARE:
        raise SpacError(f"There is no hardware named {hardware!r}. Choose one of: {', '.join(HARDWARE)}.")
    out, project = Path(out), _project_folder()
    require_free(out)
    shutil.copytree(_PACKAGE, out / "spac", ignore=_left_behind)
    for path in (*(project / name for name in _PROJECT_FILES), *(project / _CONFIG).glob("[!.]*")):
        shutil.copyfile(path, out / path.name)
    if hardware == "zerogpu":
        requirements = out / "requirements.txt"
        requirements.write_bytes(requirements.read_bytes().rstrip() + b"\nspaces\n")
    return out


def _project_folder() -> Path:
    """The checkout, or where an installed wheel keeps the same files."""
    for folder in (_PACKAGE.parent, Path(sysconfig.get_path("data"), "share", "spac")):
        if all((folder / name).exists() for name in (_CONFIG, *_PROJECT_FILES)):
            return folder
    raise SpacError(f"This installation has no {_CONFIG}/ and app.py. Deploy from a clone of the project.")


def _left_behind(folder: str, names: list[str]) -> list[str]:
    """Compiled files hold local paths, and hidden ones may hold secrets."""
    return [
        name
        for name in names
        if name.startswith((".", "__pycache__"))
        or not (name.endswith(_PACKAGE_SUFFIXES) or Path(folder, name).is_dir())
    ]
