"""The names of splits, however people spell them."""

import re

TRAIN, VALIDATION, TEST = "train", "validation", "test"
_SPELLINGS = {
    "train": TRAIN, "training": TRAIN, "val": VALIDATION, "valid": VALIDATION, "validation": VALIDATION,
    "dev": "dev", "test": TEST, "testing": TEST,
}  # fmt: skip


def split_in(name: str) -> str | None:
    """The split that a file or folder name speaks of: `ap10k-val-split1` gives "validation"."""
    return next((_SPELLINGS[word] for word in re.findall("[a-z]+", name.lower()) if word in _SPELLINGS), None)


def split_role(split: str | None) -> str:
    """What a record's split is for: TRAIN, VALIDATION or TEST. A name that says nothing, or none, is TRAIN."""
    named = split_in(split or "") or TRAIN
    return VALIDATION if named == "dev" else named
