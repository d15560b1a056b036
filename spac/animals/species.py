"""Species as data. Lengths are fractions of the shoulder height, and angles are degrees above level."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from spac.animals.gaits import BEHAVIOURS
from spac.core.errors import SpacError
from spac.core.toml_files import read_toml, toml_line, toml_value

_RECORDS = Path(__file__).with_name("records")
SPECIES_NAMES = tuple(sorted(path.stem for path in _RECORDS.glob("*.toml")))

Size = Annotated[float, Field(ge=0.005, le=3)]
Extent = Annotated[float, Field(ge=0, le=3)]
Offset = Annotated[float, Field(ge=-1, le=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Factor = Annotated[float, Field(ge=0.3, le=3)]
Angle = Annotated[float, Field(ge=-180, le=180)]
Color = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
Station = tuple[Offset, Extent, Size]  # forward of the trunk's end, height, radius


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Trunk(_Record):
    length: Size
    depth: Size
    width: Size
    rump_height: Size
    belly: Offset = 0  # sag below the chest; negative tucks the waist up
    back: Offset = 0  # rise of the middle of the back; negative dips
    hump: Extent = 0
    udder: Extent = 0


class Neck(_Record):
    length: Size
    angle: Angle
    base_depth: Size
    top_depth: Size
    width: Factor = 0.65  # as a share of its depth
    dewlap: Extent = 0
    mobility: Share = 1


class Head(_Record):
    length: Size
    angle: Angle
    depth: Size
    width: Size
    muzzle_depth: Size
    muzzle_width: Size
    skull: Share = 0.45  # share of the length that is braincase
    stop: Offset = 0  # step down from forehead to muzzle
    eye_along: Share = 0.35
    eye_drop: Share = 0.22
    eye_facing: Angle = 10  # 0 looks sideways and 90 ahead
    eye_size: Size = 0.015
    proboscis: Extent = 0


class Ears(_Record):
    length: Size
    width: Size
    spread: Angle = 20  # 0 is upright, 90 sideways, more hangs down
    sweep: Extent = 0.2  # backward, for each unit outward
    roundness: Share = 0.2
    drop: Share = 0.1


class Legs(_Record):
    front: tuple[Station, Station, Station, Station, Station, Station]
    hind: tuple[Station, Station, Station, Station, Station]
    length: Factor = 1
    thickness: Factor = 1
    slimness: Factor = 0.75  # shanks against their joints
    hoof: Extent = 0


class Tail(_Record):
    length: Size
    thickness: Size
    angle: Angle = -70
    curl: Angle = 0
    drop: Extent = 0.07  # of its root below the top of the rump
    hair: Extent = 0
    hair_from: Share = 0.7


class Mane(_Record):
    style: Literal["none", "upright", "hanging", "ruff"] = "none"
    length: Extent = 0
    chance: Share = 1


class Horn(_Record):
    along: Share  # its place on the head
    length: Size
    radius: Size
    paired: bool = True
    drop: Share = 0
    lean: Angle = 0  # forward from square to the face
    spread: Angle = 0
    curve: Annotated[float, Field(ge=-400, le=400)] = 0  # forward, from root to tip
    flare: Angle = 0  # outward, from root to tip
    taper: Share = 0.92
    tines: Annotated[int, Field(ge=0, le=8)] = 0
    color: Color = "#8c8068"
    chance: Share = 1


class Markings(_Record):
    colors: Annotated[tuple[Color, ...], Field(min_length=1)]
    pattern: Literal["plain", "stripes", "patches", "spots", "rosettes", "network"] = "plain"
    pattern_colors: Annotated[tuple[Color, ...], Field(min_length=1)] = ("#1a1614",)
    pattern_size: Size = 0.1
    pattern_cover: Share = 0.5
    weight: Annotated[float, Field(gt=0, le=1e6)] = 1  # how often this coat is chosen


class Skin(_Record):
    gloss: Share = 0.1
    fur: Annotated[float, Field(ge=0, le=0.3)] = 0
    fleece: Annotated[float, Field(ge=0, le=0.2)] = 0  # depth of wool or thick fur, which hides the body's shape
    wrinkles: Share = 0
    pale_belly: Share = 0
    dark_legs: Share = 0  # this and the next two are chances
    white_marks: Share = 0
    tack: Share = 0
    muzzle_colors: tuple[Color, ...] = ()
    face_colors: tuple[Color, ...] = ()
    hair_colors: tuple[Color, ...] = ()
    head_colors: tuple[Color, ...] = ()  # half of all individuals take this and the next
    limb_colors: tuple[Color, ...] = ()
    eye_colors: tuple[Color, ...] = ()


def _known_behaviour(name: str) -> str:
    if name not in (known := sorted(set().union(*BEHAVIOURS.values()))):
        raise ValueError(f"{name!r} is not one of {', '.join(known)}")
    return name


class Species(_Record):
    name: Annotated[str, Field(pattern=r"^\w[\w -]{0,59}$")]
    plan: Literal["hoofed", "pawed", "primate"]
    height: Annotated[float, Field(ge=0.02, le=8)]  # metres at the shoulder
    variety: Annotated[float, Field(ge=0, le=3)] = 1  # how much individuals differ
    never: tuple[Annotated[str, AfterValidator(_known_behaviour)], ...] = ()
    trunk: Trunk
    neck: Neck
    head: Head
    ears: Ears
    legs: Legs
    tail: Tail
    mane: Mane = Mane()
    horns: Annotated[tuple[Horn, ...], Field(max_length=8)] = ()
    skin: Skin = Skin()
    coats: Annotated[tuple[Markings, ...], Field(min_length=1)]
    breeds: Annotated[tuple["Species", ...], Field(max_length=32)] = ()  # each is drawn as often as the record itself


def load_species(source: str | Path) -> Species:
    """A built-in species by name, or a user's own from a TOML file."""
    if Path(source).suffix.lower() != ".toml":
        return _built_in(str(source))
    return _read(Path(source))


def species_text(fields: dict[str, Any]) -> str:
    """A species file, with a line for each table and each coat."""
    lines = [toml_line(key, value) for key, value in fields.items() if key != "coats"]
    return "\n".join([*lines, "coats = [", *(f"    {toml_value(coat)}," for coat in fields["coats"]), "]", ""])


@cache
def _built_in(name: str) -> Species:
    key = name.strip().lower().replace("_", "-").replace(" ", "-")
    if key not in SPECIES_NAMES:
        raise SpacError(f"Unknown species {name!r}. Choose from {', '.join(SPECIES_NAMES)}, or give a .toml file.")
    return _read(_RECORDS / f"{key}.toml")


def _read(path: Path) -> Species:
    fields = {"name": path.stem} | read_toml(path)
    if "base" in fields:
        fields = _merged(_built_in(str(fields.pop("base"))).model_dump(exclude={"breeds"}), fields)
    if isinstance(breeds := fields.pop("breeds", []), list):  # a file gives only what each breed changes
        shared = {key: fields[key] for key in ("name", "plan") if key in fields}
        breeds = [_merged(fields, breed) | shared if isinstance(breed, dict) else breed for breed in breeds]
    try:
        return Species.model_validate(fields | {"breeds": breeds})
    except ValidationError as error:
        first = error.errors()[0]
        hint = ' Start from a built-in species with a line such as base = "horse".' * (first["type"] == "missing")
        raise SpacError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}.{hint}") from error


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    tables = {key for key, value in changes.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: base[key] | changes[key] for key in tables}
