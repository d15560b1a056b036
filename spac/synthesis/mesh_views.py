"""What the starter model sees of a plain mesh, from all round: which way it stands, and where its keypoints are."""

from collections.abc import Sequence

import numpy as np

from spac.animals.rigs.plain.joints import Survey
from spac.animals.rigs.plain.standing import axes_of
from spac.animals.rigs.plain.triangulation import triangulate
from spac.core.animal import Coat
from spac.core.arrays import Array
from spac.core.keypoints import Keypoints
from spac.core.meshes import unit
from spac.core.pose import SIDES
from spac.models import KeypointModel
from spac.synthesis.sketches import TILE, Sketcher, project, view_from

# Azimuths and elevations. From straight ahead or behind, half of the legs are hidden.
_RING = [
    (turn + side, rise) for side in (0, 180) for turn, rise in ((-60, 20), (-30, 5), (0, 5), (0, 45), (30, 5), (60, 20))
]
_TOLERANCE = TILE / 40


class Viewer:
    """All directions and points are on the mesh's own axes."""

    def __init__(self, vertices: Array, faces: Array, coat: Coat, starter: KeypointModel) -> None:
        self.sketcher, self.starter = Sketcher(vertices, faces, coat), starter

    def likeliest_axes(self, ups: Array, sideways: Array) -> Array:
        """Axes on which the mesh looks most like an animal with its feet down. It may face either way."""
        choices = [axes_of(up, np.cross(up, sideways)) for up in ups]
        found, _ = self._look([view_from(-35, 8) @ axes for axes in choices])
        at = dict(zip(found.skeleton.keys, found.xy.swapaxes(0, 1), strict=True))
        paws = np.mean([at[f"{side}_{paw}"] for side in SIDES for paw in ("front_paw", "back_paw")], axis=0)
        downward = unit(paws - at["mid_back"])[:, 1]
        return choices[np.argmax(np.asarray(found.scores).mean(axis=1) * (3 + downward))]

    def survey(self, axes: Array) -> Survey:
        """The sides of each pair are not yet told apart."""
        found, cameras = self._look([view_from(*view) @ axes for view in _RING])
        seen, scores = Survey({}, {}), np.asarray(found.scores)
        for group in {tuple(sorted({one, twin})) for one, twin in enumerate(found.skeleton.mirror_order)}:
            points, shares = triangulate(cameras, found.xy[:, group], scores[:, group], _TOLERANCE)
            for name, point, share in zip((found.skeleton.keys[one] for one in group), points, shares, strict=True):
                seen.points[name], seen.agreement[name] = point, share
        return seen

    def _look(self, views: Sequence[Array]) -> tuple[Keypoints, Array]:
        images, cameras = zip(*map(self.sketcher.sketch, views), strict=True)
        outlines = [project(camera, self.sketcher.vertices) for camera in cameras]
        boxes = [np.append(outline.min(axis=0), np.ptp(outline, axis=0))[None] for outline in outlines]
        return Keypoints.concatenate(self.starter.predict(images, boxes, flip_test=False)), np.array(cameras)
