"""One picture as a Parquet row, and back."""

import json
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from spac.core.arrays import Array
from spac.core.images import encode_image
from spac.core.keypoints import Keypoints
from spac.core.pose import JOINTS
from spac.core.sample import Geometry, Sample
from spac.core.skeleton import Skeleton

Row = dict[str, Any]

ID_LISTS = ("animal_ids", "track_ids", "category_ids")

_PICTURE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])  # how `datasets` stores an Image
_MATRIX = pa.list_(pa.list_(pa.float64()))
_MATRICES = pa.list_(_MATRIX)
_LABEL_TYPES = {
    "species": pa.list_(pa.string()),
    "boxes": _MATRIX,
    "keypoints": _MATRICES,
    "visibility": pa.list_(pa.list_(pa.int8())),
    "scores": _MATRIX,
    "index": pa.int64(),
    "id": pa.string(),  # ids are JSON, so that 7 and "7" stay apart
    **dict.fromkeys(ID_LISTS, pa.list_(pa.string())),
    "name": pa.string(),
    "split": pa.string(),
    "width": pa.int32(),
    "height": pa.int32(),
}
_RENDER_TYPES = {
    "mask": _PICTURE,
    "depth": _PICTURE,
    "depth_unit": pa.float64(),
    "background": _PICTURE,
    "keypoints_3d": _MATRICES,
    "intrinsics": _MATRIX,
    "world_to_camera": _MATRIX,
    "poses": _MATRICES,
    "origin": pa.string(),
}
_TYPES = {"image": _PICTURE, **_LABEL_TYPES, **_RENDER_TYPES}
LABEL_COLUMNS = list(_LABEL_TYPES)

_GEOMETRY = ("intrinsics", "world_to_camera", "keypoints_3d", "poses")
_FINEST_DEPTH = 0.001
_IDS_PER_PICTURE = 1000  # a mask holds at most 255 animals


def schema_of(columns: Iterable[str]) -> pa.Schema:
    """The schema of some columns, with the note that makes `datasets` decode the pictures."""
    wanted = set(columns)
    types = {name: kind for name, kind in _TYPES.items() if name in wanted}
    features = {name: {"_type": "Image"} for name, kind in types.items() if kind == _PICTURE}
    return pa.schema(types, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def picture(encoded: bytes) -> Row:
    return {"bytes": encoded, "path": None}


def encode_keypoints(keypoints: Keypoints) -> Row:
    return {
        "boxes": keypoints.boxes.tolist(),
        "keypoints": keypoints.xy.tolist(),
        "visibility": keypoints.visibility.tolist(),
        "scores": None if keypoints.scores is None else keypoints.scores.tolist(),
    }


def decode_keypoints(row: Row, skeleton: Skeleton) -> Keypoints:
    shape = (len(row["boxes"]), len(skeleton))
    return Keypoints(
        skeleton,
        np.array(row["keypoints"], float).reshape(*shape, 2),
        np.array(row["visibility"], np.int8).reshape(shape),
        np.array(row["boxes"], float).reshape(-1, 4),
        None if row["scores"] is None else np.array(row["scores"], float).reshape(shape),
    )


def encode_appearance(sample: Sample) -> Row:
    """The columns that painting changes."""
    return {"image": picture(encode_image(sample.image, "JPEG")), "origin": json.dumps(sample.origin, sort_keys=True)}


def encode_sample(sample: Sample) -> Row:
    """A row with everything in the sample. Its name and ids follow from the index in its origin."""
    index = sample.origin.get("index", 0)
    row: Row = dict.fromkeys(_TYPES) | encode_keypoints(sample.keypoints) | encode_appearance(sample)
    row.update(
        species=list(sample.species),
        index=index,
        id=json.dumps(index),
        animal_ids=[json.dumps(index * _IDS_PER_PICTURE + animal + 1) for animal in range(len(sample.species))],
        name=f"{index:06d}.jpg",
        width=sample.image.shape[1],
        height=sample.image.shape[0],
    )
    if sample.mask is not None:
        row["mask"] = _encode_layer(sample.mask)
    if sample.depth is not None:
        row["depth_unit"] = max(_FINEST_DEPTH, float(sample.depth.max()) / np.iinfo(np.uint16).max)
        row["depth"] = _encode_layer(np.round(sample.depth / row["depth_unit"]).astype(np.uint16))
    if sample.background is not None:
        row["background"] = picture(encode_image(sample.background, "JPEG"))
    if sample.geometry is not None:
        row.update({name: getattr(sample.geometry, name).tolist() for name in _GEOMETRY})
    return row


def decode_sample(row: Row, skeleton: Skeleton) -> Sample:
    """The inverse of `encode_sample`, but for JPEG's loss and depth's rounding."""
    return Sample(
        image=_decode(row["image"], cv2.IMREAD_COLOR_RGB),
        keypoints=decode_keypoints(row, skeleton),
        species=tuple(row["species"]),
        mask=_decode(row["mask"]) if row.get("mask") else None,
        depth=_decode(row["depth"]).astype(np.float32) * row["depth_unit"] if row.get("depth") else None,
        background=_decode(row["background"], cv2.IMREAD_COLOR_RGB) if row.get("background") else None,
        geometry=_decode_geometry(row, skeleton) if row.get("intrinsics") else None,
        origin=json.loads(row.get("origin") or "{}"),
    )


def _decode_geometry(row: Row, skeleton: Skeleton) -> Geometry:
    return Geometry(
        np.array(row["intrinsics"]),
        np.array(row["world_to_camera"]),
        np.array(row["keypoints_3d"]).reshape(-1, len(skeleton), 3),
        np.array(row["poses"]).reshape(-1, len(JOINTS), 3),
    )


def _encode_layer(layer: Array) -> Row:
    return picture(cv2.imencode(".png", layer)[1].tobytes())


def _decode(cell: Row, mode: int = cv2.IMREAD_UNCHANGED) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(cell["bytes"], np.uint8), mode))
