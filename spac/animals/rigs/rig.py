"""A user's own animal, from its file to an `Animal`."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from spac.animals.gltf.coats import read_coat
from spac.animals.gltf.document import Document, reporting_damage
from spac.animals.gltf.skinned_mesh import SkinnedMesh, even_sampler, read_skinned_mesh
from spac.animals.rigs.bones import LIMBS, Bones, Layout
from spac.animals.rigs.face import find_face
from spac.animals.rigs.joints import choose_bones, place_joints
from spac.animals.rigs.landmarks import Surface, belly_and_back, find_anchors
from spac.animals.rigs.limbs import find_limbs
from spac.animals.rigs.mapping import (
    EYES,
    GRID,
    KEYPOINTS,
    MAPPED_JOINTS,
    Mapping,
    mapping_path,
    mapping_text,
    read_mapping,
)
from spac.animals.rigs.plain.binding import Binding, bind
from spac.animals.rigs.plain.faults import find_faults, require_sound
from spac.animals.rigs.plain.standing import mapped_axes, stand, standing_motion
from spac.animals.rigs.plans import guess_height, guess_plan
from spac.animals.rigs.skin_weights import fold_weights
from spac.animals.rigs.stance import stand_square
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.meshes import distances
from spac.core.pose import JOINT_INDEX, NECK, TAIL
from spac.core.skeleton import canonical_name

_DUN = (0.62, 0.52, 0.4)  # for a mesh with no colours


@dataclass(frozen=True, eq=False)
class Rig:
    """An imported animal, and how it came from its file."""

    animal: Animal
    mapping: Mapping  # with everything filled in
    layout: Layout
    chosen: dict[str, int]  # the bone at each joint that has one
    binding: Binding | None = None  # of a plain mesh


@dataclass(frozen=True)
class FittedMesh:
    """The path of a plain mesh, with its whole mapping. Finding that takes torch, which render workers do not have."""

    path: str
    mapping: Mapping = field(hash=False)

    def __fspath__(self) -> str:
        return self.path


AnimalFile = str | Path | FittedMesh


def load_rig(file: AnimalFile) -> Animal:
    """The animal in a file, corrected by the mapping file beside it if there is one."""
    return _smoothed(open_rig(file).animal)


def open_rig(file: AnimalFile) -> Rig:
    model, mapping_file = open_skinned_mesh(Path(file)), mapping_path(Path(file))
    given = file.mapping if isinstance(file, FittedMesh) else given_mapping(model, mapping_file)
    if not model.plain:
        return fit_rig(model, given, mapping_file)
    if not given.places_bones:
        raise SpacError(f"{model.name} has no rig, and its joints are not known. Run `spac rig` on it first.")
    binding = bind(*stand(model, standing_motion(model, mapped_axes(given))), given)
    require_sound(model, find_faults(binding))
    return fit_binding(binding, given, mapping_file)


def rig_digest(file: AnimalFile) -> str:
    """A SHA-256 of all that `load_rig` reads: the model, its buffers and textures, and its mapping."""
    model, mapping_file = open_skinned_mesh(Path(file)), mapping_path(Path(file))
    with reporting_damage(Path(file)):
        read_coat(model)
    mapping = mapping_file.read_bytes() if mapping_file.is_file() else b""
    if isinstance(file, FittedMesh):
        mapping = mapping_text(file.mapping, "", None).encode()
    contents = [*model.document.files.values(), mapping]
    return hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in contents)).hexdigest()


def open_skinned_mesh(path: Path) -> SkinnedMesh:
    with reporting_damage(path):
        return read_skinned_mesh(Document(path))


def given_mapping(model: SkinnedMesh, mapping_file: Path) -> Mapping:
    bone_names = None if model.plain else model.bone_names
    return read_mapping(mapping_file, bone_names) if mapping_file.is_file() else Mapping()


def fit_rig(model: SkinnedMesh, given: Mapping, mapping_file: Path) -> Rig:
    """Fit our joints to a model's bones. What is `given`, from the mapping file, overrides what is found."""
    try:
        with np.errstate(divide="raise", invalid="raise"):
            return _fit(model, given, mapping_file)
    except SpacError:
        raise
    except (ValueError, LookupError, FloatingPointError) as error:
        advice = f"Check the bones in {mapping_file}" if given.bones else "Export it standing, with its bones inside it"
        advice = f"Check the joints in {mapping_file}" if model.plain else advice
        raise SpacError(f"Cannot fit a four-limbed body to {model.name} ({error}). {advice}.") from error


def fit_binding(binding: Binding, given: Mapping, mapping_file: Path) -> Rig:
    """With bones at its joints, a plain mesh is read as any rig is."""
    model = binding.boned()
    bones = {joint: joint if joint in model.bone_names else "" for joint in MAPPED_JOINTS}
    rig = fit_rig(model, replace(given, bones=bones), mapping_file)
    coat = rig.animal.coat
    if coat.colors.min() > 0.99 and coat.texture.min() == 255:  # pure white would show no shape in the sun
        rig = replace(rig, animal=replace(rig.animal, coat=replace(coat, colors=coat.colors * _DUN)))
    return replace(rig, mapping=replace(rig.mapping, bones={}), binding=binding)


