"""`spac deploy`: publish the app as a Space."""

import logging
import shutil
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi, SpaceHardware

import spac
from spac.core.errors import SpacError
from spac.core.outputs import require_free
from spac.hub.repository import Repository, one_line_errors

log = logging.getLogger(__name__)

HARDWARE = {"cpu": "cpu-basic", "zerogpu": "zero-a10g"}

_PACKAGE = Path(spac.__file__).parent
_CONFIG = "space_config"
_PROJECT_FILES = ("app.py", "requirements.txt", "LICENSE")
_PACKAGE_SUFFIXES = (".py", ".toml", ".json", ".safetensors", ".md", ".css", ".js", ".html", ".txt", ".jpg")


def deploy(repo_id: str, *, public: bool = False, hardware: str | None = None, replace: bool = False) -> str:
    """Upload this app as a Hugging Face Space.

    Args:
        repo_id: "owner/name", or a name alone for your own account.
        public: Let everyone see it. It must agree with an existing Space, whose visibility is never changed.
        hardware: "cpu" or "zerogpu". By default an existing Space keeps what it has, and a new one gets the CPU,
            or ZeroGPU on a free account, which can create no other kind.
        replace: Upload even though the Space holds other files, or a README that someone wrote or edited.

    Returns:
        The Space's address.
    """
    _check_hardware(hardware)
    repository = Repository.find(repo_id, "space", public=public, replace=replace)
    with one_line_errors(repository.id):
        held = HfApi().get_space_runtime(repository.id).requested_hardware if repository.exists else None
        wanted = HARDWARE[hardware] if hardware else held or _first_hardware(repository.id)
        if repository.exists and hardware and wanted != held:
            HfApi().request_space_hardware(repository.id, SpaceHardware(wanted))
    with TemporaryDirectory(prefix="spac-space-") as scratch:
        folder = stage_space(scratch, hardware="zerogpu" if wanted == HARDWARE["zerogpu"] else None)
        files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
        return repository.upload(files, owned=("spac/*",), space_sdk="gradio", space_hardware=wanted)


def _first_hardware(repo_id: str) -> str:
    account = HfApi().whoami()
    if account["name"].lower() == repo_id.partition("/")[0].lower() and not account.get("isPro"):
        log.info("A free account can create only ZeroGPU Spaces, so this will be one.")
        return HARDWARE["zerogpu"]
    return HARDWARE["cpu"]


def _check_hardware(hardware: str | None) -> None:
    if hardware is not None and hardware not in HARDWARE:
        raise SpacError(f"There is no hardware named {hardware!r}. Choose one of: {', '.join(HARDWARE)}.")


def stage_space(out: str | Path, *, hardware: str | None = None) -> Path:
    """Write the files that `deploy` would upload: the package and app.py, with space_config/ at the root.

    Args:
        out: A new or empty folder.
        hardware: "cpu" or "zerogpu". ZeroGPU adds the package `spaces` to the requirements.

    Returns:
        The folder.
    """
    _check_hardware(hardware)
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
