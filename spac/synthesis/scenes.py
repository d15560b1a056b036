"""One synthetic sample from its index: choose the animals, pose and place them, aim a camera, render."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from spac.animals.building import Body, dress_body, shape_body
from spac.animals.gaits import ROLLED
from spac.animals.places import with_places
from spac.animals.species import Species
from spac.animals.stance import ALOFT, Stance, grounded
from spac.core.animal import Animal
from spac.core.sample import Sample
from spac.core.seeds import stream
from spac.priors import Prior
from spac.rendering.compositing import Actor
from spac.synthesis.scene_ranges import SceneOverrides, several
from spac.synthesis.scene_settings import SceneSettings, load_inputs
from spac.synthesis.staging import STEEP, Stage, moved

if TYPE_CHECKING:
    import trimesh

__all__ = ["BLOCK", "SceneOverrides", "SceneSettings", "posed_actor", "posed_mesh", "render_sample", "species_of"]

BLOCK = 16  # consecutive samples of one species, which share a few bodies under different coats
_BODIES_A_BLOCK = 2


def _kind_index(settings: SceneSettings, index: int) -> int:
    """Species take turns by block. The last, partial round is shared out evenly."""
    kinds = len(settings.species) + len(settings.animals)
    left_over = settings.count % (BLOCK * kinds)
    into_last_round = index - (settings.count - left_over)
    return into_last_round * kinds // left_over if 0 <= into_last_round < left_over else index // BLOCK % kinds


def species_of(settings: SceneSettings, index: int) -> str:
    return settings.species_names[_kind_index(settings, index)]


def _from_above(ranges: SceneOverrides) -> bool:
    return min(several(ranges.elevation), default=0) >= STEEP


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


def herd_member(settings: SceneSettings, index: int, member: int) -> tuple[Actor, str]:
    """One member of a sample's herd at the origin, facing +x, and what it is doing."""
    inputs = load_inputs(settings)
    kind = inputs.kinds[_kind_index(settings, index)]
    if isinstance(kind, Animal):
        animal, never = kind, ("sitting",) * (kind.plan == "hoofed")
    else:
        body = _body(kind, settings.seed, index // BLOCK, (index + member) % _BODIES_A_BLOCK)
        animal, never = dress_body(body, stream(settings.seed, index, f"coat {member}")), kind.never
    animal = with_places(animal, settings.places)
    prior, rng = inputs.prior_for(animal.plan, settings.poses), stream(settings.seed, index, f"pose {member}")
    behaviour = _behaviour(settings.overrides, prior, never, member, rng)
    if settings.poses == "uniform":
        behaviour, pose = "uniform", Stance(animal).draw(lambda: prior.sample_uniform(rng), "uniform")
    else:
        pose = Stance(animal).draw(lambda: prior.sample(rng, behaviour), behaviour)
        if behaviour in ROLLED and rng.random() < 0.5:
            pose = pose.mirrored()
    return Actor(animal, pose, *grounded(animal, pose)), behaviour


def _join_herd(herd: list[Actor], newcomer: Actor, heading: float, spread: float, rng: np.random.Generator) -> Actor:
    """Stand beside or behind the others: at a `spread` of 1, near enough to touch them."""
    turned = moved(newcomer, heading, np.zeros(3))
    own, *taken = (np.quantile(actor.vertices[::20, ::2], (0.04, 0.96), axis=0) for actor in (turned, *herd))
    reach = np.ptp(herd[0].vertices[::20], axis=0).max() * rng.uniform(0.3, 1) * spread
    while True:
        place = rng.uniform((-1.0, -1.3), (1.0, 0.45)) * reach
        if all(((own[0] + place > high) | (own[1] + place < low)).any() for low, high in taken):
            return moved(turned, 0, np.array([place[0], 0, place[1]]))
        reach *= 1.02


def render_sample(settings: SceneSettings, index: int) -> Sample:
    """Uses OpenGL, so call it only in a render worker."""
    stage = Stage(settings, index, *herd_member(settings, index, 0))
    herd, spread = [stage.main], min(max(0.45 / (stage.drawn("fill") or 1), 1), 3)  # a wide view has more room
    for member in range(1, stage.herd_size):
        heading = stage.heading + stage.layout.normal(0, 70)
        herd.append(_join_herd(herd, herd_member(settings, index, member)[0], heading, spread, stage.layout))
    together = settings.overrides.occluders is not None and settings.overrides.herd
    subject = np.concatenate([actor.vertices[::5] for actor in (herd if together else herd[:1])])
    everyone = np.concatenate([actor.vertices[::20] for actor in herd])
    scenery = stage.scenery(stage.camera(subject, everyone), subject, everyone)
    return replace(scenery.render(herd), origin=stage.origin)


def posed_actor(settings: SceneSettings, index: int) -> Actor:
    """A sample's main animal in its pose, at the origin and facing +x."""
    return herd_member(settings, index, 0)[0]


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
