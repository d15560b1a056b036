"""What `predict` has done for one output, kept in a hidden SQLite file beside it.

It holds each finished picture, so that a rerun does only what is left, and the digest of each file that was written,
so that nothing else is ever replaced. Its lock keeps a second run out. The ranks of one run take turns with it.
"""

import hashlib
import json
import os
import sqlite3
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from spac import __version__
from spac.core.errors import SpacError
from spac.core.outputs import file_digest, remove_partials_of, replacing
from spac.core.processes import Rank
from spac.formats.text_files import json_value
from spac.inference.media import Input
from spac.inference.sightings import Scene

_VERSION = 3  # raise it when the same model and settings give other answers, or these are stored in another way
_TURN_SECONDS = 7 * 86_400  # for which a rank waits: the first to come reads every input through
_TABLES = """
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS digests (place BLOB PRIMARY KEY, stat, digest);
    CREATE TABLE IF NOT EXISTS inputs (key PRIMARY KEY, place, digest, state, finished, note);
    CREATE INDEX IF NOT EXISTS by_digest ON inputs (digest);
    CREATE TABLE IF NOT EXISTS scenes (key, frame, scene, PRIMARY KEY (key, frame));
    CREATE TABLE IF NOT EXISTS files (digest, made_from, PRIMARY KEY (digest, made_from));
    CREATE TABLE IF NOT EXISTS ranks (number PRIMARY KEY);
    COMMIT;
"""


class Progress(NamedTuple):
    """How far the work on one input has come."""

    state: Any  # JSON values from which to go on, or None
    finished: bool
    note: str


@contextmanager
def open_journal(out: Path, overwrite: bool, rank: Rank) -> Iterator["Journal"]:
    """The journal of the output `out`, for this run alone. One that holds nothing is not left behind."""
    path, is_empty = out.with_name(f".{out.name}.journal"), False
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=_TURN_SECONDS if rank.of > 1 else 0)) as database:
            database.executescript(f"PRAGMA locking_mode = {'NORMAL' if rank.of > 1 else 'EXCLUSIVE'}; {_TABLES}")
            with database:
                database.execute("DELETE FROM ranks WHERE number = ? OR number >= ?", rank)
            remove_partials_of(out)
            try:
                yield Journal(database, out, overwrite)
            finally:
                database.rollback()
                kept = database.execute("SELECT 1 FROM inputs UNION ALL SELECT 1 FROM files").fetchone()
                is_empty = rank.of == 1 and not kept
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise SpacError(f"Another run is writing {out}. Wait for it, or choose another --out.") from error
        damaged = not isinstance(error, sqlite3.OperationalError)
        remedy = "Delete it, and add --overwrite." if damaged else "Once that is mended, the same command resumes."
        raise SpacError(f"Cannot keep the progress in {path}: {error}. {remedy}") from error
    finally:
        if is_empty:
            path.unlink()


