"""The `rig` verb: a picture of how your own animal is read, and a mapping file with which to correct it."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from spac.animals.gltf.skinned_mesh import SkinnedMesh
from spac.animals.rigs.limbs import LimbsNotFoundError
from spac.animals.rigs.mapping import Mapping, mapping_path, mapping_text
from spac.animals.rigs.plain.faults import require_sound
from spac.animals.rigs.rig import AnimalFile, Rig, fit_binding, fit_rig, given_mapping, open_rig, open_skinned_mesh
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.images import encode_image
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.outputs import is_replaceable, require_replaceable, write_stamped
from spac.core.pose import FLEXION, JOINT_INDEX, JOINTS, PARENTS, Pose
from spac.core.skeleton import AP10K, OPENMONKEY, SKELETONS
from spac.core.skinning import joint_transforms, skin
from spac.drawing import contact_sheet, draw_keypoints
from spac.synthesis.mesh_fitting import fit_mesh
from spac.synthesis.mesh_preview import grid_views
from spac.synthesis.sketches import TILE, Sketcher, project, view_from

log = logging.getLogger(__name__)

_JOB = "rig"
_STRIDE = {
    "left_shoulder": -25, "left_elbow": -45, "left_carpus": 75, "right_shoulder": 20, "left_hip": 25, "left_hock": 10,
    "right_hip": -30, "right_stifle": 35, "right_hock": -45, "neck": 20, "head": -10, "tail_base": 25,
}  # fmt: skip


@dataclass(frozen=True)
class RigReport:
    mapping: Mapping
    preview_file: Path
    mapping_file: Path


def rig(file: str | Path, *, out: str | Path | None = None) -> RigReport:
    """Show how your own animal is read, in NAME.preview.png, with NAME.mapping.toml to correct it.

    A mapping file that is already there is used, and never overwritten. Only an unchanged preview is replaced.

    Args:
        file: A rigged glTF or GLB file, or a plain standing mesh: GLB, OBJ, PLY or STL.
        out: The folder for the two files; by default that of `file`.

    Returns:
        The mapping, with the height in metres, and the two paths.
    """
    file = Path(file)
    folder = file.parent if out is None else Path(out)
    beside, written = mapping_path(file), folder / mapping_path(file).name
    require_replaceable(_preview_path(written), _JOB)
    model, mapping_file = open_skinned_mesh(file), written if written.is_file() else beside
    given = given_mapping(model, mapping_file)
    if model.plain:
        fitted = _fit_plain(model, given, mapping_file, written)
    else:
        try:
            fitted = fit_rig(model, given, mapping_file)
        except LimbsNotFoundError as error:
            _write_new(written, mapping_text(Mapping(), file.name, model.bone_names))
            raise SpacError(f"{error} If this is one, name its leg bones in {written}.") from error
    report = _write(fitted, written)
    if written.resolve() != beside.resolve():
        log.info("For corrections to apply to `spac generate`, copy %s to %s.", written, beside)
    return report


def leave_preview(file: AnimalFile, folder: str | Path) -> RigReport:
    """Record in a dataset's folder how `load_rig` reads the file. A mapping file that is already there is kept."""
    fitted = open_rig(file)
    written = Path(folder) / f"{fitted.layout.bones.model.document.title}.mapping.toml"
    if written.is_file() and written.read_bytes() != _text(fitted).encode():
        log.warning("%s is kept but not used. To apply it, copy it to %s.", written, mapping_path(Path(file)))
    return _write(fitted, written)


def stride_pose() -> Pose:
    """A pose in which all four legs can be told apart."""
    angles = np.zeros((len(JOINTS), 3))
    angles[[JOINT_INDEX[joint] for joint in _STRIDE], FLEXION] = list(_STRIDE.values())
    return Pose(angles)


def posed_views(animal: Animal) -> dict[str, Array]:
    """The animal at rest and in mid-stride with its keypoints, and once with its joints."""
    rest, stride = Pose.rest(), stride_pose()
    views = {
        "at rest, left side (blue)": (rest, 180, 0, False),
        "at rest, from the front": (rest, -90, 5, False),
        "joints": (rest, 0, 0, True),
        "in stride, left side": (stride, 180, 0, False),
        "in stride, right side (orange)": (stride, -40, 15, False),
        "in stride, from behind": (stride, 130, 25, False),
    }
    return {caption: sketch(animal, *view) for caption, view in views.items()}


