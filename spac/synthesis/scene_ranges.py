"""The ranges that a picture's camera and scene are drawn from, and the presets for kinds of camera."""

from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

from spac.core.errors import SpacError

Range = float | tuple[float, float]  # one value, or the lowest and the highest
Names = str | tuple[str, ...]

MOST_IN_A_HERD = 12
LIMITS = {
    "elevation": (-20, 90), "azimuth": (-360, 360), "distance": (0.1, 1000), "fill": (0.02, 3), "lens": (1, 120),
    "night": (0, 1), "herd": (1, MOST_IN_A_HERD), "cover": (0, 0.8), "sun_azimuth": (-360, 360),
    "sun_elevation": (0, 90),
}  # fmt: skip
MEANINGS = {
    "elevation": "degrees above the animal; 90 looks straight down",
    "azimuth": "degrees round the animal; 0 faces it, and 90 is at its left",
    "distance": "metres from the animal",
    "fill": "the share of the frame's width or height that the animal spans",
    "lens": "degrees of view along the frame's longer side",
    "habitat": "the scenery",
    "night": "the share of pictures taken at night, in grey",
    "behaviour": "what the animals do",
    "herd": "animals in a scene",
    "cover": "the share of the animal that plants or other things hide",
    "sun_azimuth": "degrees round the animal to the sun; 0 is behind the camera",
    "sun_elevation": "degrees of the sun above the horizon",
    "occluders": "whether things stand in front; either way the whole animal is in the frame",
}
FRAMING = ("fill", "lens", "distance")  # any two decide the third; the first gives way first


@dataclass(frozen=True)
class SceneOverrides:
    """Ranges to draw from evenly, or values to fix. None draws as a field photographer would. See `MEANINGS`."""

    behaviour: Names | None = None
    azimuth: Range | None = None
    elevation: Range | None = None
    sun_azimuth: Range | None = None
    sun_elevation: Range | None = None
    night: float | None = None
    herd: int | tuple[int, int] | None = None
    occluders: bool | None = None
    habitat: Names | None = None
    distance: Range | None = None
    fill: Range | None = None
    lens: Range | None = None
    cover: Range | None = None

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            values = several(value)
            if name in LIMITS:
                _require_range(name, values)
                values = tuple(int(end) if end % 1 == 0 else float(end) for end in values)  # NumPy's are not JSON
            elif not values:
                raise SpacError(f"--{name} needs at least one name.")
            values = tuple(dict.fromkeys(values))
            object.__setattr__(self, name, values if values[1:] else values[0])
        if self.given.keys() >= set(FRAMING):
            raise SpacError("Give at most two of --distance, --fill and --lens: any two decide the third.")

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def but(self, **changes: Any) -> "SceneOverrides":
        """With these ranges in place of its own. None changes nothing, and a new framing displaces an old one."""
        changes = {name: value for name, value in changes.items() if value is not None}
        if (self.given | changes).keys() >= set(FRAMING):
            changes = dict.fromkeys([name for name in FRAMING if name not in changes][:1]) | changes
        return replace(self, **changes)


def several(value: Any) -> tuple[Any, ...]:
    """A range's ends, or a list's names, of which there may be one or none."""
    return () if value is None else tuple(value) if isinstance(value, tuple | list) else (value,)


def _require_range(name: str, values: tuple[Any, ...]) -> None:
    (low, high), most = LIMITS[name], 1 if name == "night" else 2
    sound = all(
        isinstance(end, Real) and low <= float(end) <= high and (name != "herd" or end % 1 == 0) for end in values
    )
    if not (sound and 1 <= len(values) <= most and values[0] <= values[-1]):
        raise SpacError(
            f"--{name.replace('_', '-')} takes a {'whole ' * (name == 'herd')}number from {low} to {high}"
            f"{', or two with the lower first' * (most == 2)}, not {' '.join(map(repr, values)) or 'nothing'}."
        )


_ALL_ROUND = (-180, 180)
CAMERAS = {
    "field": SceneOverrides(),
    "camera-trap": SceneOverrides(
        elevation=(0, 20), azimuth=_ALL_ROUND, fill=(0.25, 1.1), lens=(38, 55), night=0.45, cover=(0, 0.25),
        habitat=("forest", "savanna", "meadow", "desert", "snowfield"),
        behaviour=("walking", "standing", "grazing", "trotting", "looking-back"),
    ),
    "overhead": SceneOverrides(
        elevation=(70, 90), azimuth=_ALL_ROUND, fill=(0.3, 0.85), lens=(25, 65), night=0.15, herd=(1, 3),
        habitat=("indoors", "farmyard", "meadow", "forest"),
    ),
    "drone": SceneOverrides(
        elevation=(50, 90), azimuth=_ALL_ROUND, fill=(0.1, 0.25), lens=(20, 55), night=0, herd=(1, 7),
        habitat=("savanna", "meadow", "desert", "snowfield"),
    ),
}  # fmt: skip


def camera_preset(name: str) -> SceneOverrides:
    if name not in CAMERAS:
        raise SpacError(f"Unknown camera {name!r}. Choose from {', '.join(CAMERAS)}.")
    return CAMERAS[name]
