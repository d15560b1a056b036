"""Small rigged animals made of tubes, and ways to rewrite any glTF file without changing the animal in it."""

import base64
import copy
import io
import json
import struct
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


@dataclass(frozen=True)
class Bone:
    parent: str | None
    start: tuple
    end: tuple
    radius: float  # 0 for a bone without skin


def chain(parent, names, points, radii):
    names = names.split()
    parents = [parent, *names]
    return {
        name: Bone(parents[at], *ends, radii[at])
        for at, (name, ends) in enumerate(zip(names, pairwise(points), strict=True))
    }


def both_sides(parent, names, points, radii):
    bones = {}
    for side, sign in (("left", -1), ("right", 1)):
        sided = " ".join(f"{side}_{name}" for name in names.split())
        bones |= chain(parent.format(side=side), sided, [(x, y, sign * z) for x, y, z in points], radii)
    return bones


def horse():
    """Bones are named after the joints that they should go to, and the animal faces +x."""
    fore = [
        (0.5, 1.3, 0.16),
        (0.6, 1.1, 0.17),
        (0.48, 0.88, 0.17),
        (0.5, 0.45, 0.16),
        (0.5, 0.15, 0.16),
        (0.52, 0, 0.16),
    ]
    hind = [(-0.5, 1.25, 0.17), (-0.38, 0.9, 0.18), (-0.58, 0.52, 0.16), (-0.56, 0.15, 0.16), (-0.54, 0, 0.16)]
    return (
        chain(
            None,
            "pelvis spine chest",
            [(-0.65, 1.15, 0), (-0.2, 1.12, 0), (0.25, 1.12, 0), (0.65, 1.15, 0)],
            [0.28] * 3,
        )
        | chain(
            "chest",
            "neck upper_neck head",
            [(0.65, 1.2, 0), (0.85, 1.45, 0), (1.05, 1.7, 0), (1.45, 1.4, 0)],
            [0.16, 0.13, 0.11],
        )
        | chain(
            "pelvis",
            "tail_base tail_middle tail_end",
            [(-0.68, 1.33, 0), (-0.82, 1.15, 0), (-0.86, 0.92, 0), (-0.87, 0.7, 0)],
            [0.04] * 3,
        )
        | both_sides("head", "ear", [(1.05, 1.78, 0.07), (1.05, 1.92, 0.09)], [0.025])
        | both_sides("chest", "scapula shoulder elbow carpus front_fetlock", fore, [0.12, 0.12, 0.07, 0.045, 0.05])
        | both_sides("pelvis", "hip stifle hock hind_fetlock", hind, [0.14, 0.09, 0.045, 0.05])
    )


def ape():
    """Upright, with its arms straight out."""
    arm = [(0, 1.35, 0.04), (0, 1.35, 0.2), (-0.02, 1.35, 0.55), (0, 1.35, 0.88), (0, 1.35, 1.05)]
    leg = [(0, 0.75, 0.11), (0.02, 0.42, 0.12), (0, 0.09, 0.12), (0.14, 0.04, 0.12), (0.24, 0.04, 0.12)]
    return (
        chain(
            None,
            "pelvis spine chest neck head",
            [(0, y, 0) for y in (0.72, 0.95, 1.15, 1.4, 1.48, 1.72)],
            [0.17, 0.17, 0.18, 0.07, 0.12],
        )
        | both_sides("chest", "scapula shoulder elbow carpus", arm, [0.07, 0.06, 0.05, 0.04])
        | both_sides("pelvis", "hip stifle hock hind_fetlock", leg, [0.08, 0.06, 0.04, 0.04])
    )


def rehung(bones, names, parent="root"):
    """The same bones, with some hung from a skinless root as IK controls are."""
    root = {"root": Bone(None, (0, 0, 0), (0, 0.1, 0), 0)}
    return root | {
        name: replace(bone, parent=parent) if name in names or bone.parent is None else bone
        for name, bone in bones.items()
    }


