"""Pictures with their skeletons, as HTML: one large, and thumbnails. page.js names the points."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image

from spac.core.arrays import Array
from spac.core.keypoints import Keypoints
from spac.inference.overlays import MIN_DRAWN_SCORE
from spac.ui.cache import Cache

_LONGEST_SIDE = 1600  # pixels sent to the browser
_KEYS = {
    "left": "the animal's left", "right": "its right", "middle": "midline",
    "middle covered": "hidden from view", "middle unsure": "unsure",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Slide:
    """One picture in a viewer. `size` is the width and height that the keypoints refer to."""

    file: Path
    size: tuple[int, int]
    keypoints: Keypoints
    caption: str

    @classmethod
    def of(cls, image: Array, keypoints: Keypoints, caption: str, cache: Cache) -> "Slide":
        small = Image.fromarray(image)
        small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        return cls(Path(cache.picture(np.asarray(small), "picture")), image.shape[1::-1], keypoints, caption)


def viewer(slides: Sequence[Slide]) -> str:
    figures = "".join(
        f'<figure style="--picture:url({_address(slide.file)})"{" hidden" * bool(index)}>'
        f"{_drawing(slide, large=True)}<figcaption>{escape(slide.caption)}</figcaption></figure>"
        for index, slide in enumerate(slides)
    )
    thumbnails = "".join(
        f'<button class="thumbnail" aria-pressed="{str(not index).lower()}" aria-label="{escape(slide.caption)}">'
        f"{_drawing(slide, large=False)}</button>"
        for index, slide in enumerate(slides)
    )
    return f'<div class="viewer">{figures}{f"<nav>{thumbnails}</nav>" if len(slides) > 1 else ""}</div>'


def video_viewer(file: Path) -> str:
    return f'<div class="viewer"><video src="{_address(file)}" controls autoplay loop muted playsinline></video></div>'


def downloads(files: Mapping[str, Path]) -> str:
    """A link for each file, by its title."""
    links = (f'<a href="{_address(file)}" download="{escape(file.name)}">{title}</a>' for title, file in files.items())
    return f'<div class="downloads">{"".join(links)}</div>' if files else ""


def legend(*, labels: bool) -> str:
    """What the colours mean. Only predictions have unsure points."""
    kinds = [kind for kind in _KEYS if not (labels and "unsure" in kind)]
    keys = "".join(f'<span><i class="{kind}"></i>{_KEYS[kind]}</span>' for kind in kinds)
    return f'<p class="legend">{keys}</p>'


def _address(file: Path) -> str:
    return f"gradio_api/file={quote(file.as_posix())}"


def _drawing(slide: Slide, *, large: bool) -> str:
    (width, height), found = slide.size, slide.keypoints
    animals = "".join(
        # Distant animals get finer marks.
        f'<g style="--scale:{np.clip(2 * np.nan_to_num(box[2:]).max() / max(width, height), 0.55, 1):.2f}">'
        f"{''.join(_marks(found, animal, points=large))}</g>"
        for animal, box in enumerate(found.boxes)
    )
    return (
        f'<svg viewBox="0 0 {width} {height}" preserveAspectRatio="xMidYMid {"meet" if large else "slice"}">'
        f'<image href="{_address(slide.file)}" width="{width}" height="{height}"/>{animals}</svg>'
    )


def _marks(found: Keypoints, animal: int, *, points: bool) -> Iterator[str]:
    skeleton, placed, seen = found.skeleton, found.labelled[animal], found.seen[animal]
    scores = None if found.scores is None else found.scores[animal]
    sure = placed if scores is None else placed & (scores >= MIN_DRAWN_SCORE)
    sides = [side if (side := key.partition("_")[0]) in ("left", "right") else "middle" for key in skeleton.keys]
    places = [f"{x:.1f} {y:.1f}" for x, y in found.xy[animal]]
    for a, b in skeleton.edges:
        if sure[a] and sure[b]:
            yield f'<path class="bone {sides[a if sides[b] == "middle" else b]}" d="M{places[a]}L{places[b]}"/>'
    for index in np.flatnonzero(placed) if points else ():
        name = escape(skeleton.names[index].replace("_", " "))
        covered = not seen[index]
        detail = ("" if scores is None else f" · {scores[index]:.0%}") + " · hidden" * covered
        yield (
            f'<g class="point {sides[index]}{" covered" * covered}{" unsure" * (not sure[index])}"'
            f' transform="translate({places[index]})" data-name="{name}{detail}">'
            '<path d="M0 0h.001"/><path d="M0 0h.001"/></g>'
        )
