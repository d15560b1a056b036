"""A skinned, coloured body with keypoint anchors: built in, or imported."""

from dataclasses import dataclass

from spac.core.arrays import Array, require_shape
from spac.core.pose import JOINTS

BODY_PLANS = ("hoofed", "pawed", "primate")


@dataclass(frozen=True, eq=False)
class Coat:
    """The colour of the skin: `colors` times `texture` at `uv`, all in sRGB."""

    colors: Array  # (V, 3) from 0 to 1
    uv: Array  # (V, 2) as in glTF: (0, 0) is the texture's top left, and it repeats
    texture: Array  # (H, W, 3) uint8
    gloss: float = 0.1  # strength of the sun's highlight, from 0 to 1


@dataclass(frozen=True, eq=False)
class Anchors:
    """Where K keypoints sit on a body at rest."""

    names: tuple[str, ...]  # canonical keypoint names
    points: Array  # (K, 3)
    weights: Array  # (K, J), rows summing to 1
    reach: Array  # (K,) metres: a keypoint counts as visible under this much of its own flesh

    def __post_init__(self) -> None:
        require_shape("anchor points", self.points, (len(self.names), 3))
        require_shape("anchor weights", self.weights, (len(self.names), len(JOINTS)))
        require_shape("anchor reach", self.reach, (len(self.names),))


@dataclass(frozen=True, eq=False)
class Animal:
    """One individual at rest, in metres, on the axes and joint tree of `spac.core.pose`."""

    species: str
    plan: str  # one of BODY_PLANS: it chooses the pose prior
    vertices: Array  # (V, 3)
    faces: Array  # (F, 3), anticlockwise from outside
    joints: Array  # (J, 3)
    weights: Array  # (V, J) float32, rows summing to 1
    coat: Coat
    anchors: Anchors
    neck_mobility: float = 1.0  # the share of a pose's neck and head turns that this body can follow
    closed: bool = False  # no face is ever seen from behind, so drawing may skip those that face away

    def __post_init__(self) -> None:
        count = len(self.vertices)
        require_shape("vertices", self.vertices, (count, 3))
        require_shape("faces", self.faces, (None, 3))
        require_shape("joints", self.joints, (len(JOINTS), 3))
        require_shape("skin weights", self.weights, (count, len(JOINTS)))
        require_shape("coat colours", self.coat.colors, (count, 3))
        require_shape("coat coordinates", self.coat.uv, (count, 2))
