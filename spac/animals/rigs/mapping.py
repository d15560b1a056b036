"""The mapping file: what SPAC made of a rig, in a form that its user can correct."""

import difflib
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from spac.animals.frame import LEG_CHAINS
from spac.core.animal import BODY_PLANS
from spac.core.errors import SpacError
from spac.core.pose import JOINTS, SIDES, TAIL, TRUNK
from spac.core.skeleton import SKELETONS
from spac.core.toml_files import read_toml, toml_value

FORMAT_VERSION = 1
MAPPED_JOINTS = tuple(joint for joint in JOINTS if joint not in TRUNK)
# What places the bones of a mesh that has none: joints, and the end of each chain. The rest follow by proportion.
CHAINS = (
    *(tuple(f"{side}_{point}" for point in LEG_CHAINS[leg][-5:]) for leg in ("front", "hind") for side in SIDES),
    ("neck", "head", "nose"),
    (*TAIL, "tail_tip"),
)
POINTS = tuple(point for chain in CHAINS for point in chain)
EYES = ("left_eye", "right_eye")  # may be given with those points
GRID = 100  # the length of a plain mesh's longest side, in the units of those points
KEYPOINTS = SKELETONS["both"].keys
_JOINT_NAMES = (
    "# The carpus is the wrist (a horse's front knee), the stifle the knee, the hock the ankle,",
    "# and a fetlock is where the toes start. Left is the animal's own left.",
)


@dataclass(frozen=True)
class Mapping:
    """Whatever is None is left for SPAC to find."""

    species: str | None = None
    plan: str | None = None
    height: float | None = None  # metres from the ground to the back
    bones: dict[str, str] = field(default_factory=dict)  # by joint; "" places it by proportion
    nudges: dict[str, Sequence[float]] = field(default_factory=dict)  # centimetres, by keypoint
    # Only for a plain mesh.
    up: Sequence[float] | None = None  # on the file's axes
    forward: Sequence[float] | None = None
    joints: dict[str, Sequence[float]] = field(default_factory=dict)  # by `POINTS`: forward, up and right

    @property
    def places_bones(self) -> bool:
        """Whether nothing about a plain mesh is left to find."""
        return bool(self.plan and self.up and self.forward and self.joints.keys() >= set(POINTS))


def mapping_path(model: Path) -> Path:
    return model.with_suffix(".mapping.toml")


def read_mapping(path: Path, bone_names: Collection[str] | None) -> Mapping:
    """`bone_names` is None for a plain mesh."""

    def require(holds: Any, fault: str) -> None:
        if not holds:
            raise SpacError(f"In {path}, {fault}")

    def require_known(name: str, known: Collection[str], what: str) -> None:
        guess = difflib.get_close_matches(name, known, 1) if name not in known else []
        advice = f"Did you mean {guess[0]!r}?" if guess else "Delete the file and run `spac rig` to see the choices."
        require(name in known, f"{name!r} is not {what}. {advice}")

    saved = read_toml(path)
    require(saved.pop("format_version", 1) == FORMAT_VERSION, "format_version is not 1. Upgrade SPAC to read it.")
    kind, own = ("plain", ("up", "forward", "joints")) if bone_names is None else ("rigged", ("bones",))
    for key in saved:
        require_known(key, ("species", "plan", "height", "nudges", *own), f"a setting for a {kind} mesh")
    mapping = Mapping(**saved)
    require(
        mapping.species is None or (isinstance(mapping.species, str) and mapping.species.strip()),
        "species must be a name.",
    )
    require(mapping.plan in (None, *BODY_PLANS), f"plan must be one of {', '.join(BODY_PLANS)}.")
    require(
        mapping.height is None or (_is_number(mapping.height) and 0.01 <= mapping.height <= 20),
        "height must be from 0.01 to 20 metres.",
    )
    for heading in ("bones", "joints", "nudges"):
        require(isinstance(getattr(mapping, heading), dict), f"write [{heading}] as a heading.")
    for joint, bone in mapping.bones.items():
        require_known(joint, MAPPED_JOINTS, "a joint")
        require(isinstance(bone, str), f"the bone for {joint} needs quotes round it.")
        if bone:
            require_known(bone, bone_names or (), "a bone that carries skin")
            require(list(mapping.bones.values()).count(bone) == 1, f'{bone!r} stands at two joints. Set one to "".')
    for keypoint, nudge in mapping.nudges.items():
        require_known(keypoint, KEYPOINTS, "a keypoint")
        require(_is_vector(nudge), f"the nudge for {keypoint} must be three numbers, such as [2, -1.5, 0].")
    for point, place in mapping.joints.items():
        require_known(point, POINTS + EYES, "a joint")
        on_grid = _is_vector(place) and max(map(abs, place)) <= 2 * GRID
        require(on_grid, f"{point} must be three numbers from the preview's grid, such as [62, 30, -4.5].")
    if mapping.joints or mapping.up is not None or mapping.forward is not None:
        square = _is_vector(mapping.up) and _is_vector(mapping.forward) and np.cross(mapping.up, mapping.forward).any()
        require(square, "up and forward must be two different directions, such as [0, 1, 0] and [0, 0, -1].")
    return mapping


def mapping_text(
    mapping: Mapping, model_name: str, bone_names: Sequence[str] | None, doubtful: Collection[str] = ()
) -> str:
    """A mapping file with its instructions. Settings that are None stand as comments, as do `doubtful` joints."""

    def line(key: str, value: Any) -> str:
        return f"# {key} =" if value is None else f"{key} = {toml_value(value)}"

    if bone_names is None:
        skeleton = [
            "# On the file's x, y and z. If you change them, delete the joints below.",
            line("up", mapping.up),
            line("forward", mapping.forward),
            "",
            "# Forward, up, and to the animal's right, on the preview's grid. A line that starts with # is not used.",
            *_JOINT_NAMES,
            "[joints]",
            *("# " * (point in doubtful) + line(point, mapping.joints.get(point)) for point in POINTS + EYES),
        ]
    else:
        skeleton = [
            "",
            '# The bone that starts at each joint, or "" to place the joint by proportion.',
            *_JOINT_NAMES,
            "[bones]",
            *(line(joint, mapping.bones.get(joint)) for joint in MAPPED_JOINTS),
        ]
    return "\n".join([
        f"# How SPAC reads {toml_value(model_name)}. It applies when it lies beside that file.",
        "# Correct it, then run `spac rig` again to see the result. SPAC finds for itself whatever you delete.",
        line("format_version", FORMAT_VERSION),
        line("species", mapping.species),
        line("plan", mapping.plan) + f"  # {', '.join(BODY_PLANS)}: it chooses the poses, and where keypoints sit",
        line("height", mapping.height) + "  # metres from the ground to the back, on all fours",
        *skeleton,
        "",
        "# Centimetres by which to move each keypoint: forward, up, and to the animal's right.",
        "[nudges]",
        *(line(keypoint, mapping.nudges.get(keypoint, [0, 0, 0])) for keypoint in KEYPOINTS),
        "",
        *(["# The bones to choose from:", *(f"#   {toml_value(one)}" for one in bone_names), ""] if bone_names else []),
    ])  # fmt: skip


def _is_vector(value: Any) -> TypeGuard[list[float]]:
    return isinstance(value, list) and len(value) == 3 and all(map(_is_number, value))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
