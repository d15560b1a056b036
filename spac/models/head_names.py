"""Whose keypoints someone else's checkpoint predicts.

Human COCO and AP-10K both have 17, so a head is used only when something states its keypoints' names.
"""

import re
from pathlib import Path
from typing import Any

from spac.core.errors import SpacError
from spac.core.skeleton import AP10K, Skeleton

_HUMAN_JOINTS = {"left_wrist", "left_ankle"}
_PRIMATE_DATA = re.compile("macaque|monkey|chimp|primate", re.IGNORECASE)


def listed_names(path: Path, count: int) -> list[str]:
    """The names in a text file, one to a line. The one word `ap10k` stands for all of AP-10K's."""
    try:
        names = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    except UnicodeError as error:
        raise SpacError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    names = list(AP10K.names) if [name.lower() for name in names] == ["ap10k"] else names
    if len(names) != count:
        raise SpacError(f"{path} names {len(names)} keypoints, one to a line, but the model has {count}.")
    return names


def mmpose_recipe(meta: dict[str, Any]) -> str:
    """The text of the mmpose config that trained the checkpoint."""
    return str(meta.get("cfg") or meta.get("config") or "")


def stated_names(config: dict[str, Any], meta: dict[str, Any]) -> list[str]:
    """The names that transformers' config or mmpose's notes give, if any."""
    labels = config.get("id2label") or (meta.get("dataset_meta") or {}).get("keypoint_id2name")
    if labels:
        return [str(labels[index]) for index in sorted(labels, key=int)]
    datasets = set(re.findall(r"type\s*=\s*['\"](\w+)Dataset['\"]", mmpose_recipe(meta)))
    return list(AP10K.names) if datasets and datasets <= {"AnimalAP10K", "AP10K"} else []


def objection(names: list[str], count: int, meta: dict[str, Any]) -> str | None:
    """Why a head with these stated names cannot be taken for an animal's."""
    if len(names) != count or names[0] == "LABEL_0":
        return f"nothing in it shows that its {count} keypoints are an animal's, and most such heads are human."
    keys = set(Skeleton.from_names(names).keys)
    dataset = str((meta.get("dataset_meta") or {}).get("dataset_name"))
    if keys >= _HUMAN_JOINTS and not any("tail" in key for key in keys) and not _PRIMATE_DATA.search(dataset):
        return "its keypoints are human."
    return None
