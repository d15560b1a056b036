"""One synthetic sample from its index: choose the animals, pose and place them, aim a camera, render."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial.transform import Rotation

from spac.animals.building import Body, dress_body, shape_body
from spac.animals.gaits import ROLLED
from spac.animals.species import Species
from spac.animals.stance import ALOFT, Stance, grounded
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.pose import JOINT_INDEX, TAIL
from spac.core.sample import Sample
from spac.core.seeds import stream
from spac.priors import Prior
from spac.rendering.backgrounds import photo_background
from spac.rendering.camera import aim_camera, draw_view
from spac.rendering.compositing import Actor, compose
from spac.rendering.ground_plan import paint_ground
from spac.rendering.landscape import HABITATS, draw_habitat, paint_landscape
from spac.rendering.lighting import draw_light
from spac.rendering.props import bough, cover_props, perch, scatter_props
from spac.synthesis.scene_ranges import SceneOverrides, several
from spac.synthesis.scene_settings import SceneSettings, load_inputs

if TYPE_CHECKING:
    import trimesh

__all__ = ["BLOCK", "SceneOverrides", "SceneSettings", "posed_actor", "posed_mesh", "render_sample", "species_of"]

BLOCK = 16  # consecutive samples of one species, which share a few bodies under different coats
_BODIES_A_BLOCK = 2
NIGHT_SHARE, HERD_SHARE = 0.06, 0.18
_LOW = ROLLED | {"lying", "loafing", "sprawling"}
_STEEP = 35  # degrees of elevation, from which scenery is painted as seen from above


def _kind_index(settings: SceneSettings, index: int) -> int:
    """Species take turns by block. The last, partial round is shared out evenly."""
    kinds = len(settings.species) + len(settings.animals)
    left_over = settings.count % (BLOCK * kinds)
    into_last_round = index - (settings.count - left_over)
    return into_last_round * kinds // left_over if 0 <= into_last_round < left_over else index // BLOCK % kinds


def species_of(settings: SceneSettings, index: int) -> str:
    return settings.species_names[_kind_index(settings, index)]


def _drawn(settings: SceneSettings, index: int, name: str, usual: Any = None) -> Any:
    """A value from the range of this name, or else the `usual` one.

    Each range has a stream of its own, so setting one leaves the other random choices as they were.
    """
    values, rng = several(getattr(settings.overrides, name)), stream(settings.seed, index, f"range {name}")
    if len(values) < 2:
        return values[0] if values else usual
    if name == "habitat":
        return values[rng.integers(len(values))]
    return rng.integers(values[0], values[1] + 1) if name == "herd" else rng.uniform(*values)


def _from_above(ranges: SceneOverrides) -> bool:
    return min(several(ranges.elevation), default=0) >= _STEEP


def _behaviour(
    ranges: SceneOverrides, prior: Prior, never: tuple[str, ...], member: int, rng: np.random.Generator
) -> str:
    """One of those asked for, and if possible one that suits the species. Only the main animal is given a branch."""
    usual = prior.choose_behaviour(rng, never + ALOFT * (bool(member) or _from_above(ranges)))
    able = [name for name in several(ranges.behaviour) if name in prior.behaviours and not (member and name in ALOFT)]
    names = [name for name in able if name not in never] or able or list(several(ranges.behaviour) * (not member))
    return names[rng.integers(len(names))] if names else usual


@lru_cache(maxsize=2 * _BODIES_A_BLOCK)
def _body(species: Species, seed: int, block: int, slot: int) -> Body:
    return shape_body(species, stream(seed, block, f"body {species.name} {slot}"))


def _actor(settings: SceneSettings, index: int, member: int) -> tuple[Actor, str]:
    """One member of a sample's herd at the origin, facing +x, and what it is doing."""
    inputs = load_inputs(settings)
    kind = inputs.kinds[_kind_index(settings, index)]
    if isinstance(kind, Animal):
        animal, never = kind, ("sitting",) * (kind.plan == "hoofed")
    else:
        body = _body(kind, settings.seed, index // BLOCK, (index + member) % _BODIES_A_BLOCK)
        animal, never = dress_body(body, stream(settings.seed, index, f"coat {member}")), kind.never
    prior, rng = inputs.prior_for(animal.plan, settings.poses), stream(settings.seed, index, f"pose {member}")
    behaviour = _behaviour(settings.overrides, prior, never, member, rng)
    if settings.poses == "uniform":
        behaviour, pose = "uniform", Stance(animal).draw(lambda: prior.sample_uniform(rng), "uniform")
    else:
        pose = Stance(animal).draw(lambda: prior.sample(rng, behaviour), behaviour)
        if behaviour in ROLLED and rng.random() < 0.5:
            pose = pose.mirrored()
    return Actor(animal, pose, *grounded(animal, pose)), behaviour


def _moved(actor: Actor, heading: float, place: Array) -> Actor:
    turn = Rotation.from_euler("y", heading, degrees=True).as_matrix().T.astype(np.float32)
    return replace(
        actor, vertices=actor.vertices @ turn + place.astype(np.float32), anchors=actor.anchors @ turn + place
    )


def _join_herd(herd: list[Actor], newcomer: Actor, heading: float, spread: float, rng: np.random.Generator) -> Actor:
    """Stand beside or behind the others: at a `spread` of 1, near enough to touch them."""
    turned = _moved(newcomer, heading, np.zeros(3))
    own, *taken = (np.quantile(actor.vertices[::20, ::2], (0.04, 0.96), axis=0) for actor in (turned, *herd))
    reach = np.ptp(herd[0].vertices[::20], axis=0).max() * rng.uniform(0.3, 1) * spread
    while True:
        place = rng.uniform((-1.0, -1.3), (1.0, 0.45)) * reach
        if all(((own[0] + place > high) | (own[1] + place < low)).any() for low, high in taken):
            return _moved(turned, 0, np.array([place[0], 0, place[1]]))
        reach *= 1.02


def _gaze(actor: Actor) -> float:
    """The azimuth from which a camera sees the face squarely."""
    at = dict(zip(actor.animal.anchors.names, actor.anchors, strict=True))
    across = at["right_eye"] - at["left_eye"]
    return float(np.degrees(np.arctan2(across[0], across[2])))


def render_sample(settings: SceneSettings, index: int) -> Sample:
    """Uses OpenGL, so call it only in a render worker."""
    fixed, photos = settings.overrides, load_inputs(settings).photos
    view, scene, scenery = (stream(settings.seed, index, stage) for stage in ("view", "scene", "scenery"))
    drawn = partial(_drawn, settings, index)
    night = bool(scene.random() < drawn("night", NIGHT_SHARE))
    herd_size = int(drawn("herd", 1 + int(scene.random() < HERD_SHARE) * int(scene.integers(1, 3))))
    main, behaviour = _actor(settings, index, 0)
    habitat = drawn("habitat", draw_habitat(main.animal.plan, scene))
    if habitat not in HABITATS:
        raise SpacError(f"Unknown habitat {habitat!r}. Choose from {', '.join(HABITATS)}.")
    usual = draw_view(view, gaze=None if main.animal.plan == "hoofed" else _gaze(main), low=behaviour in _LOW)
    azimuth, elevation = map(drawn, ("azimuth", "elevation"), usual)
    framing = {name: drawn(name) for name in ("distance", "fill", "lens")}

    scale = float(np.ptp(main.vertices[::20], axis=0).max())
    heading = -90 - azimuth  # the camera stays on +z, and the animal turns
    herd = [_moved(main, heading, np.array([0, 0.5 * scale * (behaviour in ALOFT), 0]))]
    spread = min(max(0.45 / (framing["fill"] or 1), 1), 3)  # a herd has more room in a wide view
    for member in range(1, herd_size):
        herd.append(_join_herd(herd, _actor(settings, index, member)[0], heading + scene.normal(0, 70), spread, scene))

    subject, anchors = herd[0].vertices[::5], dict(zip(main.animal.anchors.names, herd[0].anchors, strict=True))
    whole, on_tail = fixed.occluders is not None, main.animal.weights[::5, [JOINT_INDEX[name] for name in TAIL[1:]]]
    if whole and fixed.herd:
        subject = np.concatenate([actor.vertices[::5] for actor in herd])
    everyone = np.concatenate([actor.vertices[::20] for actor in herd])
    framed = subject if whole else subject[on_tail.sum(axis=1) < 0.5]  # photographers let a long tail leave the frame
    camera = aim_camera(
        framed,
        (anchors["head"] + anchors["nose"]) / 2,
        elevation,
        settings.size,
        view,
        whole=whole,
        herd=everyone,
        **framing,
    )
    sun = stream(settings.seed, index, "light")
    light = draw_light(sun, camera, night=night, azimuth=drawn("sun_azimuth"), elevation=drawn("sun_elevation"))
    planting = stream(settings.seed, index, "props") if whole else scenery  # so that occluders change nothing else
    above = fixed.elevation is not None and elevation >= _STEEP and camera.sees_only_ground
    cover, place = drawn("cover"), HABITATS[habitat]
    if above:
        camera, props = replace(camera, deep_focus=True), []
        cover = 0.2 if cover is None and fixed.occluders else cover
    else:
        props = scatter_props(camera, place, subject, planting, in_front=fixed.occluders if cover is None else False)
    if photos:
        # The photo is the scenery: keep only the props that stand among the animals.
        props = [strokes for strokes in props if strokes.lines[..., 2].mean() > subject[:, 2].min()]
        backdrop = photo_background(photos, settings.size, scenery)
    elif above and habitat != "canopy":
        backdrop = paint_ground(camera, place, scale, everyone, light.toward_sun, scenery)
    else:
        backdrop = paint_landscape(camera, place, scale, scenery)
    if cover:
        props += cover_props(camera, place, subject, cover, stream(settings.seed, index, "cover"))
    if behaviour in ("perching", "crouching"):
        seat = min(anchors["left_back_paw"], anchors["right_back_paw"], key=lambda foot: foot[1])
        props.append(bough(seat, scale, scenery))
    elif behaviour in ALOFT:
        grip = max(anchors["left_front_paw"], anchors["right_front_paw"], key=lambda hand: hand[1])
        props.append(perch(grip, scale, behaviour == "climbing", scenery))

    sample = compose(herd, camera, light, backdrop, props, settings.skeleton, scenery)
    origin = {"seed": settings.seed, "index": index, "behaviour": behaviour, "night": night}
    return replace(sample, origin=origin | {"habitat": None if photos else habitat})


def posed_actor(settings: SceneSettings, index: int) -> Actor:
    """A sample's main animal in its pose, at the origin and facing +x."""
    return _actor(settings, index, 0)[0]


def posed_mesh(settings: SceneSettings, index: int) -> "trimesh.Trimesh":
    """A sample's main animal in its pose, with its coat as the vertices' colours."""
    import trimesh

    actor = posed_actor(settings, index)
    coat = actor.animal.coat
    column, row = (coat.uv % 1 * coat.texture.shape[1::-1]).astype(int).T
    texels = coat.texture[row.clip(max=len(coat.texture) - 1), column.clip(max=coat.texture.shape[1] - 1)]
    linear = (coat.colors * texels / 255) ** 2.2  # glTF keeps vertex colours linear
    return trimesh.Trimesh(
        actor.vertices, actor.animal.faces, vertex_colors=(255 * linear).astype(np.uint8), process=False
    )
