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
from spac.animals.rigs.plain.faults import Fault, find_faults, require_sound, unseen_parts
from spac.animals.rigs.plain.flesh import Flesh
from spac.animals.rigs.plain.joints import place_points, seen_axes, seen_plan
from spac.animals.rigs.plain.standing import axes_of, mapped_axes, moved, possible_ups, stand, standing_motion
from spac.animals.rigs.plain.upright import upright_direction, upright_points
from spac.animals.rigs.plans import named_plan
from spac.animals.rigs.rig import FittedMesh, given_mapping, open_skinned_mesh
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.models import load_model
from spac.synthesis.mesh_views import Viewer

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class MeshFit:
    mapping: Mapping
    binding: Binding
    faults: list[Fault]
    upright: bool = False  # its joints were then placed by proportion


def fitted(path: str) -> str | FittedMesh:
    """An animal's file as `SceneSettings` takes it. A poor fit is refused."""
    model = open_skinned_mesh(Path(path))
    given = given_mapping(model, mapping_path(Path(path)))
    if not model.plain or given.places_bones:
        return path
    fit = fit_mesh(model, given)
    require_sound(model, fit.faults)
    if fit.upright:
        raise SpacError(
            f"{model.name} stands upright with no rig, so its joints are only estimated. "
            "Run `spac rig` on it first, and check the preview."
        )
    return FittedMesh(path, fit.mapping)


def fit_mesh(model: SkinnedMesh, given: Mapping) -> MeshFit:
    """Find whatever is not `given`."""
    if given.places_bones:
        return _bound(*stand(model, standing_motion(model, mapped_axes(given))), given, {})
    longest, _, thinnest = np.linalg.svd(model.samples - model.samples.mean(axis=0), compute_uv=False)
    if thinnest < 0.02 * longest:
        raise SpacError(f"{model.name} is flat or thin, not the solid body of an animal.")
    log.info("%s has no rig. Looking for its joints.", model.name)
    with reporting_damage(model.document.path):
        coat, solid = read_coat(model)
    viewer = Viewer(model.vertices, model.faces[solid], coat, load_model("starter", "cpu"))
    plan = given.plan or named_plan(model)
    fit = _on_all_fours(model, viewer, replace(given, plan=plan))
    if fit.faults and plan in (None, "primate"):
        return _upright(model, viewer, replace(given, plan="primate")) or fit
    return fit


def _on_all_fours(model: SkinnedMesh, viewer: Viewer, given: Mapping) -> MeshFit:
    axes = mapped_axes(given) if given.up else viewer.likeliest_axes(*possible_ups(model))
    seen = viewer.survey(axes)
    given = given if given.up else _facing(given, seen_axes(seen, axes))
    motion = standing_motion(model, mapped_axes(given))
    (standing, flesh), seen = stand(model, motion), seen.moved(motion)
    plan = given.plan or seen_plan(seen)
    fit = _bound(standing, flesh, replace(given, plan=plan), place_points(flesh, seen, plan))
    return replace(fit, faults=[*unseen_parts(seen, fit.binding, given.joints), *fit.faults])


def _upright(model: SkinnedMesh, viewer: Viewer, given: Mapping) -> MeshFit | None:
    """None unless it has a face and the fit is sound."""
    forward, up, right = mapped_axes(given) if given.up else _upright_axes(model)
    seen = viewer.survey(np.array([right, up, -forward]))  # from in front and behind
    if not given.up:
        ahead = (seen.points["nose"] - seen.pair("ear").mean(axis=0)) @ forward > 0
        given = _facing(given, np.array([forward if ahead else -forward, up]))
    standing, flesh = stand(model, motion := standing_motion(model, mapped_axes(given)))
    points = upright_points(flesh, seen.moved(motion))
    fit = points and _bound(standing, flesh, given, points)
    return replace(fit, upright=True) if fit and not fit.faults else None


def _upright_axes(model: SkinnedMesh) -> Array:
    """The body may face either way on them."""
    ups, sideways = possible_ups(model)
    axes = axes_of(ups[0], np.cross(ups[0], sideways))
    up = upright_direction(Flesh(moved(standing_motion(model, axes), model.vertices), model.faces)) @ axes
    return axes_of(up, np.cross(up, sideways))


def _facing(given: Mapping, axes: Array) -> Mapping:
    """Most meshes stand on their file's own axes."""
    forward, up = ((axis.round(0 if np.abs(axis).max() > 0.998 else 3) + 0).tolist() for axis in axes[:2])
    return replace(given, up=up, forward=forward)


def _bound(standing: SkinnedMesh, flesh: Flesh, given: Mapping, found: dict[str, Array]) -> MeshFit:
    joints = {point: (GRID * place).round(1).tolist() for point, place in found.items()}
    mapping = replace(given, joints=joints | given.joints)
    binding = bind(standing, flesh, mapping)
    return MeshFit(mapping, binding, find_faults(binding))
