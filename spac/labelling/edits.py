"""A person's changes to a project. Each names only what it changes, so that edits from two tabs merge."""

from dataclasses import replace
from itertools import islice
from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat

from spac.core.errors import SpacError
from spac.core.keypoints import UNLABELLED, VISIBLE
from spac.core.skeleton import Skeleton, canonical_name
from spac.formats.notes import Notes
from spac.formats.skeletons import MAX_KEYPOINTS, build_skeleton
from spac.labelling.project import SETTLED, Box, Entry, Instance, Point, Project

_Id = Annotated[int, Field(gt=0, lt=2**53)]  # what JavaScript can hold
_Flag = Annotated[int, Field(ge=UNLABELLED, le=VISIBLE)]
_Score = Annotated[float, Field(ge=0, le=SETTLED)]
_Name = Annotated[str, Field(max_length=80)]
_SMALLEST_SIDE = 2.0  # of a box, in pixels


class InstanceEdit(BaseModel):
    """A new animal needs a box. Points are x, y, visibility and score, by canonical name."""

    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    points: dict[str, tuple[FiniteFloat, FiniteFloat, _Flag, _Score]] = {}


class Edit(BaseModel):
    """Changes to one picture. Applying them twice does no harm, so a browser may send them again after a crash."""

    picture: _Id
    instances: dict[_Id, InstanceEdit | None] = {}  # None deletes one
    # To accept, list every animal with its proposed points as the person saw them: they may have moved since.
    accepted: bool | None = None


class SkeletonEdit(BaseModel):
    """A whole new skeleton. Edges and mirror pairs are indices into `names`."""

    names: list[_Name]
    edges: list[tuple[int, int]] = []
    mirror_pairs: list[tuple[int, int]] = []
    renamed: dict[_Name, _Name] = {}  # from the old names to the new


def apply_edit(project: Project, edit: Edit, most_animals: int | None = None) -> None:
    """Make the changes, and save them."""
    with project.changing():
        entry = project.entry(edit.picture)
        for id, change in edit.instances.items():
            if change is None:
                entry.deleted |= {id: entry.instances.pop(id)} if id in entry.instances else {}
            elif id in entry.instances or change.box:
                _change(project, entry, id, change, accepting=bool(edit.accepted))
        if most_animals and len(entry.instances) > most_animals:
            raise SpacError(f"A picture may have {most_animals} animals here.")
        if edit.accepted and entry.instances.keys() <= edit.instances.keys():  # none that another tab has added
            entry.accepted = True
            for instance in entry.instances.values():
                shown = {key: instance.points[key] for key in project.skeleton.keys if key in instance.points}
                instance.points |= {key: point._replace(score=SETTLED) for key, point in shown.items()}
        elif edit.accepted is False:
            entry.accepted = False


def _change(project: Project, entry: Entry, id: int, change: InstanceEdit, accepting: bool) -> None:
    if unknown := change.points.keys() - set(project.skeleton.keys):
        raise SpacError(f"The keypoint {min(unknown)} has left the skeleton, so your last change was not made.")
    if change.box:
        box = _inside(change.box, entry.size)
        if id not in entry.instances:
            if id in project.instance_ids():
                raise SpacError("That animal belongs to another picture.")
            entry.instances[id] = entry.deleted.pop(id, Instance(box, species=project.species))
            entry.accepted = False
        entry.instances[id].box = box
    instance = entry.instances[id]
    for key, (x, y, visibility, score) in change.points.items():
        if accepting and score < SETTLED and entry.point(instance, key).score == SETTLED:
            continue  # it was placed in another tab
        x, y = (_clipped(x, entry.size[0]), _clipped(y, entry.size[1])) if visibility else (0, 0)
        instance.points[key] = Point(x, y, visibility, score)
        entry.accepted &= score == SETTLED


def _clipped(value: float, most: float) -> float:
    return round(min(max(value, 0), most), 2)


def _inside(box: Box, size: tuple[int, int]) -> Box:
    left, top = _clipped(box[0], size[0]), _clipped(box[1], size[1])
    width, height = _clipped(box[0] + box[2], size[0]) - left, _clipped(box[1] + box[3], size[1]) - top
    if min(width, height) < _SMALLEST_SIDE:
        raise SpacError("That box is too small, or lies outside the picture.")
    return left, top, round(width, 2), round(height, 2)


def apply_skeleton(project: Project, edit: SkeletonEdit) -> None:
    """Put every picture on another skeleton. Points follow their names, and those of a removed one can come back."""
    names, notes = [name.strip() for name in edit.names], Notes()
    if not all(names):
        raise SpacError("Every keypoint needs a name.")
    Skeleton.from_names(names)  # refuses names that mean the same point, where a reader would rename one
    skeleton = build_skeleton(names, notes, edit.edges, edit.mirror_pairs)
    if notes.lines:
        raise SpacError(f"That skeleton cannot be used. {notes.lines[0]}")
    moves = {canonical_name(old): canonical_name(new.strip()) for old, new in edit.renamed.items()}
    with project.changing():
        sigmas = _moved(dict(zip(project.skeleton.keys, project.skeleton.sigmas, strict=True)), moves)
        project.skeleton = replace(skeleton, sigmas=tuple(map(sigmas.get, skeleton.keys, skeleton.sigmas)))
        for entry in project.entries.values():
            for instance in entry.instances.values():
                points = _moved(instance.points, moves)
                former = (item for item in points.items() if item[1].score == SETTLED)
                instance.points = dict(islice(former, MAX_KEYPOINTS))
                instance.points |= {key: points[key] for key in skeleton.keys if key in points}


def _moved(values: dict, moves: dict[str, str]) -> dict:
    kept = {key: value for key, value in values.items() if key not in moves}
    return kept | {new: values[old] for old, new in moves.items() if old in values}
