"""Guessing a model's body plan and true size."""

import numpy as np

from spac.animals.gltf.skinned_mesh import SkinnedMesh
from spac.animals.rigs.bones import Layout
from spac.animals.rigs.joints import choose_bones, leg_misfit, limb_chain
from spac.core.meshes import elevation_of
from spac.core.pose import TAIL
from spac.core.skeleton import canonical_name

# Metres from the ground to the back.
_USUAL_HEIGHTS = {"hoofed": 1.35, "pawed": 0.6, "primate": 0.6}
_PLAUSIBLE = 1.7  # a file's own size is believed if it is within this factor of the usual one
# Whole words in a file's names that give away its plan and height.
_KINDS = (
    ("hoofed", 3.0, "giraffe elephant"),
    ("hoofed", 1.5, "horse camel moose elk bison buffalo rhino rhinoceros hippo"),
    ("hoofed", 1.3, "hoof hooves zebra pony donkey cow bull ox cattle"),
    ("hoofed", 1.0, "deer stag antelope llama alpaca tapir"),
    ("hoofed", 0.7, "sheep goat gazelle pig boar"),
    ("pawed", 1.0, "lion tiger bear panda"),
    ("pawed", 0.65, "paw paws claw claws dog wolf coyote hyena leopard cheetah jaguar panther puma lynx"),
    ("pawed", 0.3, "fox cat badger raccoon rabbit"),
    ("primate", 0.9, "gorilla ape chimp chimpanzee bonobo orangutan"),
    ("primate", 0.5, "monkey baboon macaque gibbon lemur"),
)


def guess_plan(layout: Layout) -> str:
    if layout.upright:
        return "primate"
    return named_plan(layout.bones.model) or _shaped_plan(layout)


def named_plan(model: SkinnedMesh) -> str | None:
    named = _named_kind(model)
    return named[0] if named else None


def guess_height(model: SkinnedMesh, plan: str, as_filed: float) -> float:
    """glTF is meant to be in metres, but many files are not."""
    named = _named_kind(model)
    usual = named[1] if named and named[0] == plan else _USUAL_HEIGHTS[plan]
    return round(float(as_filed), 2) if usual / _PLAUSIBLE <= as_filed <= usual * _PLAUSIBLE else usual


def _named_kind(model: SkinnedMesh) -> tuple[str, float] | None:
    """Bone names are no guide: a common rig for any quadruped has a bone called HorseLink."""
    document = model.document
    parts = [str(part.get("name")) for kind in ("meshes", "materials", "animations") for part in document.all(kind)]
    for names in ([document.title], [str(document.json["asset"].get("extras"))], parts):
        words = {word for name in names for word in canonical_name(name).split("_")}
        kinds = [(plan, height) for plan, height, hints in _KINDS if not words.isdisjoint(hints.split())]
        if len({plan for plan, _ in kinds}) == 1:
            return kinds[0]
    return None


def _shaped_plan(layout: Layout) -> str:
    """Primates have fingers and stand on their heels. Hoofed animals have high wrists and ankles, small feet,
    thin tails and muzzles that point down."""
    misfits = {plan: leg_misfit(layout, plan) for plan in _USUAL_HEIGHTS}
    has_fingers = layout.limbs[0].sum() >= len(limb_chain(layout, 0)) + 6
    if has_fingers and misfits["primate"] < 0.7 * misfits["pawed"] < misfits["hoofed"]:
        return "primate"
    chosen, back = choose_bones(layout, "pawed"), layout.belly_and_back[1]
    leg = layout.skin_of(layout.limbs[2])
    foot = np.ptp(leg[leg[:, 1] <= leg[:, 1].min() + 0.06 * back, 0]) / back
    votes = [(misfits["hoofed"] - misfits["pawed"]) / 6, (foot - 0.13) / 0.07]
    if TAIL[0] in chosen:
        votes.append(float(layout.bones.areas @ layout.tree.branch(chosen[TAIL[0]]) > 0.1))
    if "head" in chosen:
        skull = layout.skin_of(layout.tree.branch(chosen["head"]))
        muzzle = skull[skull[:, 0] >= np.percentile(skull[:, 0], 70)]
        votes.append((elevation_of(np.median(muzzle, axis=0) - layout.positions[chosen["head"]]) + 15) / 12)
    return "pawed" if np.clip(votes, -1.5, 1.5).sum() > 0 else "hoofed"