class Journal:
    """Inputs are known by their content, so it still holds after they or it have been copied or renamed."""

    def __init__(self, database: sqlite3.Connection, out: Path, overwrite: bool) -> None:
        self._database, self._out, self._overwrite = database, out, overwrite
        self._digests: dict[Input, str] = {}
        self._settings = ""
        self.status_file = out.with_name(f"{out.name}.status.csv")

    def claim(self, inputs: Sequence[Input], outputs: Sequence[Path]) -> None:
        """Refuse to replace `outputs` unless they are as we left them, and each input that they hold is here again."""
        for path in (*outputs, self.status_file):
            self.require_replaceable(path)
        reading = tqdm(inputs, desc="Reading", unit="file", leave=False, disable=None, delay=1)
        self._digests = {one: digest for one in reading if (digest := self._digest(one))}
        self._database.commit()
        earlier = self._database.execute("SELECT key, place, digest FROM inputs").fetchall()
        places, digests = set(map(self._place, self._digests)), set(self._digests.values())
        changed = {key: place for key, place, digest in earlier if digest not in digests}
        # Where several files have all changed, another camera's card stands in the same place.
        swapped = len(changed) == len(earlier) and len(set(changed.values())) > 1
        if lost := {key: place for key, place in changed.items() if swapped or place not in places}:
            if not self._overwrite and any(path.exists() for path in outputs):
                raise SpacError(
                    f"{self._out} holds the keypoints of other inputs, such as {os.fsdecode(min(lost.values()))}. "
                    "Give those as well, choose another --out, or add --overwrite."
                )
            self._forget(list(lost))
            self._database.execute("DELETE FROM files WHERE made_from != ''")  # that job's overlays and reports

    def begin(self, networks: Iterable[object], settings: object) -> None:
        """From here on, only work that was done with these networks and settings counts.

        A network is known by its `fingerprint`. Work done with one that has none never counts again.
        """
        prints = [getattr(network, "fingerprint", None) or uuid.uuid4().hex for network in networks]
        self._settings = repr([__version__, _VERSION, prints, settings])
        moved = ((self._place(one), digest) for one, digest in self._digests.items())
        self._database.executemany("UPDATE inputs SET place = ? WHERE digest = ?", moved)
        self._database.commit()

    def key(self, one: Input) -> str:
        """A name for the work on one input, which changes with its content, its boxes, the networks or the settings."""
        given = one.record.keypoints.boxes.tolist() if one.keeps_boxes else None
        work = [self._digests.get(one) or one.place, given, one.record.size, self._settings]
        return hashlib.sha256(ascii(work).encode()).hexdigest()

    def progress(self, one: Input) -> Progress:
        row = self._database.execute("SELECT state, finished, note FROM inputs WHERE key = ?", [self.key(one)])
        state, finished, note = row.fetchone() or (_packed(None), False, _packed(""))
        return Progress(_unpacked(state), bool(finished), _unpacked(note))

    def add(self, one: Input, scenes: Iterable[Scene], state: Any = None, note: str = "") -> None:
        """Keep some of an input's scenes, with the `state` from which to go on. With no state, it is finished."""
        key, digest = self.key(one), self._digests.get(one)
        rows = [(key, scene.frame, _packed(scene.to_json())) for scene in scenes]
        with self._database:  # all or nothing
            self._database.executemany("INSERT OR REPLACE INTO scenes VALUES (?, ?, ?)", rows)
            self._database.execute(
                "INSERT OR REPLACE INTO inputs VALUES (?, ?, ?, ?, ?, ?)",
                [key, self._place(one), digest, _packed(state), state is None, _packed(note)],
            )

    def is_last(self, rank: Rank) -> bool:
        """Note that a rank has done its share, and tell whether all the others had."""
        with self._database:
            self._database.execute("INSERT OR IGNORE INTO ranks VALUES (?)", [rank.number])
            [(done,)] = self._database.execute("SELECT count(*) FROM ranks")
            if done == rank.of:
                self._database.execute("DELETE FROM ranks")
        return bool(done == rank.of)

    def holds(self, one: Input) -> int:
        """How many of an input's scenes are kept."""
        return int(self._database.execute("SELECT count(*) FROM scenes WHERE key = ?", [self.key(one)]).fetchone()[0])

    def scenes(self, one: Input) -> Iterator[Scene]:
        """What is kept of an input, in order."""
        rows = self._database.execute("SELECT scene FROM scenes WHERE key = ? ORDER BY frame", [self.key(one)])
        return (Scene.from_json(_unpacked(scene)) for (scene,) in rows)

    def superseded(self) -> list[str]:
        """The keys of earlier work that this run has no use for."""
        current = set(map(self.key, self._digests))
        return [key for (key,) in self._database.execute("SELECT key FROM inputs") if key not in current]

    def tidy(self) -> None:
        """Forget the superseded work."""
        self._forget(self.superseded())
        self._database.commit()

    def sources_of(self, path: Path) -> set[str]:
        """What this job made a file with just this content from. It is empty for any file that it did not write."""
        if not path.is_file():
            return set()
        rows = self._database.execute("SELECT made_from FROM files WHERE digest = ?", [file_digest(path)])
        return {made_from for (made_from,) in rows}

    def require_replaceable(self, path: Path) -> None:
        if path.is_dir():
            raise SpacError(f"{path} is a folder, where a file is to be written. Choose another name.")
        if not self._overwrite and path.exists() and path.stat().st_size and not self.sources_of(path):
            raise SpacError(f"{path} already holds something else. Choose another name, or add --overwrite.")

    @contextmanager
    def writing(self, path: Path, made_from: str = "") -> Iterator[Path]:
        """A scratch file that takes the place of `path`, and is known from then on as this job's."""
        with replacing(path) as partial:
            yield partial
            self.require_replaceable(path)  # someone may have edited it during a long run
            self._database.execute("INSERT OR IGNORE INTO files VALUES (?, ?)", [file_digest(partial), made_from])
            self._database.commit()

    def _forget(self, keys: Sequence[str]) -> None:
        for table in ("inputs", "scenes"):
            self._database.executemany(f"DELETE FROM {table} WHERE key = ?", zip(keys))

    def _place(self, one: Input) -> bytes:
        """Counted from the output, so that the two can move together."""
        with suppress(ValueError):  # on another drive
            return os.fsencode(os.path.relpath(one.place, self._out.parent))
        return os.fsencode(one.place)

    def _digest(self, one: Input) -> str | None:
        """None for an input that cannot be read. A file is read again only if its size or dates have changed."""
        source, place = one.record.image, self._place(one)
        try:
            if not isinstance(source, Path):
                return hashlib.sha256(source.read_bytes()).hexdigest()
            found = source.stat()
            stat = f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino}"
            known = self._database.execute("SELECT digest FROM digests WHERE place = ? AND stat = ?", [place, stat])
            [digest] = known.fetchone() or [file_digest(source).hex()]
        except (OSError, SpacError):
            return None
        self._database.execute("INSERT OR REPLACE INTO digests VALUES (?, ?, ?)", [place, stat, digest])
        return digest


def _packed(value: Any) -> bytes:
    return zlib.compress(json.dumps(value, default=json_value).encode(), 1)


def _unpacked(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))
