"""What the Generate tab asks of a render worker. Nothing here imports Gradio or torch."""

from dataclasses import dataclass, replace
from functools import lru_cache

from trimesh.exchange.gltf import export_glb

from spac.animals.gaits import BEHAVIOURS
from spac.animals.species import Species
from spac.core.sample import Sample
from spac.core.skeleton import AP10K, OPENMONKEY
from spac.synthesis.scene_settings import load_inputs
from spac.synthesis.scenes import SceneOverrides, SceneSettings, posed_mesh, render_sample


@dataclass(frozen=True)
class SceneChoice:
    """One picture of a built-in species, or of the rig at a path. Near numbers share bodies, which saves time."""

    species: str
    rig: str | None
    number: int
    overrides: SceneOverrides
    size: tuple[int, int] = (512, 512)


def render(scene: SceneChoice) -> Sample:
    """A behaviour that this animal lacks is drawn at random instead: the sample's origin names the one it has."""
    return render_sample(_settings(scene), scene.number)


def mesh_file(scene: SceneChoice) -> bytes:
    """The posed animal as GLB, one unit long and centred, so that one camera suits every species."""
    mesh = posed_mesh(_settings(scene), scene.number)
    mesh.apply_translation(-mesh.bounds.mean(axis=0))
    mesh.apply_scale(1 / mesh.extents.max())
    return export_glb(mesh.scene(), include_normals=True, tree_postprocessor=_make_matte)


def _make_matte(gltf: dict) -> None:
    """glTF's default material is metal."""
    gltf["materials"] = [{"pbrMetallicRoughness": {"metallicFactor": 0}, "doubleSided": True}]
    gltf["meshes"][0]["primitives"][0]["material"] = 0


def _settings(scene: SceneChoice) -> SceneSettings:
    bare = SceneSettings(animals=(scene.rig,)) if scene.rig else SceneSettings(species=(scene.species,))
    plan, behaviours = _abilities(bare)
    overrides = scene.overrides if scene.overrides.behaviour in behaviours else replace(scene.overrides, behaviour=None)
    return replace(bare, skeleton=OPENMONKEY if plan == "primate" else AP10K, overrides=overrides, size=scene.size)


@lru_cache(maxsize=64)
def _abilities(settings: SceneSettings) -> tuple[str, frozenset[str]]:
    [kind] = load_inputs(settings).kinds
    return kind.plan, frozenset(BEHAVIOURS[kind.plan]).difference(kind.never if isinstance(kind, Species) else ())
