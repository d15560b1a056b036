"""Where people put each keypoint on each body plan."""

import numpy as np

from spac.animals.frame import LEG_CHAINS, Frame
from spac.animals.masses import between, proboscis_path
from spac.core.animal import Anchors
from spac.core.arrays import Array
from spac.core.pose import JOINT_INDEX, JOINTS, SIDES

# A place on a leg counts joints from the top: 2.5 on a foreleg is halfway from elbow to carpus.
# On hoofed animals the names sit about one joint lower than anatomy; on primates they are the true joints.
LEG_PLACES = {
    "hoofed": {
        "front": {"shoulder": 1.95, "elbow": 3.0, "wrist": 4.0, "front_paw": 4.75},
        "hind": {"hip": 0.95, "knee": 2.0, "ankle": 3.0, "back_paw": 3.75},
    },
    "pawed": {
        "front": {"shoulder": 1.92, "elbow": 2.7, "wrist": 3.3, "front_paw": 4.4},
        "hind": {"hip": 0.88, "knee": 1.92, "ankle": 2.7, "back_paw": 3.4},
    },
    "primate": {
        "front": {"shoulder": 1.0, "elbow": 2.0, "wrist": 3.0, "front_paw": 3.8},
        "hind": {"hip": 0.0, "knee": 1.0, "ankle": 2.0, "back_paw": 2.7},
    },
}


def place_anchors(frame: Frame, eyes: dict[str, Array]) -> Anchors:
    """The AP-10K and OpenMonkeyChallenge keypoints, in shoulder heights."""
    species, at = frame.species, frame.points
    head, trunk, tail = species.head, species.trunk, species.tail
    nose = frame.on_head(head.length - 0.13 * head.muzzle_depth, head.stop + 0.27 * head.muzzle_depth)
    neck = between(at["neck"], at["upper_neck"], 0.8 if species.plan == "primate" else 0.4)
    crown = frame.on_head(0.45 * min(head.width, head.depth), 0.08 * head.depth)
    places = {  # name: point, the joint that carries it, reach
        "nose": (proboscis_path(frame)[-1] if head.proboscis else nose, "head", 0.9 * head.muzzle_width),
        "head": (crown, "head", 0.6 * head.width),
        "neck": (neck, "neck", 0.75 * max(trunk.width, species.neck.base_depth)),
        "root_of_tail": (at["tail_base"] + 0.4 * frame.tail_arch, "pelvis", 0.4 * trunk.width),
        "hip": (between(at["left_hip"], at["right_hip"], 0.5), "pelvis", 0.9 * trunk.width),
        "tail": (between(at["tail_end"], at["tail_tip"], 0.6) + frame.tail_arch, "tail_end", 2.5 * tail.thickness),
    }
    for side in SIDES:
        places[f"{side}_eye"] = (eyes[side], "head", 0.3 * head.width)
        for leg, leg_places in LEG_PLACES[species.plan].items():
            for name, place in leg_places.items():
                upper, lower = (f"{side}_{joint}" for joint in LEG_CHAINS[leg][int(place) :][:2])
                radius = np.interp(place % 1, (0, 1), (frame.radii[upper], frame.radii[lower]))
                places[f"{side}_{name}"] = (between(at[upper], at[lower], place % 1), upper, 1.5 * radius + 0.015)
    points, joints, reach = zip(*places.values(), strict=True)
    weights = np.eye(len(JOINTS), dtype=np.float32)[[JOINT_INDEX[joint] for joint in joints]]
    return Anchors(tuple(places), np.array(points), weights, np.array(reach))
