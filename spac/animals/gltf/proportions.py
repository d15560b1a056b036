"""What is usual for each body plan. Legs run from the top down, as in `FORELEG` and `HIND_LEG`."""

from spac.animals.gltf.layout import Layout

# Where the joints of the foreleg and hind leg lie, on the scale of `Layout.levels`.
_LEVELS = {
    "hoofed": ((1.75, 1.4, 1.08, 0.56, 0.16), (1.65, 1.12, 0.64, 0.16)),
    "pawed": ((1.75, 1.42, 1.0, 0.32, 0.1), (1.62, 1.0, 0.48, 0.1)),
    "primate": ((1.8, 1.45, 0.8, 0.15, 0.04), (1.55, 0.85, 0.17, 0.04)),
    "upright": ((0.95, 0.8, 0.5, 0.2, 0.09), (1.0, 0.55, 0.14, 0.05)),
}
# Degrees by which the bone below each joint but the last leans toward the tail, when the animal stands square.
LEANS = {
    "hoofed": ((-25, 35, 0, 0), (-22, 28, 0)),
    "pawed": ((-25, 30, 0, -10), (-20, 35, 0)),
    "primate": ((0, 15, -8, -65), (-28, 25, -70)),
}


def usual_levels(layout: Layout, plan: str, limb: int) -> tuple[float, ...]:
    return _LEVELS["upright" if layout.upright else plan][limb // 2]
