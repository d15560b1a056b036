"""Animals, scenery and props into one picture, and the labels that are true of it."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.keypoints import HIDDEN, UNLABELLED, VISIBLE, Keypoints
from spac.core.pose import Pose
from spac.core.sample import Geometry, Sample
from spac.core.skeleton import Skeleton
from spac.rendering.camera import Camera
from spac.rendering.landscape import clouds, multiplied
from spac.rendering.lighting import Light, ground_shadow, shade
from spac.rendering.props import Strokes, paint_props
from spac.rendering.rasterizer import LitMesh, rasterize

_SHADOW_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Actor:
    """An animal in its pose and its place in the world."""

    animal: Animal
    pose: Pose
    vertices: Array
    anchors: Array


def compose(
    actors: list[Actor],
    camera: Camera,
    light: Light,
    backdrop: Array,
    props: list[Strokes],
    skeleton: Skeleton,
    rng: np.random.Generator,
) -> Sample:
    """Animals of which no pixel is seen are left out of the labels. The origin's "actors" are those left in."""
    raster = rasterize([_lit(actor, light, camera) for actor in actors], camera)

    daylight = np.ones(3) if light.night else light.on_ground
    background = cv2.transform(backdrop, np.diag(daylight))
    background = multiplied(background, ground_shadow([_skin_points(actor) for actor in actors], light, camera))
    prop_depth = paint_props(background, props, camera, daylight)
    background = _defocus(background, prop_depth, camera, rng)

    # Edge pixels hold colour but no depth of their own, so they borrow a neighbour's.
    nearest = np.where(raster.depth > 0, raster.depth, cv2.dilate(raster.depth, np.ones((3, 3))))
    covered = prop_depth < nearest
    opening = cv2.GaussianBlur((~covered).astype(np.float32), (3, 3), 0.6)
    grain = rng.uniform(0.01, 0.06) * clouds(camera.size, rng, coarsest=16, roughness=1.1)
    animals = multiplied(
        np.ascontiguousarray(raster.color[..., :3]), opening * (1 + grain) * _overhang(raster.depth, actors[0], camera)
    )
    behind = 1 - opening * raster.color[..., 3] / 255
    if light.night:
        animals, background = _grey(animals), _grey(multiplied(background, _lamp(camera, rng)))
    image = cv2.add(animals, multiplied(background, behind))
    return _labelled(image, background, np.where(covered, 0, raster.ids), raster.depth, actors, camera, skeleton)


def _lit(actor: Actor, light: Light, camera: Camera) -> LitMesh:
    faces, coat = actor.animal.faces, actor.animal.coat
    colors = shade(actor.vertices, faces, coat, light, camera)
    return LitMesh(actor.vertices, faces, colors, coat.uv, coat.texture, actor.animal.closed)


def _skin_points(actor: Actor) -> Array:
    """Enough points to cast a shadow without holes, which the vertices of a coarse rig are not."""
    if actor.animal.closed:  # built in, and finely meshed
        return actor.vertices
    import trimesh

    mesh = trimesh.Trimesh(actor.vertices, actor.animal.faces, process=False)
    return trimesh.sample.sample_surface(mesh, _SHADOW_POINTS, seed=0)[0]


def _overhang(depth: Array, actor: Actor, camera: Camera) -> Array:
    """(H, W) multiplier that dims skin lying just behind nearer skin, such as a far leg beside the belly."""
    size = float(np.ptp(actor.vertices[::20, 1]))
    window = (max(3, round(0.07 * size * camera.focal / camera.distance)),) * 2
    around = cv2.blur(depth, window) / (cv2.blur((depth > 0).astype(np.float32), window) + 1e-6)
    return 1 - np.clip((depth - around) * (5 / size), 0, 0.3)


def _defocus(background: Array, prop_depth: Array, camera: Camera, rng: np.random.Generator) -> Array:
    """Blur what lies well behind the animal, as a long lens does."""
    blur = max(camera.size) / 512 * (0.6 + 3.5 * rng.random() ** 3)
    behind = camera.project(np.array([0, 0, -0.1 * camera.distance]))[0][1]
    rows = np.arange(camera.size[1], dtype=np.float32)[:, None]
    sharpness = np.clip(1 + (rows - float(behind)) / (0.12 * camera.size[1]), 0, 1)
    sharpness = np.maximum(sharpness, camera.deep_focus | (prop_depth < 1.1 * camera.distance)).astype(np.float32)
    sharp, soft = cv2.GaussianBlur(background, (3, 3), 0.55), cv2.GaussianBlur(background, (0, 0), blur)
    return cv2.blendLinear(sharp, soft, sharpness, 1 - sharpness)


def _lamp(camera: Camera, rng: np.random.Generator) -> Array:
    x, y = np.linspace(-1, 1, camera.size[0]), np.linspace(-1.6, 0.4, camera.size[1])[:, None]
    return (0.06 + rng.uniform(0.4, 0.9) * np.exp(-0.7 * x**2 - 1.6 * y**2)).astype(np.float32)


def _grey(image: Array) -> Array:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _labelled(
    image: Array, background: Array, ids: Array, depth: Array, actors: list[Actor], camera: Camera, skeleton: Skeleton
) -> Sample:
    extents = {index: extent for index, extent in enumerate(ndimage.find_objects(ids)) if extent}
    seen = [actors[index] for index in extents]
    renumbered = np.zeros(256, np.uint8)
    renumbered[[index + 1 for index in extents]] = np.arange(len(seen)) + 1
    mask = cv2.LUT(ids, renumbered)
    boxes = np.array([(x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in extents.values()], float)

    points, reach = np.full((len(seen), len(skeleton), 3), np.nan), np.zeros((len(seen), len(skeleton)))
    for index, actor in enumerate(seen):  # an imported rig lacks some anchors, which stay unlabelled
        ours, theirs = skeleton.shared_with(Skeleton.from_names(actor.animal.anchors.names))
        points[index, ours], reach[index, ours] = actor.anchors[theirs], actor.animal.anchors.reach[theirs]
    xy, distance = camera.project(points)
    in_frame = np.asarray(((xy >= 0) & (xy < camera.size)).all(axis=-1))
    column, row = np.moveaxis(np.where(in_frame[..., None], xy, 0).astype(int), -1, 0)
    visible = (mask[row, column] == np.arange(len(seen))[:, None] + 1) & (depth[row, column] > distance - reach)
    visibility = np.where(in_frame, np.where(visible, VISIBLE, HIDDEN), UNLABELLED).astype(np.int8)
    poses = np.array([actor.pose.angles for actor in seen]).reshape(-1, *actors[0].pose.angles.shape)
    return Sample(
        image=image,
        keypoints=Keypoints(skeleton, np.where(in_frame[..., None], xy, np.nan), visibility, boxes.reshape(-1, 4)),
        species=tuple(actor.animal.species for actor in seen),
        mask=mask,
        depth=depth * (mask > 0),
        background=background,
        geometry=Geometry(camera.intrinsics, camera.world_to_camera, camera.to_camera(points), poses),
        origin={"actors": list(extents)},
    )
