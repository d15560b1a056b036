"""Fitting a plain mesh with the starter model. This is done once, outside the render workers, which get the result."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spac.animals.gltf.coats import read_coat
from spac.animals.gltf.document import reporting_damage
from spac.animals.gltf.skinned_mesh import SkinnedMesh
from spac.animals.rigs.mapping import GRID, Mapping, mapping_path
from spac.animals.rigs.plain.binding import Binding, bind
from spac.animals.rigs.plain.faults import Fault, find_faults, require_sound
from spac.animals.rigs.plain.joints import doubtful_points, place_points, seen_axes, seen_plan
from spac.animals.rigs.plain.standing import axes_of, possible_ups, stand, standing_motion
from spac.animals.rigs.plans import named_plan
from spac.animals.rigs.rig import FittedMesh, given_mapping, open_skinned_mesh
from spac.core.arrays import Array
from spac.models import load_model
from spac.synthesis.mesh_views import Viewer

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class MeshFit:
    mapping: Mapping
    binding: Binding
    faults: list[Fault]


def fitted(path: str) -> str | FittedMesh:
    """An animal's file as `SceneSettings` takes it. A poor fit is refused."""
    model = open_skinned_mesh(Path(path))
    given = given_mapping(model, mapping_path(Path(path)))
    if not model.plain or given.places_bones:
        return path
    fit = fit_mesh(model, given)
    require_sound(model, fit.faults)
    return FittedMesh(path, fit.mapping)


def fit_mesh(model: SkinnedMesh, given: Mapping) -> MeshFit:
    """Find whatever is not `given`."""
    if given.places_bones:
        binding = bind(*stand(model, standing_motion(model, given)), given)
        return MeshFit(given, binding, find_faults(binding))
    log.info("%s has no rig. Looking for its joints.", model.name)
    with reporting_damage(model.document.path):
        coat, solid = read_coat(model)
    viewer = Viewer(model.vertices, model.faces[solid], coat, load_model("starter", "cpu"))
    axes = axes_of(*np.array([given.up, given.forward])) if given.up else viewer.likeliest_axes(*possible_ups(model))
    seen = viewer.survey(axes)
    if not given.up:
        forward, up, _ = map(_tidy, seen_axes(seen, axes))
        given = replace(given, up=up, forward=forward)
    motion = standing_motion(model, given)
    standing, flesh = stand(model, motion)
    seen = seen.moved(motion)
    plan = given.plan or named_plan(model) or seen_plan(seen)
    found = {point: (GRID * place).round(1).tolist() for point, place in place_points(flesh, seen, plan).items()}
    mapping = replace(given, plan=plan, joints=found | given.joints)
    binding = bind(standing, flesh, mapping)
    faults = find_faults(binding)
    if doubts := [point for point in doubtful_points(seen) if point not in given.joints]:
        faults.insert(
            0, Fault(f"its views disagree about {', '.join(doubts)}", np.array([binding.at[p] for p in doubts]))
        )
    return MeshFit(mapping, binding, faults)


def _tidy(direction: Array) -> list[float]:
    """Most meshes stand on one of their file's axes."""
    return (direction.round(0 if np.abs(direction).max() > 0.998 else 3) + 0).tolist()
