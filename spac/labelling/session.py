"""A project that is open in the editor. Edits are saved at once, and all that needs a network runs behind them."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from itertools import accumulate
from itertools import count as count_from

from spac.core.errors import SpacError
from spac.labelling.edits import Edit, SkeletonEdit, apply_edit, apply_skeleton
from spac.labelling.picker import Picker
from spac.labelling.project import Entry, Json, Project
from spac.labelling.proposals import MOST_PROPOSED, Proposer, proposer_for, update_proposals
from spac.models import KeypointModel

log = logging.getLogger(__name__)


class Session:
    """`worker` must run one job at a time. Several sessions may share it."""

    def __init__(self, project: Project, model: Callable[[], KeypointModel], worker: Executor) -> None:
        self.project, self.model, self._worker = project, model, worker
        self._problem = ""  # why the last job failed, until a page has been told
        self._proposer: Proposer | None = None
        self._focus: int | None = None
        self._closed = False
        self._jobs: dict[str, str] = {}  # those that run or wait, by name, with what to tell the user
        self._fresh: list[int] = []  # pictures whose proposals are up to date, or soon will be
        self._refresh_waits, self._numbers = threading.Lock(), count_from()

    @property
    def activity(self) -> str:
        """What is being done in the background, if anything."""
        return next(iter(self._jobs.copy().values()), "")

    def state(self, picture: int | None, version: str | None) -> Json:
        """What a page shows: one picture, and the lists unless they are still those of `version`."""
        project = self.project
        with project.lock:
            waiting = [id for id, entry in project.entries.items() if entry.waits]
            if picture not in project.entries:
                picture = next(iter(waiting or project.entries), None)
            state: Json = {
                "project": project.id,
                "version": project.version,
                "learned": len(self._proposer.examples) if self._proposer else 0,
                "picture": picture and {"id": picture, **_shown(project, project.entry(picture))},
            }
            if version is None or version != project.version:
                skeleton = project.skeleton
                state["skeleton"] = {
                    name: getattr(skeleton, name) for name in ("names", "keys", "edges", "mirror_order")
                }
                state["pictures"] = [{"id": id, "name": e.name, "waits": e.waits} for id, e in project.entries.items()]
            if picture in waiting and picture not in self._fresh:
                self.refresh(picture)
            state["activity"] = self.activity
            state["problem"], self._problem = self._problem, ""
        return state

    def edit(self, edit: Edit, most_animals: int | None = None) -> None:
        apply_edit(self.project, edit, most_animals)
        self.refresh(edit.picture)

    def set_skeleton(self, edit: SkeletonEdit) -> None:
        apply_skeleton(self.project, edit)
        self.refresh(self._focus)

    def add_pictures(self, orders: Callable[[], list[tuple[Picker, int]]]) -> None:
        """Pick more in the background. `orders` gives pickers with their counts, and may take time to load them."""

        def show(share: float) -> None:
            if self._closed:
                raise SpacError("The editor is closing.")
            self._jobs["pick"] = f"Choosing pictures, {share:.0%}"

        def pick() -> None:
            asked = [(picker, count) for picker, count in orders() if count]
            added = sum(len(picker.add_to(self.project, self.proposer(), count, show)) for picker, count in asked)
            if added < (wanted := sum(count for _, count in asked)):
                raise SpacError(f"Added {added} of {wanted}. The rest are near-copies, unreadable, or show no animal.")

        self.start("pick", "Choosing pictures", pick)

    def proposer(self) -> Proposer:
        """One that has learned from all that is accepted. Only the worker may ask for it."""
        self._proposer = proposer_for(self.project, self.model(), self._proposer)
        return self._proposer

    def refresh(self, focus: int | None) -> None:
        """Bring the proposals up to date, from the picture `focus` onward."""
        self._focus = focus
        self._fresh = self._upcoming()
        if self._fresh and self._refresh_waits.acquire(blocking=False):
            self.start(f"refresh {next(self._numbers)}", "Improving the proposals", self._refresh)

    def start(self, name: str, activity: str, job: Callable[[], None]) -> Future[None]:
        """Give the worker a job, unless one of this name is still under way."""

        def run() -> None:
            problem = ""
            try:
                job()
            except (SpacError, OSError) as error:
                problem = str(error)
            except Exception:
                log.exception("%s failed.", activity)
                problem = f"{activity} failed. The server's log says why."
            with self.project.lock:
                self._problem = problem or self._problem
                del self._jobs[name]

        with self.project.lock:
            if name in self._jobs:
                raise SpacError(f"{activity} is still under way.")
            self._jobs[name] = activity
        return self._worker.submit(run)

    def close(self) -> None:
        """Make a long job stop soon."""
        self._closed = True

    def _refresh(self) -> None:
        self._refresh_waits.release()
        if upcoming := self._upcoming():
            proposer = self.proposer()
            update_proposals(self.project, proposer, upcoming[:1])  # the one on the screen does not wait for the rest
            update_proposals(self.project, proposer, upcoming[1:])

    def _upcoming(self) -> list[int]:
        """The pictures with proposals that the user will come to next: as many as have room in memory."""
        with self.project.lock:
            waiting = {id: len(entry.instances) for id, entry in self.project.entries.items() if entry.waits}
        ids = sorted(waiting, key=lambda id: id < (self._focus or 0))
        totals = accumulate(waiting[id] for id in ids)
        return [id for id, total in zip(ids, totals, strict=True) if total <= MOST_PROPOSED] or ids[:1]


def _shown(project: Project, entry: Entry) -> Json:
    instances = {
        str(id): {"box": instance.box, "points": {key: entry.point(instance, key) for key in project.skeleton.keys}}
        for id, instance in entry.instances.items()
    }
    return {"name": entry.name, "size": entry.size, "accepted": entry.accepted, "instances": instances}
