"""How near a mesh with its bones stripped comes to its true rig: `python -m spac.benchmarks.plain_meshes FILE...`."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from trimesh.visual import TextureVisuals
from trimesh.visual.color import to_rgba
from trimesh.visual.material import PBRMaterial

from spac.animals.rigs.bones import LIMBS
from spac.animals.rigs.rig import Rig, open_rig
from spac.core.animal import Animal
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.meshes import distances, vertex_areas
from spac.core.pose import JOINT_INDEX, TAIL
from spac.core.skeleton import AP10K, OPENMONKEY
from spac.synthesis.rig_preview import rig


@dataclass(frozen=True)
class Score:
    plan: str
    errors: dict[str, float]  # by keypoint, as shares of the length from nose to root of tail
    drag: float  # the largest weight that one leg has on skin that truly is another's


def save_stripped(animal: Animal, vertices: Array, path: Path, seed: int) -> Path:
    """A GLB with the coat and nothing else, turned any way and at any scale."""
    rng, coat = np.random.default_rng(seed), animal.coat
    skin = TextureVisuals(coat.uv * (1, -1) + (0, 1), PBRMaterial(baseColorTexture=Image.fromarray(coat.texture)))
    skin.vertex_attributes["color"] = to_rgba(coat.colors.clip(0, 1) ** 2.2)
    turned = vertices @ Rotation.random(random_state=rng).as_matrix().T * 10 ** rng.uniform(-2, 2)
    trimesh.Trimesh(turned, animal.faces, visual=skin, process=False).export(path)
    return path


def score(fit: Rig, truth: Animal) -> Score:
    """The two bodies at rest are laid on each other by their skin, less the tail."""
    model, found = fit.layout.bones.model, fit.animal
    rows = model.pieces[0].rows[model.kept]
    weights = truth.weights[rows]
    areas = vertex_areas(found.vertices, found.faces) * (_share(weights, TAIL) < 0.1)
    picks = np.random.default_rng(0).choice(len(rows), 4000, p=areas / areas.sum())
    motion = trimesh.registration.procrustes(found.vertices[picks], truth.vertices[rows[picks]], reflection=False)[0]
    ours = dict(zip(found.anchors.names, trimesh.transform_points(found.anchors.points, motion), strict=True))
    true = dict(zip(truth.anchors.names, truth.anchors.points, strict=True))
    length, skeleton = distances(true["nose"], true["root_of_tail"]), OPENMONKEY if truth.plan == "primate" else AP10K
    pairs = [(leg, other) for leg in LIMBS for other in LIMBS if leg != other]
    drag = max(_share(found.weights, leg)[_share(weights, other) > 0.9].max() for leg, other in pairs)
    return Score(found.plan, {name: float(distances(ours[name], true[name]) / length) for name in skeleton.keys}, drag)


def _share(weights: Array, joints: tuple[str, ...]) -> Array:
    return weights[:, [JOINT_INDEX[joint] for joint in joints]].sum(axis=1)


def main(files: list[str]) -> None:
    for seed, file in enumerate(files):
        with tempfile.TemporaryDirectory() as folder:
            try:
                true = open_rig(file)
                plain = save_stripped(true.animal, true.layout.vertices, Path(folder) / "mesh.glb", seed)
                rig(plain)
                result = score(open_rig(plain), true.animal)
            except SpacError as error:
                print(f"{file}: {error}")
                continue
        errors, worst = np.array(list(result.errors.values())), max(result.errors, key=result.errors.__getitem__)
        print(
            f"{file}: {result.plan} for {true.animal.plan}, mean {errors.mean():.1%}, worst {errors.max():.1%}",
            f"({worst}), {(errors <= 0.05).sum()} of {len(errors)} within 5%, drag {result.drag:.2f}",
        )


if __name__ == "__main__":
    main(sys.argv[1:])
