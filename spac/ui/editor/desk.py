"""Everything that the editor's page may ask for. Its messages come from anyone, so each is checked here."""

import base64
import ipaddress
import math
import secrets
import threading
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import numpy as np
from pydantic import BaseModel, Field, ValidationError, validate_call

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.images import IMAGE_SUFFIXES, encode_image, read_reduced
from spac.core.skeleton import SKELETONS, Skeleton
from spac.formats.privacy import suffix_of, without_metadata
from spac.inference.detector import whole_frames
from spac.inference.media import MediaFile
from spac.inference.video import VIDEO_SUFFIXES, read_frames, read_video_header
from spac.labelling.background_training import BackgroundTraining
from spac.labelling.edits import Edit, SkeletonEdit
from spac.labelling.guide import guides
from spac.labelling.outcome import outcome_of
from spac.labelling.picker import MOST_COUNT, Picker, default_skeleton
from spac.labelling.project import LABELS_FILE, Json, Project
from spac.labelling.session import Session
from spac.models import CONFIG_FILE, WEIGHTS_FILE, KeypointModel
from spac.ui import limits
from spac.ui.cache import Cache
from spac.ui.models import Models
from spac.ui.uploads import require_small

_checked = validate_call(config={"arbitrary_types_allowed": True})
_THUMBNAIL, _FRAMES_A_VIDEO = 160, 4
_BIRD = Skeleton.from_names(
    (
        "beak", "crown", "left_eye", "right_eye", "nape", "breast", "root_of_tail", "tail_tip",
        "left_wing_bend", "left_wing_tip", "right_wing_bend", "right_wing_tip",
        "left_heel", "left_toes", "right_heel", "right_toes",
    ),
    edges=(
        (0, 1), (1, 2), (1, 3), (1, 4), (4, 5), (4, 6), (6, 7), (4, 8), (8, 9), (4, 10), (10, 11),
        (6, 12), (12, 13), (6, 14), (14, 15),
    ),
)  # fmt: skip


@dataclass(frozen=True)
class OwnProject:
    """What `spac label` opens: the one project outside the cache. Whoever reaches the page may edit it."""

    project: Project
    model: str  # what training starts from: its name on the page,
    init: str  # and its source
    unlabelled: Sequence[str]  # the options with which `spac train` learns from the user's media, if any were given
    picker: Callable[[], Picker]  # of that media
    any_host: bool  # whether the user chose the address to listen on


class _Message(BaseModel):
    action: Literal[
        "state", "edit", "skeleton", "skeletons", "picture", "guides", "upload", "more", "download", "train", "cancel",
        "outcome",
    ]  # fmt: skip
    details: Json = {}
    key: Annotated[str, Field(pattern="^[0-9a-f]{32}$")] | None = None  # a visitor's secret, which names their project


class _Upload(BaseModel):
    path: str


