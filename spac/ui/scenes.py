"""What the Generate tab asks of a render worker. Nothing here imports Gradio or torch."""

from dataclasses import dataclass, replace
from functools import lru_cache

from PIL import Image
from trimesh import Trimesh
from trimesh.exchange.gltf import export_glb
from trimesh.visual import TextureVisuals
from trimesh.visual.color import to_rgba
from trimesh.visual.material import PBRMaterial

from spac.animals.gaits import BEHAVIOURS
from spac.animals.species import Species
from spac.core.sample import Sample
from spac.core.skeleton import AP10K, OPENMONKEY
from spac.synthesis.scene_settings import load_inputs
from spac.synthesis.scenes import SceneOverrides, SceneSettings, posed_actor, render_sample


@dataclass(frozen=True)
class SceneChoice:
    """One picture of a built-in species, or of the rig at a path. Near numbers share bodies, which saves time."""

    species: str
    rig: str | None
    number: int
    overrides: SceneOverrides
    size: tuple[int, int] = (512, 512)
    backgrounds: str | None = None  # a folder


def render(scene: SceneChoice) -> Sample:
    """A behaviour that this animal lacks is drawn at random instead: the sample's origin names the one it has."""
    return render_sample(_settings(scene), scene.number)


def mesh_file(scene: SceneChoice) -> bytes:
    """The posed animal as GLB, one unit long and centred, so that one camera suits every species."""
    actor = posed_actor(_settings(scene), scene.number)
    coat = actor.animal.coat
    matte = PBRMaterial(baseColorTexture=Image.fromarray(coat.texture), metallicFactor=0, doubleSided=True)
    skin = TextureVisuals(coat.uv * (1, -1) + (0, 1), matte)  # trimesh counts rows from the bottom
    skin.vertex_attributes["color"] = to_rgba(coat.colors.clip(0, 1) ** 2.2)  # glTF keeps these linear
    mesh = Trimesh(actor.vertices, actor.animal.faces, visual=skin, process=False)
    mesh.apply_translation(-mesh.bounds.mean(axis=0))
    mesh.apply_scale(1 / mesh.extents.max())
    return export_glb(mesh.scene(), include_normals=True)


def _settings(scene: SceneChoice) -> SceneSettings:
    bare = SceneSettings(animals=(scene.rig,)) if scene.rig else SceneSettings(species=(scene.species,))
    plan, behaviours = _abilities(bare)
    overrides = scene.overrides if scene.overrides.behaviour in behaviours else replace(scene.overrides, behaviour=None)
    skeleton = OPENMONKEY if plan == "primate" else AP10K
    return replace(bare, skeleton=skeleton, overrides=overrides, size=scene.size, backgrounds=scene.backgrounds)


@lru_cache(maxsize=64)
def _abilities(settings: SceneSettings) -> tuple[str, frozenset[str]]:
    [kind] = load_inputs(settings).kinds
    return kind.plan, frozenset(BEHAVIOURS[kind.plan]).difference(kind.never if isinstance(kind, Species) else ())
