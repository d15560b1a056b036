"""A picture in memory, with its labels."""

from dataclasses import dataclass, field
from typing import Any

from spac.core.arrays import Array, require_shape
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.pose import JOINTS


@dataclass(frozen=True, eq=False)
class Geometry:
    """The 3D truth behind a render of N animals. The world is in metres, with y up and the ground at y = 0."""

    intrinsics: Array  # (3, 3), from camera space to continuous pixels
    world_to_camera: Array  # (4, 4); camera space has x right, y down, z ahead
    keypoints_3d: Array  # (N, K, 3) in camera space
    poses: Array  # (N, J, 3), each a `Pose.angles`

    def __post_init__(self) -> None:
        require_shape("intrinsics", self.intrinsics, (3, 3))
        require_shape("world_to_camera", self.world_to_camera, (4, 4))
        require_shape("keypoints_3d", self.keypoints_3d, (None, None, 3))
        require_shape("poses", self.poses, (len(self.keypoints_3d), len(JOINTS), 3))


@dataclass(frozen=True, eq=False)
class Sample:
    """One picture. Renders fill every field; photos have only the first three."""

    image: Array  # (H, W, 3) uint8 RGB
    keypoints: Keypoints
    species: tuple[str, ...]  # one for each animal
    mask: Array | None = None  # (H, W) uint8: n + 1 where animal n is seen, 0 elsewhere
    depth: Array | None = None  # (H, W) float32 metres along the camera's axis where an animal is seen, 0 elsewhere
    background: Array | None = None  # (H, W, 3) uint8: the scene without its animals
    geometry: Geometry | None = None
    origin: dict[str, Any] = field(default_factory=dict)  # how it was made, as JSON values

    def __post_init__(self) -> None:
        require_shape("image", self.image, (None, None, 3))
        for name, layer in (("mask", self.mask), ("depth", self.depth)):
            if layer is not None:
                require_shape(name, layer, self.image.shape[:2])
        if self.background is not None:
            require_shape("background", self.background, self.image.shape)
        if len(self.species) != len(self.keypoints):
            raise SpacError(f"A sample has {len(self.keypoints)} animals but {len(self.species)} species names.")

    def layer(self, name: str) -> Array:
        """The "mask", "depth" or "background", which must be there."""
        if (found := getattr(self, name)) is None:
            raise SpacError(f"This style needs each picture's {name}, which only renders from `spac generate` have.")
        return found