@dataclass
class Toy:
    bones: dict
    fused: tuple = ()
    data: bytearray = field(default_factory=bytearray)

    def __post_init__(self):
        self.names = [name for name in self.bones if name not in self.fused]
        self.json = {
            "asset": {"version": "2.0"}, "accessors": [], "bufferViews": [], "meshes": [], "materials": [], "nodes": [],
        }  # fmt: skip
        for name in self.names:
            bone, parent = self.bones[name], self.carrier(self.bones[name].parent)
            offset = np.subtract(bone.start, self.bones[parent].start if parent else 0)
            children = [at for at, other in enumerate(self.names) if self.carrier(self.bones[other].parent) == name]
            self.json["nodes"].append({"name": name, "translation": offset.tolist(), "children": children})
        unbind = np.tile(np.eye(4), (len(self.names), 1, 1))
        unbind[:, 3, :3] = [np.negative(self.bones[name].start) for name in self.names]
        self.json["skins"] = [
            {"joints": list(range(len(self.names))), "inverseBindMatrices": self.add(unbind.reshape(-1, 16))}
        ]
        self.tubes({name: bone for name, bone in self.bones.items() if bone.radius})

    def carrier(self, name):
        return self.carrier(self.bones[name].parent) if name in self.fused else name

    def add(self, values, kind="<f4"):
        values = np.asarray(values, kind).reshape(len(values), -1)
        self.json["bufferViews"].append({"buffer": 0, "byteOffset": len(self.data), "byteLength": values.nbytes})
        self.data += values.tobytes()
        accessor = {
            "bufferView": len(self.json["bufferViews"]) - 1,
            "count": len(values),
            "type": _TYPES[values.shape[1]],
        }
        self.json["accessors"].append(accessor | {"componentType": {"<f4": 5126, "<u2": 5123, "<u4": 5125}[kind]})
        return len(self.json["accessors"]) - 1

    def tubes(self, bones, material=None, uv=(0.5, 0.5), skinned=True, parent=None):
        """Add a mesh of closed tubes, each following the bone of its name."""
        points, faces, slots = [], [], []
        for name, bone in bones.items():
            axis = np.subtract(bone.end, bone.start)
            turn = Rotation.align_vectors([axis], [(0, 0, 1)])[0]
            circle = turn.apply([(np.cos(angle), np.sin(angle), 0) for angle in np.arange(8) * np.pi / 4])
            grid = len(points) + np.arange(7 * 8).reshape(7, 8)
            for along, size in zip((0, 0, 0.25, 0.5, 0.75, 1, 1), (0, 1, 1, 1, 1, 1, 0), strict=True):
                points += list(bone.start + along * axis + size * bone.radius * circle)
            a, b, c, d = grid[:-1], np.roll(grid[:-1], -1, 1), np.roll(grid[1:], -1, 1), grid[1:]
            faces += list(np.stack([a, b, c, a, c, d], axis=-1).ravel())
            slots += [(self.names.index(self.carrier(name)) if skinned else 0, 0, 0, 0)] * grid.size
        attributes = {"POSITION": self.add(points), "TEXCOORD_0": self.add([uv] * len(points))}
        if skinned:
            attributes |= {"JOINTS_0": self.add(slots, "<u2"), "WEIGHTS_0": self.add([(1, 0, 0, 0)] * len(points))}
        primitive = {"attributes": attributes, "indices": self.add(faces, "<u4")}
        if material is not None:
            self.json["materials"].append(material)
            primitive["material"] = len(self.json["materials"]) - 1
        self.json["meshes"].append({"primitives": [primitive]})
        self.json["nodes"].append({"mesh": len(self.json["meshes"]) - 1} | ({"skin": 0} if skinned else {}))
        if parent:
            self.json["nodes"][self.names.index(parent)]["children"].append(len(self.json["nodes"]) - 1)
        return self

    def texture(self, pixels):
        buffer = io.BytesIO()
        Image.fromarray(np.array(pixels, np.uint8)).save(buffer, "PNG")
        self.json.setdefault("images", []).append({"uri": data_uri(buffer.getvalue())})
        self.json.setdefault("textures", []).append({"source": len(self.json["images"]) - 1})
        return {"index": len(self.json["textures"]) - 1}

    def clip(self, name, turns, interpolation="LINEAR"):
        """Add a clip of one second in which bones go from rest to these rotation vectors, in degrees."""
        samplers, channels = [], []
        for bone, turn in turns.items():
            keys = Rotation.from_rotvec([(0, 0, 0), turn], degrees=True).as_quat()
            if interpolation == "CUBICSPLINE":
                keys = np.stack([0 * keys, keys, 0 * keys], axis=1).reshape(-1, 4)
            channels.append({"sampler": len(samplers), "target": {"node": self.names.index(bone), "path": "rotation"}})
            samplers.append({"input": self.add([0, 1]), "output": self.add(keys), "interpolation": interpolation})
        self.json.setdefault("animations", []).append({"name": name, "samplers": samplers, "channels": channels})
        return self

    def save(self, path, uri=None):
        document = self.json | {"buffers": [{"byteLength": len(self.data)}]}
        if path.suffix == ".gltf":
            document["buffers"][0]["uri"] = uri or data_uri(self.data)
        return write(path, document, bytes(self.data))


def data_uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def write(path, document, binary=b""):
    text = json.dumps(document).encode()
    if path.suffix == ".glb":
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
        text = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
    path.write_bytes(text)
    return path


def disguised(source, folder, seed):
    """A copy with no names, its nodes shuffled, turned any way and at any scale."""
    rng, data = np.random.default_rng(seed), Path(source).read_bytes()
    length = struct.unpack_from("<I", data, 12)[0] if source.suffix == ".glb" else None
    document = json.loads(data[20 : 20 + length] if length else data)
    document["asset"] = {"version": "2.0"}
    for item in (
        item for items in document.values() if isinstance(items, list) for item in items if isinstance(item, dict)
    ):
        item.pop("name", None)
        if "uri" in item and not item["uri"].startswith("data:"):
            item["uri"] = data_uri((source.parent / item["uri"]).read_bytes())
    nodes = document["nodes"]
    children = {child for node in nodes for child in node.get("children", ())}
    nodes.append({
        "children": [node for node in range(len(nodes)) if node not in children],
        "rotation": Rotation.random(random_state=rng).as_quat().tolist(),
        "scale": [10 ** rng.uniform(-2, 2)] * 3,
        "translation": rng.normal(size=3).tolist(),
    })  # fmt: skip
    old = rng.permutation(len(nodes))
    new = np.argsort(old).tolist()
    document["nodes"] = [copy.copy(nodes[index]) for index in old]
    for node in document["nodes"]:
        node["children"] = sorted(new[child] for child in node.get("children", ()))
    for skin in document["skins"]:
        skin["joints"] = [new[joint] for joint in skin["joints"]]
        skin.pop("skeleton", None)
    for channel in (channel for clip in document.get("animations", ()) for channel in clip["channels"]):
        channel["target"]["node"] = new[channel["target"]["node"]]
    document |= {"scene": 0, "scenes": [{"nodes": [new[-1]]}]}
    return write(folder / f"x{seed}{source.suffix}", document, data[28 + length :] if length else b"")
