"""Small projects of coloured dots, with no model needed to make them."""

import json

from spac.labelling.project import Instance, Point, Project
from tests.tiny_models import dots


def dot_project(folder, count=2, **options):
    """Each picture has one animal, with its id, whose points are all proposed in the middle. Gives the truth too."""
    truth = dots(folder.with_name(f"{folder.name}-photos"), count, **options)
    project = Project(folder, truth.skeleton)
    with project.changing():
        for record in truth.records:
            id = project.add(record.image, record.name, {})
            points = dict.fromkeys(truth.skeleton.keys, Point(48, 48, 2, 0.5))
            project.entry(id).instances[id] = Instance((4, 4, 88, 88), points, "dot")
    return project, truth


def correction(record, id):
    """The edit of a person who drags every point to its place, and accepts."""
    points = {key: (*xy, 2, 1) for key, xy in zip(record.keypoints.skeleton.keys, record.keypoints.xy[0], strict=True)}
    return {"picture": id, "instances": {id: {"points": points}}, "accepted": True}


def saved(project, picture=1):
    """A picture's annotations as the file has them, each with its `points` by name."""
    content = json.loads((project.folder / "labels.json").read_text())
    names = content["categories"][0]["keypoints"]
    return [
        one | {"points": {name: one["keypoints"][3 * n : 3 * n + 3] for n, name in enumerate(names)}}
        for one in content["annotations"]
        if one["image_id"] == picture
    ]
