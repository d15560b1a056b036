"""One repository on the Hub, and a safe way to replace what it holds."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, RepoCard, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import httpx, validate_repo_id
from huggingface_hub.utils.sha import git_hash

from spac import __version__
from spac.core.errors import SpacError
from spac.core.outputs import is_stamped, stamped
from spac.core.sources import hub_id
from spac.formats.parquet.manifest import CARD

log = logging.getLogger(__name__)

Files = Mapping[str, Path | bytes]  # by their path in the repository

MARKER = ".spac"
_IN_A_NEW_REPOSITORY = {".gitattributes", CARD}
_FILES_AT_ONCE = 16  # an interrupted push keeps every finished batch
_FILES_IN_A_COMMIT = 99  # the Hub advises fewer than 100
_OUR_TITLE, _HUBS_TITLE = "Upload with SPAC", "initial commit"
_CARD_JOB = "hub card"


@dataclass(frozen=True)
class Repository:
    """Where an upload will go. `find` makes every check that can come before the slow work."""

    id: str
    kind: str  # "dataset", "model" or "space"
    public: bool
    exists: bool = False
    files: Mapping[str, RepoFile] = field(default_factory=dict)

    @classmethod
    def find(cls, repo_id: str, kind: str, *, public: bool, replace: bool) -> "Repository":
        repo_id = hub_id(repo_id)
        try:
            validate_repo_id(repo_id)
        except HFValidationError as error:
            raise SpacError(
                f"{repo_id!r} is not a Hub id. Write it as owner/name, such as your-name/zebras."
            ) from error
        if not get_token():
            raise SpacError("There is no Hugging Face token. Run `hf auth login`, or set HF_TOKEN to a write token.")
        with one_line_errors(repo_id):
            api = HfApi()
            repo_id = repo_id if "/" in repo_id else f"{api.whoami()['name']}/{repo_id}"
            try:
                private = api.repo_info(repo_id, repo_type=kind).private
            except RepositoryNotFoundError:
                return cls(repo_id, kind, public)
            if not private and not public:
                raise SpacError(f"{repo_id} is public. Add --public to upload for all to see, or choose another name.")
            if private and public:
                raise SpacError(
                    f"{repo_id} is private, and making it public would show every earlier upload in its history."
                    " Choose a new name for the public one, or make this one public on its Settings page first."
                )
            tree = api.list_repo_tree(repo_id, repo_type=kind, recursive=True)
            found = cls(repo_id, kind, public, True, {one.path: one for one in tree if isinstance(one, RepoFile)})
            if not replace:
                found._require_ours()
        return found

    def _require_ours(self) -> None:
        if self.files.keys() - _IN_A_NEW_REPOSITORY and MARKER not in self.files:
            raise SpacError(f"{self.id} holds files that SPAC did not upload. Choose another name, or add --replace.")
        if CARD in self.files and not self._card_is_generated():
            raise SpacError(
                f"{self.id} has a {CARD} that someone wrote or edited, and the upload would replace it."
                " Keep a copy and add --replace, or choose another name."
            )

    def _card_is_generated(self) -> bool:
        """Whether it bears our stamp. Those of SPAC 0.1.0 and the Hub's stubs have none, so the history tells."""
        api = HfApi()

        def card(revision: str | None) -> bytes | None:
            if not api.file_exists(self.id, CARD, repo_type=self.kind, revision=revision):
                return None
            return Path(api.hf_hub_download(self.id, CARD, repo_type=self.kind, revision=revision)).read_bytes()

        if is_stamped(current := card(None) or b"", _CARD_JOB):
            return True
        commits = api.list_repo_commits(self.id, repo_type=self.kind)
        last = next((one for one in commits if one.title.startswith(_OUR_TITLE) or one.title == _HUBS_TITLE), None)
        return last is not None and card(last.commit_id) == current

    def upload(self, files: Files, *, owned: tuple[str, ...], **creation: Any) -> str:
        """Upload so that readers see the old version or the new one, and give the repository's address.

        Earlier files that match an `owned` pattern, and are not among `files`, are deleted at the same moment.
        """
        card = card.read_bytes() if isinstance(card := files[CARD], Path) else card
        marker = b"SPAC uploads this repository, and replaces its own files each time.\n"
        contents = {**files, CARD: stamped(card, _CARD_JOB), MARKER: marker}
        stale = [name for name in sorted(self.files.keys() - contents) if any(fnmatchcase(name, one) for one in owned)]
        offered = (CommitOperationAdd(name, content) for name, content in contents.items())
        additions = [addition for addition in offered if not self._holds(addition)]
        with one_line_errors(self.id):
            RepoCard(card.decode()).validate(self.kind)
            api = HfApi()
            url = api.create_repo(self.id, repo_type=self.kind, private=not self.public, exist_ok=True, **creation)
            for start in range(0, len(additions), _FILES_AT_ONCE):
                batch = additions[start : start + _FILES_AT_ONCE]
                log.info("Uploading files %d to %d of %d.", start + 1, start + len(batch), len(additions))
                api.preupload_lfs_files(self.id, batch, repo_type=self.kind, free_memory=False)
            self._commit([*additions, *map(CommitOperationDelete, stale)])
        return str(url)

    def _holds(self, addition: CommitOperationAdd) -> bool:
        there = self.files.get(addition.path_in_repo)
        if there is None or there.size != addition.upload_info.size:
            return False
        if there.lfs:
            return there.lfs.sha256 == addition.upload_info.sha256.hex()
        with addition.as_file() as file:
            return there.blob_id == git_hash(file.read())

    def _commit(self, changes: Sequence[CommitOperation]) -> None:
        """Changes that are too many for one commit gather in a pull request, which reaches the main branch at once."""
        api, title = HfApi(), f"{_OUR_TITLE} {__version__}"
        if not changes:
            log.info("%s is up to date.", self.id)
        elif len(changes) <= _FILES_IN_A_COMMIT:
            api.create_commit(self.id, changes, repo_type=self.kind, commit_message=title)
        else:
            draft = api.create_pull_request(self.id, title, repo_type=self.kind)
            for start in range(0, len(changes), _FILES_IN_A_COMMIT):
                part = changes[start : start + _FILES_IN_A_COMMIT]
                api.create_commit(
                    self.id, part, repo_type=self.kind, commit_message=title, revision=draft.git_reference
                )
            api.change_discussion_status(self.id, draft.num, "open", repo_type=self.kind)
            api.merge_pull_request(self.id, draft.num, repo_type=self.kind)


@contextmanager
def one_line_errors(repo_id: str) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        status = error.response.status_code
        advice = {
            401: "The token is not valid. Run `hf auth login`, or set HF_TOKEN to a write token.",
            402: (
                "Its plan does not cover this. A free account can have two ZeroGPU Spaces and no CPU ones, and limited"
                " private storage. For a Space, use --hardware zerogpu or delete an old one."
            ),
            403: "Check that the token may write, and that the owner is you or your organisation.",
        }.get(status, "Run the same command again to carry on.")
        said = f": {error.server_message}" if error.server_message else ""
        raise SpacError(f"The Hub answered {status} for {repo_id}{said.rstrip('.')}. {advice}") from error
    except (httpx.HTTPError, ConnectionError, RuntimeError) as error:
        cause = " ".join(str(error.__cause__ or error).split()).rstrip(".")
        raise SpacError(f"The upload to {repo_id} stopped: {cause}. Run the same command again to carry on.") from error
    except ValueError as error:
        raise SpacError(f"The Hub refused {repo_id}: {' '.join(str(error).split())}") from error
