"""A model's materials, vertex colours and textures, packed into one coat."""

import io
import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from PIL import Image

from spac.animals.gltf.document import Document
from spac.animals.gltf.nodes import Primitive
from spac.animals.gltf.skinned_mesh import SkinnedMesh
from spac.core.animal import Coat
from spac.core.arrays import Array
from spac.core.errors import SpacError

MAX_TEXTURE_PIXELS = 8192**2
_CELL, _ATLAS, _MARGIN = 1024, 2048, 4  # pixels: the most for one texture, for all, and round each
_BORDERS = {33071: cv2.BORDER_REPLICATE, 33648: cv2.BORDER_REFLECT, 10497: cv2.BORDER_WRAP}


@dataclass(frozen=True, eq=False)
class _Paint:
    colors: Array  # (V, 4), linear
    uv: Array  # (V, 2)
    texture: int  # -1 for none
    cutoff: float  # what is less opaque than this is not drawn


def read_coat(model: SkinnedMesh) -> tuple[Coat, Array]:
    """The coat, and (F,) false for the faces that are see-through, such as the gaps in cards of fur."""
    paints = [_paint(model.document, piece) for piece in model.pieces]
    owners = np.repeat(np.arange(len(paints)), [len(paint.uv) for paint in paints])[model.kept]
    colors = np.vstack([paint.colors for paint in paints])[model.kept].clip(0, 1)
    uv = np.vstack([paint.uv for paint in paints])[model.kept]
    textures = np.array([paint.texture for paint in paints])[owners]

    used = np.unique(textures)
    columns = math.ceil(math.sqrt(len(used)))
    cell = max(min(_CELL, _ATLAS // columns) // 4 * 4, 4 * _MARGIN) if used.max() >= 0 else 4 * _MARGIN
    atlas = np.full((math.ceil(len(used) / columns) * cell, columns * cell, 4), 255, np.uint8)
    for place, texture in enumerate(used):
        top, left = place // columns * cell, place % columns * cell
        pixels = np.full(2, cell / 2)
        if texture >= 0:
            picture, pixels = _cell(model.document, texture, uv[textures == texture], cell)
            atlas[top : top + cell, left : left + cell] = picture
        uv[textures == texture] = (pixels + np.array([left, top])) / atlas.shape[1::-1]

    inside = np.array([[2, 2, 2], [4, 1, 1], [1, 4, 1], [1, 1, 4]]) / 6
    opacity = texels(atlas, inside @ uv[model.faces])[..., 3].mean(axis=1) / 255 * colors[model.faces, 3].mean(axis=1)
    solid = opacity >= np.array([paint.cutoff for paint in paints])[owners[model.faces[:, 0]]]
    srgb = np.where(colors <= 0.0031308, 12.92 * colors, 1.055 * colors ** (1 / 2.4) - 0.055)[:, :3]
    # Some converters mark the whole body as clear, which no one means.
    return Coat(srgb, uv, np.ascontiguousarray(atlas[..., :3])), solid | (solid.mean() < 0.05)


def texels(texture: Array, uv: Array) -> Array:
    """The texture's nearest pixels at (..., 2) coordinates."""
    x, y = np.moveaxis((uv % 1 * texture.shape[1::-1]).astype(int), -1, 0)
    return texture[y % texture.shape[0], x % texture.shape[1]]


def material_of(document: Document, piece: Primitive) -> dict[str, Any]:
    return document.json["materials"][piece.primitive["material"]] if "material" in piece.primitive else {}


def _paint(document: Document, piece: Primitive) -> _Paint:
    material, attributes = material_of(document, piece), piece.primitive["attributes"]
    if glossy := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        factor, reference = glossy.get("diffuseFactor"), glossy.get("diffuseTexture")
    else:
        metallic = material.get("pbrMetallicRoughness", {})
        factor, reference = metallic.get("baseColorFactor"), metallic.get("baseColorTexture")
    colors = np.ones((len(piece.rows), 4)) * (factor or 1)
    if "COLOR_0" in attributes:
        tints = document.array(attributes["COLOR_0"])[piece.rows]
        colors[:, : tints.shape[1]] *= tints
    cutoff = {"MASK": material.get("alphaCutoff", 0.5), "BLEND": 0.4}.get(material.get("alphaMode", ""), 0)
    change = (reference or {}).get("extensions", {}).get("KHR_texture_transform", {})
    channel = f"TEXCOORD_{change.get('texCoord', (reference or {}).get('texCoord', 0))}"
    if not reference or channel not in attributes:
        return _Paint(colors, np.zeros((len(colors), 2)), -1, cutoff)
    cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
    uv = document.array(attributes[channel])[piece.rows] * np.array(change.get("scale", (1.0, 1.0)))
    return _Paint(colors, uv @ [[cos, -sin], [sin, cos]] + change.get("offset", 0), reference["index"], cutoff)


def _cell(document: Document, index: int, uv: Array, size: int) -> tuple[Array, Array]:
    """The stretch of a texture that `uv` covers, repeats included, as a square; and `uv` in its pixels."""
    texture = document.json["textures"][index]
    sampler = document.json["samplers"][texture["sampler"]] if "sampler" in texture else {}
    low, span = uv.min(axis=0), np.maximum(np.ptp(uv, axis=0), 1e-3)
    scale = (size - 2 * _MARGIN) / span
    picture = _picture(document, (texture.get("extensions", {}).get("EXT_texture_webp") or texture)["source"])
    shape = np.minimum(picture.size, np.ceil(scale)).astype(int)
    source = cv2.resize(np.array(picture), shape.tolist(), interpolation=cv2.INTER_AREA)
    steps = shape / scale
    start = (low * shape) + (0.5 - _MARGIN) * steps - 0.5
    warp = np.column_stack([np.diag(steps), start])
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, _BORDERS[sampler.get("wrapS", 10497)]
    return cv2.warpAffine(source, warp, (size, size), flags=flags, borderMode=border), (uv - low) * scale + _MARGIN


def _picture(document: Document, index: int) -> Image.Image:
    """Unlike a photo, a texture keeps its transparency, and is never turned by its EXIF data."""
    data, name = document.picture(index), document.path.name
    try:
        picture = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP"))
        if picture.width * picture.height > MAX_TEXTURE_PIXELS:
            raise Image.DecompressionBombError
        if picture.mode.startswith("I"):
            return Image.fromarray((np.array(picture) >> 8).astype(np.uint8)).convert("RGBA")
        return picture.convert("RGBA")
    except Image.DecompressionBombError as error:
        raise SpacError(f"A texture of {name} has over {MAX_TEXTURE_PIXELS:,} pixels. Scale it down.") from error
    except (OSError, SyntaxError) as error:
        raise SpacError(
            f"Texture {index} of {name} is damaged, or is not PNG, JPEG or WebP. Export the model again."
        ) from error
