"""`predict --report`: for each track of each video, a page of charts and the same numbers as CSV."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.outputs import stamped
from spac.formats.tables import TableWriter, number_cells, text_cell
from spac.inference.gait import Angle, Motion, Stride
from spac.inference.journal import Journal
from spac.inference.media import OVERLAY, Input, free_names
from spac.inference.results import Results

log = logging.getLogger(__name__)

Row = Sequence[object]

_REPORT = "report"  # what the journal notes that these files were made from
_GAIT, _STRIDES = "gait.csv", "strides.csv"


def place_reports(inputs: Sequence[Input], folder: Path, journal: Journal) -> dict[Input, Path]:
    """Each video's own folder. A report that was edited, or that another job wrote, is not replaced."""
    videos = [one for one in inputs if one.is_video]
    if not videos:
        raise SpacError("--report describes videos, and no input is one.")
    places = dict(zip(videos, map(folder.joinpath, free_names((one.record.name, "") for one in videos)), strict=True))
    for path in (folder / _GAIT, folder / _STRIDES, *(file for place in places.values() for file in _pages(place))):
        journal.require_replaceable(path)
    return places


def write_reports(places: dict[Input, Path], folder: Path, results: Results, angles: Sequence[Angle]) -> None:
    """Each track's own files, and two tables of all tracks' strides. One video's keypoints are in memory at a time."""
    from spac.inference.charts import draw_charts  # matplotlib is slow to import

    journal, names = results.journal, results.skeleton.names
    gait: list[Row] = [("video", "track_id", "foot", "strides", "stride_frequency", "duty_factor")]
    strides: list[Row] = [
        ("video", "track_id", "foot", "touchdown", "liftoff", "end", "stride_frequency", "duty_factor")
    ]
    for one, place in places.items():
        for earlier in _pages(place):  # there may be fewer tracks now
            journal.require_replaceable(earlier)
            earlier.unlink()
        for track, motion, size in _motions(one, results):
            joints = angles or motion.limb_angles
            with journal.writing(place / f"track-{track}.png", _REPORT) as partial:
                charts = draw_charts(motion, joints, size, f"{one.record.name}, track {track}")
                partial.write_bytes(stamped(charts, OVERLAY))  # so that it is never taken for a photo
            _write_table(_series(motion, joints), place / f"track-{track}.csv", journal)
            about = (text_cell(one.record.name), track)
            for foot in motion.feet:
                own = [stride for stride in motion.strides if stride.foot == foot]
                gait.append((*about, text_cell(names[foot]), *_medians(own)))
                for stride in own:
                    strides.append((*about, text_cell(names[foot]), *_cells([*stride[1:], *_measures(stride)])))
            gait.append((*about, "all", *_medians(motion.strides)))
    _write_table(gait, folder / _GAIT, journal)
    _write_table(strides, folder / _STRIDES, journal)


def _pages(place: Path) -> list[Path]:
    return [path for path in place.glob("track-*") if path.suffix in (".png", ".csv") and path.stem[6:].isdecimal()]


def _motions(video: Input, results: Results) -> Iterator[tuple[int, Motion, tuple[int, int]]]:
    moments, size = [], (0, 0)
    seen: defaultdict[int, dict[int, Array]] = defaultdict(dict)
    for row, (_, record) in enumerate(results.records([video])):
        if record.time is None:
            log.warning("%s has no report, as it states no times. Give them with --frame-rate.", video.record.name)
            return
        moments.append((record.frame, record.time))
        found, size = record.keypoints, record.size or size
        for track, *values in zip(record.track_ids or (), found.boxes, _trust(found), found.xy, strict=True):
            seen[int(track)][row] = np.concatenate([part.ravel() for part in values], dtype=np.float32)
    for track, rows in sorted(seen.items()):
        first, count = min(rows), len(results.skeleton)
        frames, times = np.array(moments[first : max(rows) + 1]).T
        table = np.full((len(times), 4 + 3 * count), np.nan)
        table[np.array(list(rows)) - first] = list(rows.values())
        boxes, scores, xy = np.split(table, [4, 4 + count], axis=1)
        yield track, Motion(results.skeleton, frames.astype(int), times, xy.reshape(-1, count, 2), scores, boxes), size


def _trust(found: Keypoints) -> Array:
    """(N, K) scores. They fall for points out of view, and to 0 within the box of an animal that stands nearer.

    There the model is often sure of a foot that is the other animal's.
    """
    assert found.scores is not None
    starts, ends, xy = found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:], found.xy[:, None]
    within = ((xy >= starts[:, None]) & (xy <= ends[:, None])).all(axis=-1)
    covered = (within & (ends[:, 1] > ends[:, 1, None])[..., None]).any(axis=1)
    return ~covered * (found.scores if found.in_view is None else np.minimum(found.scores, found.in_view))


def _series(motion: Motion, angles: Sequence[Angle]) -> Iterator[Row]:
    names = motion.skeleton.names
    columns = {"centre_x": motion.centre[:, 0], "centre_y": motion.centre[:, 1], "speed": motion.speed}
    columns |= {f"angle_{'-'.join(names[point] for point in points)}": motion.angle(points) for points in angles}
    for foot in motion.feet:
        grounded = np.full(len(motion.times), np.nan)
        for stride in motion.strides:
            if stride.foot == foot:
                start, middle, end = np.searchsorted(motion.times, stride[1:])
                grounded[start:middle], grounded[middle:end] = 1, 0
        columns |= {f"{names[foot]}_reach": motion.reach[:, foot], f"{names[foot]}_on_ground": grounded}
    for name, (x, y), doubtful in zip(names, motion.xy.transpose(1, 2, 0), motion.doubtful.T, strict=True):
        columns |= {f"{name}_x": x, f"{name}_y": y, f"{name}_doubtful": doubtful}
    yield ["frame", "time", *map(text_cell, columns)]
    for frame, time, values in zip(motion.frames, motion.times, np.column_stack(list(columns.values())), strict=True):
        yield [frame, round(time, 6), *_cells(values)]


def _measures(stride: Stride) -> tuple[float, float]:
    return stride.frequency, stride.duty_factor


def _medians(strides: Sequence[Stride]) -> Row:
    return len(strides), *(_cells(np.median(list(map(_measures, strides)), axis=0)) if strides else ("", ""))


def _cells(values: Iterable[float]) -> list[str]:
    return [cell.removesuffix(".0") for cell in number_cells(round(float(value), 4) for value in values)]


def _write_table(rows: Iterable[Row], path: Path, journal: Journal) -> None:
    with (
        journal.writing(path, _REPORT) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        table = TableWriter(file)
        for row in rows:
            table.writerow(row)