def _fit(model: SkinnedMesh, given: Mapping, mapping_file: Path) -> Rig:
    layout, plan, chosen = _settle_bones(Bones(model), given, mapping_file)
    joints, ends = place_joints(layout, plan, chosen)
    if "nose" in given.joints:  # a surer sign of where the head points
        ends["head"] = layout.turned(np.array(given.joints["nose"]) / GRID)
    weights = fold_weights(layout, chosen, joints, ends)
    vertices, joints = stand_square(layout, plan, joints, ends, weights)
    with reporting_damage(model.document.path):
        coat, solid = read_coat(model)

    sampler = even_sampler(vertices, model.faces[solid], 20_000)
    surface = Surface(sampler @ vertices, sampler @ weights)
    belly, back = belly_and_back(surface, joints)
    height = given.height or guess_height(model, plan, back / np.linalg.norm(model.from_file[0, :3]))
    scale = height / back
    face = find_face(layout.bones, plan, vertices, weights, joints, coat)
    if given.joints.keys() >= set(EYES):  # a plain mesh's face was seen clearly, which is surer than its shape
        filed, seen = sampler @ model.vertices, np.array([given.joints[point] for point in ("nose", *EYES)]) / GRID
        nose, left, right = surface.points[distances(seen[:, None], filed).argmin(axis=1)]
        face = replace(face, nose=nose, left_eye=left, right_eye=right)
    anchors = find_anchors(surface, plan, joints, face, has_tail=not chosen.keys().isdisjoint(TAIL))
    # A neck that is short for its body cannot turn far.
    neck = distances(joints[JOINT_INDEX["head"]], anchors.points[KEYPOINTS.index("neck")]) / (back - belly)
    mobility = float(np.clip(neck, 0.5 if plan == "hoofed" else 0.8, 1))
    nudges = np.array([given.nudges.get(name, (0, 0, 0)) for name in KEYPOINTS]) / 100
    anchors = replace(anchors, points=anchors.points * scale + nudges, reach=anchors.reach * scale)

    species = given.species or canonical_name(model.document.title)
    faces = _outward(vertices, model.faces[solid])
    animal = Animal(species, plan, vertices * scale, faces, joints * scale, weights, coat, anchors, mobility)
    names = {joint: model.bone_names[chosen[joint]] if joint in chosen else "" for joint in MAPPED_JOINTS}
    return Rig(animal, replace(given, species=species, plan=plan, height=height, bones=names), layout, chosen)


def _settle_bones(bones: Bones, given: Mapping, mapping_file: Path) -> tuple[Layout, str, dict[str, int]]:
    named = {joint: bones.model.bone_names.index(bone) for joint, bone in given.bones.items() if bone}
    layout = Layout(bones, _tops(named)) if len(_tops(named)) == len(LIMBS) else find_limbs(bones)
    plan = given.plan or guess_plan(layout)
    found = choose_bones(layout, plan)
    chosen = {joint: bone for joint, bone in found.items() if joint not in given.bones and bone not in named.values()}
    chosen |= named
    if len(_tops(chosen)) < len(LIMBS):
        raise SpacError(f"In {mapping_file}, a leg has no bone. Name at least one for each leg.")
    layout = Layout(bones, _tops(chosen))
    if (layout.middles[::2, 2] > layout.middles[1::2, 2]).any():
        raise SpacError(f"In {mapping_file}, left and right are exchanged. Left is the animal's own left.")
    for limb, members in zip(LIMBS, layout.limbs, strict=True):
        if stray := [joint for joint in limb if joint in chosen and not members[chosen[joint]]]:
            raise SpacError(f"In {mapping_file}, the bone for {stray[0]} is not below the others of its leg.")
    for joint in NECK + TAIL:
        if joint in named and layout.limbs[:, named[joint]].any():
            raise SpacError(f"In {mapping_file}, the bone for {joint} is part of a leg.")
    return layout, plan, chosen


def _tops(chosen: dict[str, int]) -> list[int]:
    """The topmost bone of each limb that has any."""
    limbs = ([chosen[joint] for joint in limb if joint in chosen] for limb in LIMBS)
    return [limb[0] for limb in limbs if limb]


def _smoothed(animal: Animal) -> Animal:
    """Join the vertices that differ in nothing, so that a faceted model is shaded as a round one, and sooner."""
    coat = animal.coat
    traits = np.column_stack([animal.vertices, coat.uv, coat.colors, animal.weights @ animal.joints])
    _, rows, joined = np.unique(traits.round(5), axis=0, return_index=True, return_inverse=True)
    coat = replace(coat, colors=coat.colors[rows], uv=coat.uv[rows])
    vertices = animal.vertices[rows].astype(np.float32)
    return replace(
        animal, vertices=vertices, faces=joined.ravel()[animal.faces], weights=animal.weights[rows], coat=coat
    )


def _outward(vertices: Array, faces: Array) -> Array:
    """A model with two-sided materials may be inside out without its author knowing."""
    volume = np.linalg.det((vertices - vertices.mean(axis=0))[faces]).sum()
    return faces if volume >= 0 else faces[:, ::-1].copy()