class Desk:
    """Each method `_ACTION` answers one kind of message."""

    def __init__(self, models: Models, cache: Cache, own: OwnProject | None = None) -> None:
        self._models, self._cache, self._own = models, cache, own
        self._worker = ThreadPoolExecutor(1, "editor")
        self._sessions: dict[str | None, Session] = {None: self._open(own.project)} if own else {}
        self._lock = threading.Lock()
        self._training: BackgroundTraining | None = None
        self._trained: Json | None = None

    def close(self) -> None:
        if self._training:
            self._training.cancel()
        for session in list(self._sessions.values()):
            session.close()
        self._worker.shutdown(cancel_futures=True)

    def answer(self, message: Any, host: str) -> Json:
        """The "result"; or a "problem"; or "retry" with its reason, if the same message may work later."""
        try:
            asked = _Message.model_validate(message)
            if self._own and not (self._own.any_host or _is_address(host)):
                raise SpacError("Open this page as 127.0.0.1, or start `spac label` with --host.")
            key, session = self._session(asked.key, create=asked.action == "upload")
            if session is None:
                if asked.action not in ("state", "edit"):
                    raise SpacError("This project has been deleted from the server.")
                return {"result": {"project": None, "terms": self._terms()}}
            return {"result": getattr(self, f"_{asked.action}")(session, **asked.details), "key": key}
        except ValidationError:
            return {"problem": "The page sent something that the server cannot use. Reload it."}
        except SpacError as error:
            return {"problem": self._cache.without_folders(str(error))}
        except OSError as error:
            return {"retry": f"The server cannot write or read its files: {error.strerror}."}

    def _session(self, key: str | None, create: bool) -> tuple[str | None, Session | None]:
        if self._own:
            return None, self._sessions[None]
        with self._lock:
            if not (key and self._folder(key).is_dir()):
                if not create:
                    return None, None
                self._require_room()
                self._folder(key := secrets.token_hex(16)).mkdir()
            session = self._sessions.pop(key, None)
            idle = [other for other, held in self._sessions.items() if not held.activity]
            for other in idle[: -limits.OPEN_PROJECTS]:  # the longest unused, which open again from their files
                del self._sessions[other]
            self._sessions[key] = session or self._open(Project(self._folder(key), default_skeleton(self._model())))
            return key, self._sessions[key]

    def _folder(self, key: str) -> Path:
        return self._cache.root / f"project_{key}"

    def _open(self, project: Project) -> Session:
        return Session(project, self._model, self._worker)

    def _model(self) -> KeypointModel:
        return self._models.keypoint_model(self._models.names[0])

    def _require_room(self) -> None:
        if sum(bool(session.activity) for session in list(self._sessions.values())) >= limits.BUSY_PROJECTS:
            raise SpacError("The server is busy with other people's pictures. Try again in a minute.")

    def _terms(self) -> Json:
        terms = {"suffixes": sorted(IMAGE_SUFFIXES | VIDEO_SUFFIXES), "upload_bytes": limits.UPLOAD_BYTES}
        if self._own:
            return terms | {"folder": self._own.project.folder.resolve().name, "has_media": bool(self._own.unlabelled)}
        return terms | {"pictures": limits.PROJECT_PICTURES, "minutes": limits.CACHE_SECONDS // 60}

    @_checked
    def _state(self, session: Session, picture: int | None = None, version: str | None = None) -> Json:
        state = session.state(picture, version)
        training = self._training and self._training.state()
        problem = self._cache.without_folders(state["problem"])
        return state | {"problem": problem, "terms": self._terms(), "training": training}

    @_checked
    def _edit(self, session: Session, project: str, edit: Json, **view: Any) -> Json:
        if project == session.project.id:  # a page may outlive its server, and meet another project at the address
            session.edit(Edit.model_validate(edit), None if self._own else limits.ANIMALS)
        return self._state(session, **view)

    @_checked
    def _skeleton(self, session: Session, **fields: Any) -> None:
        edit = SkeletonEdit.model_validate(fields)
        if not self._own and len(edit.names) > limits.PROJECT_KEYPOINTS:
            raise SpacError(f"A skeleton may have {limits.PROJECT_KEYPOINTS} keypoints here.")
        session.set_skeleton(edit)

    @_checked
    def _skeletons(self, session: Session) -> Json:
        offered = {name: skeleton for name, skeleton in SKELETONS.items() if name != "both"} | {"bird": _BIRD}
        fields = ("names", "edges", "mirror_order")
        return {name: {field: getattr(skeleton, field) for field in fields} for name, skeleton in offered.items()}

    @_checked
    def _picture(self, session: Session, id: int, small: bool = False) -> str:
        path = session.project.path(session.project.entry(id))
        if not small:
            content = without_metadata(path)[0]
            return _data_url(content, suffix_of(content)[1:].replace("jpg", "jpeg"))
        picture = read_reduced(path, _THUMBNAIL)
        picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
        return _jpeg_url(np.array(picture))

    @_checked
    def _guides(self, session: Session) -> Json:
        found = guides(session.project.skeleton)
        return {side: {"image": _jpeg_url(guide.image), "places": guide.places} for side, guide in found.items()}

    @_checked
    def _upload(self, session: Session, files: Annotated[list[_Upload], Field(min_length=1)]) -> None:
        """Every photo is added, as the user chose it, and a few frames of each video."""
        room = MOST_COUNT if self._own else limits.PROJECT_PICTURES - len(session.project.entries)
        if len(files) > room:
            raise SpacError(f"There is room for {room} more pictures here. `spac label` has no such limit.")
        media = [self._uploaded(file.path) for file in files]
        self._require_room()

        def boxes(images: Sequence[Array]) -> list[Array]:
            pairs = zip(self._models.detector()(images), whole_frames(images), strict=True)
            return [found[: limits.ANIMALS] if len(found) else whole for found, whole in pairs]

        photos, videos = ([file for file in media if file.is_video == kind] for kind in (False, True))
        frames = min(room - len(photos), _FRAMES_A_VIDEO * len(videos))
        session.add_pictures(lambda: [(Picker(photos, boxes), len(photos)), (Picker(videos, boxes), frames)])

    def _uploaded(self, path: str) -> MediaFile:
        file = MediaFile(self._cache.stored(path), Path(path).name)
        if not file.is_video:
            require_small(file.path)
        elif (read_video_header(file.path).frames or math.inf) > limits.PROJECT_VIDEO_FRAMES:
            raise SpacError(f"{file.name} must state a length of at most {limits.PROJECT_VIDEO_FRAMES} frames. Cut it.")
        elif math.prod(next(read_frames(file.path)).shape[:2]) > limits.VIDEO_PIXELS:
            raise SpacError(f"{file.name} is larger than 4K. Scale it down.")
        return file

    @_checked
    def _more(self, session: Session, count: Annotated[int, Field(ge=1, le=MOST_COUNT)]) -> None:
        own = self._require_own()
        session.add_pictures(lambda: [(own.picker(), count)])

    @_checked
    def _download(self, session: Session, what: Literal["project", "quick-model", "model"]) -> str:
        """The path in the cache of a new zip file."""
        project, out = session.project, self._cache.new_folder()
        folder, names = out, [CONFIG_FILE, WEIGHTS_FILE]
        if what == "project":
            with project.lock:
                pictures = [project.path(entry).relative_to(project.folder) for entry in project.entries.values()]
            folder, names = project.folder, [LABELS_FILE, *map(str, pictures)]
        elif what == "quick-model":
            self._require_room()
            session.start("model", "Packing the model", lambda: session.proposer().fitted_model().save(out)).result()
            if not (out / CONFIG_FILE).exists():
                raise SpacError("The model could not be made.")
        elif self._training and self._training.stage == "trained":
            folder = self._training.out
        else:
            raise SpacError("Train a model first.")
        with zipfile.ZipFile(archive := out / f"spac-{what}.zip", "w") as file:
            for name in names:
                file.write(folder / name, Path(archive.stem, name))
        return str(archive)

    @_checked
    def _train(self, session: Session, unlabelled: bool = False) -> None:
        own = self._require_own()
        with session.project.lock:
            if not any(entry.accepted and entry.instances for entry in session.project.entries.values()):
                raise SpacError("Accept a picture first. Proposals are never trained on.")

        def compare(run: Path) -> None:
            self._models.offer(name := f"{run.parents[1].name}/{run.name}", run)
            before, after = map(self._models.keypoint_model, (own.model, name))
            outcome = outcome_of(run, session.project, before, after)
            pictures = [(_jpeg_url(old), _jpeg_url(new), learned) for old, new, learned in outcome.pictures]
            self._trained = outcome.figures | {"name": name, "folder": str(run), "pictures": pictures}
            session.refresh(None)

        def on_trained(run: Path) -> None:
            session.start(f"compare {run.name}", "Comparing the models", lambda: compare(run)).result()

        with self._lock:
            if self._training and self._training.stage == "running":
                raise SpacError("A training run is under way.")
            arguments = [f"--init={own.init}", *(own.unlabelled if unlabelled else ())]
            arguments += [f"--device={self._models.device}"] if self._models.device else []
            self._trained, self._training = None, BackgroundTraining(session.project.folder, arguments, on_trained)

    @_checked
    def _cancel(self, session: Session) -> None:
        if self._training:
            self._training.cancel()

    @_checked
    def _outcome(self, session: Session) -> Json | None:
        return self._trained

    def _require_own(self) -> OwnProject:
        if not self._own:
            raise SpacError("This needs `spac label` on your own machine.")
        return self._own


def _is_address(host: str) -> bool:
    """A web site can point a name of its own at this machine, and so read and change what is served under it."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _jpeg_url(image: Array) -> str:
    return _data_url(encode_image(image), "jpeg")


def _data_url(content: bytes, encoding: str) -> str:
    """Pictures travel inside answers, so no address serves them to anyone else."""
    return f"data:image/{encoding};base64,{base64.b64encode(content).decode()}"
