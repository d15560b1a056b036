"""The keypoints of the animal datasets that mmpose publishes heads for, in the heads' order."""

from itertools import pairwise

from spac.core.skeleton import AP10K, Skeleton


def _skeleton(names: str, *chains: tuple[int, ...]) -> Skeleton:
    return Skeleton.from_names(names.split(), [edge for chain in chains for edge in pairwise(chain)])


# By mmpose's name for the dataset.
HEAD_SKELETONS = {
    "ap10k": AP10K,
    "macaque": _skeleton(
        "nose left_eye right_eye left_ear right_ear left_shoulder right_shoulder left_elbow right_elbow left_wrist"
        " right_wrist left_hip right_hip left_knee right_knee left_ankle right_ankle",
        (9, 7, 5, 3, 1, 0, 2, 4, 6, 8, 10), (1, 2), (15, 13, 11, 5, 6, 12, 14, 16), (11, 12),
    ),
    "animalpose": _skeleton(
        "L_Eye R_Eye L_EarBase R_EarBase Nose Throat TailBase Withers L_F_Elbow R_F_Elbow L_B_Elbow R_B_Elbow L_F_Knee"
        " R_F_Knee L_B_Knee R_B_Knee L_F_Paw R_F_Paw L_B_Paw R_B_Paw",
        (2, 0, 1, 3), (0, 4, 1), (4, 5, 7, 6), (16, 12, 8, 5, 9, 13, 17), (18, 14, 10, 6, 11, 15, 19),
    ),
    "horse10": _skeleton(
        "Nose Eye Nearknee Nearfrontfetlock Nearfrontfoot Offknee Offfrontfetlock Offfrontfoot Shoulder Midshoulder"
        " Elbow Girth Wither Nearhindhock Nearhindfetlock Nearhindfoot Hip Stifle Offhindhock Offhindfetlock"
        " Offhindfoot Ischium",
        (0, 1, 12, 16, 21, 17, 11, 10, 8, 9, 12), (2, 3, 4), (5, 6, 7), (13, 14, 15), (18, 19, 20),
    ),
    # mmpose calls the root of a tiger's tail "tail", which in OpenMonkey is the tip.
    "atrw": _skeleton(
        "left_ear right_ear nose right_shoulder right_front_paw left_shoulder left_front_paw right_hip right_knee"
        " right_back_paw left_hip left_knee left_back_paw root_of_tail center",
        (0, 2, 1), (2, 14, 13), (4, 3, 14, 5, 6), (9, 8, 7, 13, 10, 11, 12),
    ),
}  # fmt: skip
