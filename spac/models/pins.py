"""Holding a saved model to the very backbone weights that it was trained on. On others its answers are noise."""

from collections.abc import Sequence
from pathlib import Path

from spac.core.errors import SpacError
from spac.core.outputs import file_digest
from spac.models.checkpoints import download_weights, find_weights, is_cached, local_copy
from spac.models.config import Pin

# What these repositories held when SPAC 0.1.0 saved models with no pin.
FIRST_PINS = {
    "facebook/dinov2-small": Pin(
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    ),
    "facebook/dinov2-base": Pin(
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841", "f9e44c814b77203eaa57a6bdbbd535f21ede1415"
    ),
    "google/vit-base-patch16-224": Pin(
        "1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d", "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3"
    ),
}
# A student saves all of its weights, and needs these only to start from.
STARTING_PINS = {
    "timm/resnet18.a1_in1k": Pin(
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612", "491b427b45c94c7fb0e78b5474cc919aff584bbf"
    ),
}


def pin_of(weights: Path) -> Pin:
    in_hub_cache = weights.parent.parent.name == "snapshots"
    return Pin(file_digest(weights).hex(), weights.parent.name if in_hub_cache else None)


def find_backbone(source: str, beside: Sequence[str], pin: Pin | None) -> Path:
    """A backbone's weights file, with any of the files `beside` it. With a pin, no other weights will do."""
    if pin is None:
        return find_weights(source, beside)
    if copy := local_copy(source):
        if pin_of(weights := find_weights(copy)).sha256 == pin.sha256:
            return weights
        version = f" --revision {pin.revision}" if pin.revision else ""
        raise SpacError(
            f"{weights} is not the backbone that this model was trained on. "
            f"Replace it: hf download {source}{version} --local-dir {copy}"
        )
    # The main branch will do if it has the same file: mirrors serve nothing else, and owners rewrite history.
    revisions = sorted(dict.fromkeys([pin.revision, None]), key=lambda revision: not is_cached(source, revision))
    for revision in revisions:
        try:
            if pin_of(weights := download_weights(source, beside, revision)).sha256 == pin.sha256:
                return weights
        except SpacError:
            if revision is None:
                raise
    raise SpacError(
        f"The weights of {source} have changed since this model was trained, and the old ones (SHA-256 {pin.sha256}) "
        "cannot be downloaded. Put a copy of them under SPAC_BACKBONES, or train the model again."
    )
