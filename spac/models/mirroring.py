"""Whether a skeleton's labels survive a mirror. Mirroring an unpaired left paw would teach that it is a right one."""

import re

from spac.core.skeleton import Skeleton

_SIDED = re.compile(r"left|right|(^|_)([lr]|[lr][fhb]|[fhb][lr]|near|far|off)(_|$)")
_PARTS = (
    "nose|snout|muzzle|mouth|lip|chin|jaw|beak|bill|tongue|forehead|head|poll|crown|skull|nape|neck|throat|mane|withers|"
    "chest|breast|sternum|thorax|belly|abdomen|body|torso|trunk|spine|back|dorsal|croup|rump|sacrum|pelvis|hip|tail|"
    "center|centre|centroid"
)
_PLACES = r"base|root|start|tip|end|top|bottom|upper|lower|middle|mid|front|rear|point|set|fin|of|the|\d"
# A whole name must be made of these words, so `back_base` is on the midline and `back_paw` is not.
_MIDLINE = re.compile(rf"(?:_|{_PLACES})*(?:{_PARTS})(?:_|{_PLACES}|{_PARTS})*")


def unmirrorable_names(skeleton: Skeleton) -> list[str]:
    """The keypoints with no mirror partner that may yet lie on one side of the body."""
    paired = {index for pair in skeleton.mirror_pairs for index in pair}
    # Someone who stated pairs that the names do not give away has also told us that the rest have none.
    derived = {frozenset(pair) for pair in Skeleton.from_names(skeleton.names).mirror_pairs}
    stated = any(frozenset(pair) not in derived for pair in skeleton.mirror_pairs)
    return [
        skeleton.names[index]
        for index, key in enumerate(skeleton.keys)
        if index not in paired and (_SIDED.search(key) or not (stated or _MIDLINE.fullmatch(key)))
    ]
