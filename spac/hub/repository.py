"""One repository on the Hub, and a safe way to replace what it holds."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import httpx, validate_repo_id

from spac import __version__
from spac.core.errors import SpacError

log = logging.getLogger(__name__)

Files = Mapping[str, Path | bytes]  # by their path in the repository

MARKER = ".spac"
_IN_A_NEW_REPOSITORY = {".gitattributes", "README.md"}
_FILES_AT_ONCE = 16  # an interrupted push keeps every finished batch


@dataclass(frozen=True)
class Repository:
    """Where an upload will go. `find` makes every check that can come before the slow work."""

    id: str
    kind: str  # "dataset", "model" or "space"
    public: bool  # as asked
    was_private: bool
    files: frozenset[str]

    @classmethod
    def find(cls, repo_id: str, kind: str, *, public: bool, replace: bool) -> "Repository":
        try:
            validate_repo_id(repo_id)
        except HFValidationError as error:
            raise SpacError(
                f"{repo_id!r} is not a Hub id. Write it as owner/name, such as your-name/zebras."
            ) from error
        if not get_token():
            raise SpacError("There is no Hugging Face token. Run `hf auth login`, or set HF_TOKEN to a write token.")
        with _one_line_errors(repo_id):
            api = HfApi()
            repo_id = repo_id if "/" in repo_id else f"{api.whoami()['name']}/{repo_id}"
            try:
                private = api.repo_info(repo_id, repo_type=kind).private
            except RepositoryNotFoundError:
                return cls(repo_id, kind, public, was_private=False, files=frozenset())
            files = frozenset(api.list_repo_files(repo_id, repo_type=kind))
        if private is False and not public:
            raise SpacError(f"{repo_id} is public. Add --public to upload for all to see, or choose another name.")
        if files - _IN_A_NEW_REPOSITORY and MARKER not in files and not replace:
            raise SpacError(f"{repo_id} holds files that SPAC did not upload. Choose another name, or add --replace.")
        return cls(repo_id, kind, public, bool(private), files)

    def upload(self, files: Files, *, owned: tuple[str, ...], **creation: Any) -> str:
        """Upload in one commit, so that readers never see a mixture, and give the repository's address.

        Earlier files that match an `owned` pattern, and are not among `files`, are deleted in the same commit.
        """
        contents = {**files, MARKER: b"SPAC uploads this repository, and replaces its own files each time.\n"}
        stale = [name for name in sorted(self.files - set(contents)) if any(fnmatchcase(name, one) for one in owned)]
        with _one_line_errors(self.id):
            api = HfApi()
            url = api.create_repo(self.id, repo_type=self.kind, private=not self.public, exist_ok=True, **creation)
            additions = [CommitOperationAdd(name, content) for name, content in contents.items()]
            for start in range(0, len(additions), _FILES_AT_ONCE):
                batch = additions[start : start + _FILES_AT_ONCE]
                log.info("Uploading files %d to %d of %d.", start + 1, start + len(batch), len(additions))
                api.preupload_lfs_files(self.id, batch, repo_type=self.kind, free_memory=False)
            changes: list[CommitOperation] = [*additions, *map(CommitOperationDelete, stale)]
            api.create_commit(self.id, changes, repo_type=self.kind, commit_message=f"Upload with SPAC {__version__}")
            if self.public and self.was_private:
                api.update_repo_settings(self.id, repo_type=self.kind, private=False)
        return str(url)

    def request_hardware(self, hardware: Any) -> None:
        with _one_line_errors(self.id):
            HfApi().request_space_hardware(self.id, hardware)


@contextmanager
def _one_line_errors(repo_id: str) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        status = error.response.status_code
        advice = {
            401: "The token is not valid. Run `hf auth login`, or set HF_TOKEN to a write token.",
            403: "Check that the token may write, and that the owner is you or your organisation.",
        }.get(status, "Run the same command again to carry on.")
        said = f": {error.server_message}" if error.server_message else ""
        raise SpacError(f"The Hub answered {status} for {repo_id}{said.rstrip('.')}. {advice}") from error
    except (httpx.HTTPError, ConnectionError, RuntimeError) as error:
        cause = " ".join(str(error.__cause__ or error).split()).rstrip(".")
        raise SpacError(f"The upload to {repo_id} stopped: {cause}. Run the same command again to carry on.") from error
    except ValueError as error:
        raise SpacError(f"The Hub refused {repo_id}: {' '.join(str(error).split())}") from error