def bare_sketch(animal: Animal, pose: Pose, azimuth: float, elevation: float) -> tuple[Array, Array, Array]:
    """A plain picture, with the pixels of its (K, 2) anchors and (J, 2) joints."""
    transforms = joint_transforms(animal.joints, pose)
    sketcher = Sketcher(skin(animal.vertices, animal.weights, transforms), animal.faces, animal.coat)
    image, camera = sketcher.sketch(view_from(azimuth, elevation))
    anchors = project(camera, skin(animal.anchors.points, animal.anchors.weights, transforms))
    return image, anchors, project(camera, skin(animal.joints, np.eye(len(JOINTS)), transforms))


def sketch(animal: Animal, pose: Pose, azimuth: float, elevation: float, joints: bool = False) -> Array:
    """`bare_sketch` with the keypoints drawn on it, or the joints."""
    image, anchors, joint_places = bare_sketch(animal, pose, azimuth, elevation)
    if joints:
        spots = joint_places.astype(int).tolist()
        for spot, parent in zip(spots, PARENTS, strict=True):
            cv2.line(image, spot, spots[max(parent, 0)], (255, 255, 255), 1, cv2.LINE_AA)
            cv2.circle(image, spot, 3, (255, 60, 60), cv2.FILLED, cv2.LINE_AA)
        return image
    xy = anchors[None]
    keypoints = Keypoints(SKELETONS["both"], xy, np.full(xy.shape[:2], VISIBLE), np.array([[0, 0, TILE, TILE]]) * 0.6)
    return draw_keypoints(image, keypoints.on(OPENMONKEY if animal.plan == "primate" else AP10K))


def _fit_plain(model: SkinnedMesh, given: Mapping, mapping_file: Path, written: Path) -> Rig:
    """A poor fit leaves a preview of its faults, and a mapping file in which its guesses are only comments."""
    fit = fit_mesh(model, given)
    if fit.faults:
        guessed = fit.mapping.joints.keys() - given.joints.keys()
        _write_new(written, mapping_text(replace(fit.mapping, plan=given.plan), model.name, None, guessed))
        _write_preview(_preview_path(written), grid_views(fit.binding, fit.faults))
    require_sound(model, fit.faults, f"See {_preview_path(written)}. You can place its joints in {written}.")
    return fit_binding(fit.binding, fit.mapping, mapping_file)


def _text(fitted: Rig) -> str:
    model = fitted.layout.bones.model
    return mapping_text(fitted.mapping, model.name, None if model.plain else model.bone_names)


def _write(fitted: Rig, mapping_file: Path) -> RigReport:
    model = fitted.layout.bones.model
    if model.helper_triangles:
        log.info(
            "%s: left out %d triangles of shapes that are not part of the body.", model.name, model.helper_triangles
        )
    _write_new(mapping_file, _text(fitted))
    grids = grid_views(fitted.binding, []) if fitted.binding else {}
    _write_preview(_preview_path(mapping_file), posed_views(fitted.animal) | grids)
    return RigReport(fitted.mapping, _preview_path(mapping_file), mapping_file)


def _write_preview(path: Path, views: dict[str, Array]) -> None:
    if is_replaceable(path, _JOB):
        sheet = contact_sheet(list(views.values()), list(views), columns=3, tile=TILE)
        write_stamped(path, encode_image(sheet, "PNG"), _JOB)
    else:  # no reason to fail a finished dataset
        log.warning("%s is kept, as it is not SPAC's own preview. Delete it to get one.", path)


def _preview_path(mapping_file: Path) -> Path:
    return mapping_file.with_name(mapping_file.name.removesuffix(".mapping.toml") + ".preview.png")


def _write_new(path: Path, text: str) -> None:
    if path.exists():
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    except OSError as error:
        raise SpacError(f"Cannot write in {path.parent} ({error.strerror}). Name another folder with --out.") from error
