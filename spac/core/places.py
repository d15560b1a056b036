"""Where a keypoint sits on a body, in terms that hold for any species or rig."""

from dataclasses import dataclass, fields, replace
from typing import Any

from spac.core.errors import SpacError
from spac.core.skeleton import SKELETONS, Skeleton, canonical_name

PARTS = ("head", "neck", "trunk", "tail", "left_front_leg", "right_front_leg", "left_back_leg", "right_back_leg")
BODY_SIDES = ("middle", "top", "bottom", "left", "right", "front", "back")
_OPPOSITE = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class Place:
    """A spot on a `part` or at a built-in `keypoint`, and a `shift` from there."""

    part: str | None = None
    along: float = 0.5  # from 0 to 1: the trunk from shoulders to tail, and the other parts away from the trunk
    side: str = "middle"  # inside the part, or on its skin
    keypoint: str | None = None
    shift: tuple[float, float, float] = (0, 0, 0)  # forward, up and right at rest, as shares of the back's height

    @classmethod
    def parse(cls, name: str, given: Any) -> "Place":
        """The place of the keypoint `name`, from a skeleton file's table or the name of a built-in keypoint."""

        def require(holds: Any, fault: str) -> None:
            if not holds:
                raise SpacError(f"The place of {name} {fault}.")

        given = {"keypoint": given} if isinstance(given, str) else given
        known = [field.name for field in fields(cls)]
        require(isinstance(given, dict) and given.keys() <= set(known), f"must be a table of: {', '.join(known)}")
        words = {key: canonical_name(str(given[key])) for key in ("part", "side", "keypoint") if key in given}
        place = cls(**given | words)
        require(bool(place.part) != bool(place.keypoint), "needs either a part or a keypoint")
        require(place.part or given.keys() <= {"keypoint", "shift"}, "is at a keypoint, which takes only a shift")
        for key, choices in (("part", PARTS), ("side", BODY_SIDES), ("keypoint", SKELETONS["full"].keys)):
            word = words.get(key, choices[0])
            require(word in choices, f"has the unknown {key} {given.get(key)!r}. Choose from {', '.join(choices)}")
        require(_is_within(place.along, 0, 1), "needs a number from 0 to 1 for along")
        three = isinstance(place.shift, list | tuple) and len(place.shift) == 3
        require(three and all(_is_within(step, -2, 2) for step in place.shift), "needs 3 numbers from -2 to 2 as shift")
        return replace(place, shift=(place.shift[0], place.shift[1], place.shift[2]))

    def to_dict(self) -> dict[str, Any]:
        """The inverse of `parse`."""
        spot = {"part": self.part, "along": self.along, "side": self.side} if self.part else {"keypoint": self.keypoint}
        return spot | ({"shift": list(self.shift)} if any(self.shift) else {})

    def __str__(self) -> str:
        spot = f"{self.part}, {self.along:.0%} along, {self.side}" if self.part else f"the built-in {self.keypoint}"
        words = zip(self.shift, (("back", "forward"), ("down", "up"), ("left", "right")), strict=True)
        moves = [f"{abs(step):.0%} {ways[step > 0]}" for step, ways in words if abs(step) > 0.005]
        return spot + (f", moved {', '.join(moves)}" if moves else "")

    def mirrored(self) -> "Place":
        """The same place on the body's other side."""
        part, keypoint = (name and mirrored_name(name) for name in (self.part, self.keypoint))
        forward, up, right = self.shift
        return Place(part, self.along, mirrored_name(self.side), keypoint, (forward, up, 0 - right))


Places = tuple[tuple[str, Place], ...]  # by canonical keypoint name, in a form that can be hashed


def mirrored_name(name: str) -> str:
    return "_".join(_OPPOSITE.get(word, word) for word in name.split("_"))


def places_on(skeleton: Skeleton, given: dict[str, Place]) -> Places:
    """The places of a skeleton's keypoints. One of a left and right pair is enough to place both."""
    by_key = {canonical_name(name): place for name, place in given.items()}
    if stray := [name for name in given if canonical_name(name) not in skeleton.keys]:
        raise SpacError(f"The skeleton file has a place for {stray[0]}, which is not among its names.")
    partners = zip(skeleton.keys, (skeleton.keys[index] for index in skeleton.mirror_order), strict=True)
    return tuple(
        (key, by_key.get(key) or by_key[other].mirrored()) for key, other in partners if {key, other} & {*by_key}
    )


def _is_within(value: Any, low: float, high: float) -> bool:
    return type(value) in (int, float) and low <= value <= high
