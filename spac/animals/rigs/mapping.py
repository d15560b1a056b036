"""The mapping file: what SPAC made of a rig, in a form that its user can correct."""

import difflib
import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spac.core.animal import BODY_PLANS
from spac.core.errors import SpacError
from spac.core.pose import JOINTS, TRUNK
from spac.core.skeleton import SKELETONS
from spac.core.toml_files import read_toml

FORMAT_VERSION = 1
MAPPED_JOINTS = tuple(joint for joint in JOINTS if joint not in TRUNK)
KEYPOINTS = SKELETONS["both"].keys


@dataclass(frozen=True)
class Mapping:
    """Whatever is None is left for SPAC to find."""

    species: str | None = None
    plan: str | None = None
    height: float | None = None  # metres from the ground to the back
    bones: dict[str, str] = field(default_factory=dict)  # by joint; "" places it by proportion
    nudges: dict[str, Sequence[float]] = field(default_factory=dict)  # centimetres, by keypoint


def mapping_path(model: Path) -> Path:
    return model.with_suffix(".mapping.toml")


def read_mapping(path: Path, bone_names: Collection[str]) -> Mapping:
    def require(holds: Any, fault: str) -> None:
        if not holds:
            raise SpacError(f"In {path}, {fault}")

    def require_known(name: str, known: Collection[str], what: str) -> None:
        guess = difflib.get_close_matches(name, known, 1) if name not in known else []
        advice = f"Did you mean {guess[0]!r}?" if guess else "Delete the file and run `spac rig` to see the choices."
        require(name in known, f"{name!r} is not {what}. {advice}")

    saved = read_toml(path)
    require(saved.pop("format_version", 1) == FORMAT_VERSION, "format_version is not 1. Upgrade SPAC to read it.")
    for key in saved:
        require_known(key, ("species", "plan", "height", "bones", "nudges"), "a setting")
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
    require(
        isinstance(mapping.bones, dict) and isinstance(mapping.nudges, dict), "write [bones] and [nudges] as headings."
    )
    for joint, bone in mapping.bones.items():
        require_known(joint, MAPPED_JOINTS, "a joint")
        require(isinstance(bone, str), f"the bone for {joint} needs quotes round it.")
        if bone:
            require_known(bone, bone_names, "a bone that carries skin")
            require(list(mapping.bones.values()).count(bone) == 1, f'{bone!r} stands at two joints. Set one to "".')
    for keypoint, nudge in mapping.nudges.items():
        require_known(keypoint, KEYPOINTS, "a keypoint")
        fits = isinstance(nudge, list) and len(nudge) == 3 and all(map(_is_number, nudge))
        require(fits, f"the nudge for {keypoint} must be three numbers, such as [2, -1.5, 0].")
    return mapping


def mapping_text(mapping: Mapping, model_name: str, bone_names: Sequence[str]) -> str:
    """A mapping file with its instructions. Settings that are None stand as comments."""

    def line(key: str, value: Any) -> str:
        return f"# {key} =" if value is None else f"{key} = {_quoted(value)}"

    return "\n".join([
        f"# How SPAC reads {_quoted(model_name)}. It applies when it lies beside that file.",
        "# Correct it, then run `spac rig` again to see the result. SPAC finds for itself whatever you delete.",
        line("format_version", FORMAT_VERSION),
        line("species", mapping.species),
        line("plan", mapping.plan) + f"  # {', '.join(BODY_PLANS)}: it chooses the poses, and where keypoints sit",
        line("height", mapping.height) + "  # metres from the ground to the back, on all fours",
        "",
        '# The bone that starts at each joint, or "" to place the joint by proportion. Left is the animal\'s own left.',
        "# The carpus is the wrist (a horse's front knee), the stifle the knee, the hock the ankle,",
        "# and a fetlock is where the toes start.",
        "[bones]",
        *(line(joint, mapping.bones.get(joint)) for joint in MAPPED_JOINTS),
        "",
        "# Centimetres by which to move each keypoint: forward, up, and to the animal's right.",
        "[nudges]",
        *(line(keypoint, mapping.nudges.get(keypoint, [0, 0, 0])) for keypoint in KEYPOINTS),
        "",
        "# The bones to choose from:",
        *(f"#   {_quoted(name)}" for name in bone_names),
        "",
    ])  # fmt: skip


def _quoted(value: Any) -> str:
    # JSON's strings, numbers and lists are TOML's too.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
