"""What a keypoint network is made of."""

from dataclasses import dataclass, replace
from pathlib import Path

from spac.core.errors import SpacError

CONFIG_FILE, WEIGHTS_FILE, FORMAT_VERSION = "config.json", "model.safetensors", 2
NO_WEIGHTS = "none"
LARGEST_SIZE = 1024
STARTERS = {"starter": "dinov2-small", "starter-base": "dinov2-base"}  # they ship with SPAC, on these backbones
STARTERS_FOLDER = Path(__file__).parent

# Each backbone, and the pretrained weights that it starts from unless others are named.
BACKBONES = {
    "dinov2-small": "facebook/dinov2-small",
    "dinov2-base": "facebook/dinov2-base",
    "dinov2-large": "facebook/dinov2-large",
    "vitpose-small": "usyd-community/vitpose-plus-small",
    "vitpose-base": "facebook/vit-mae-base",
    "vitpose-large": "facebook/vit-mae-large",
    "hrnet-w18": "timm/hrnet_w18.ms_aug_in1k",
    "hrnet-w32": "timm/hrnet_w32.ms_in1k",
    "hrnet-w48": "timm/hrnet_w48.ms_in1k",
    "resnet-18": "timm/resnet18.a1_in1k",
}


def model_source(source: str | Path) -> str | Path:
    """A starter's folder for its name. Anything else stays as it is."""
    return STARTERS_FOLDER / source if source in STARTERS else source


@dataclass(frozen=True)
class _Family:
    size: int
    stride: int
    padding: float
    decoders: tuple[str, ...]  # the default first


_FAMILIES = {
    "dinov2": _Family(224, 14, 1.06, ("fused", "classic", "simple")),
    "vitpose": _Family(256, 16, 1.25, ("classic", "simple", "fused")),
    "hrnet": _Family(256, 32, 1.25, ("direct",)),
    "resnet": _Family(160, 16, 1.1, ("direct",)),
}
DECODERS = _FAMILIES["vitpose"].decoders


@dataclass(frozen=True)
class ModelConfig:
    """Fields left empty or zero take the backbone's own default."""

    backbone: str = "dinov2-small"
    weights: str = ""  # the pretrained backbone: a Hub id, a folder, a file or "none"
    decoder: str = ""
    size: int = 0  # the crop's height in pixels
    aspect: float = 1.0  # the crop's width over its height
    padding: float = 0.0  # the crop's side over the box's
    grid: str = "centres"  # where heatmap cells lie in the crop; see `heatmaps.cells_to_crop`
    # The rest is for transformers.
    rank: int = 16  # of the adapters; 0 trains the backbone's own weights
    first_adapted_block: int = 0
    blocks: int = 0  # keep only this many
    taps: tuple[int, ...] = (-5, -3, -1)  # the blocks that the fused decoder reads
    decoder_width: int = 256  # of the fused decoder
    trimmed: bool = False  # predict from only the patches round the box
    classifier: bool = False  # tell what is in view, and the body plan

    def __post_init__(self) -> None:
        if self.backbone not in BACKBONES:
            raise SpacError(f"There is no backbone named {self.backbone!r}. Choose from: {', '.join(BACKBONES)}.")
        family = _FAMILIES[self.family]
        object.__setattr__(self, "weights", str(self.weights) or BACKBONES[self.backbone])
        object.__setattr__(self, "decoder", self.decoder or family.decoders[0])
        object.__setattr__(self, "size", self.size or family.size)
        object.__setattr__(self, "padding", self.padding or family.padding)
        object.__setattr__(self, "taps", tuple(self.taps))
        if self.decoder not in family.decoders:
            raise SpacError(f"{self.backbone} has no {self.decoder} decoder. It has: {', '.join(family.decoders)}.")
        if self.size % family.stride or not 2 * family.stride <= self.size <= LARGEST_SIZE:
            raise SpacError(
                f"{self.backbone} needs a crop size that is a multiple of {family.stride}, "
                f"from {2 * family.stride} to {LARGEST_SIZE}, not {self.size}."
            )
        if self.trimmed and self.family != "dinov2":
            raise SpacError(f"{self.backbone} cannot predict from trimmed crops.")
        if min(self.rank, self.first_adapted_block, self.blocks) < 0:
            raise SpacError("The adapter rank and block numbers cannot be negative.")

    @property
    def family(self) -> str:
        """One of dinov2, vitpose, hrnet and resnet."""
        return self.backbone.partition("-")[0]

    @property
    def crop_size(self) -> tuple[int, int]:
        """Width and height in pixels."""
        stride = _FAMILIES[self.family].stride
        return round(self.size * self.aspect / stride) * stride, self.size

    @property
    def heatmap_size(self) -> tuple[int, int]:
        """Width and height in cells: four to a transformer's patch, or one to four pixels of the others."""
        patch = 14 if self.family == "dinov2" else 16
        width, height = self.crop_size
        return 4 * width // patch, 4 * height // patch

    def shrunk(self, share: float) -> "ModelConfig":
        """The same, with the possible crop whose side is nearest to this share of ours."""
        stride = _FAMILIES[self.family].stride
        return replace(self, size=stride * max(2, round(share * self.size / stride)))

    def window(self, box_width: float, box_height: float) -> tuple[int, int]:
        """The height and width of the crop's middle that prediction reads, for a box of this size in the crop."""
        (width, height), pair = self.crop_size, 2 * _FAMILIES[self.family].stride
        if not self.trimmed:
            return height, width
        # Patches go in pairs, one from each side, and the box keeps a margin of half a patch.
        rows, columns = (max(0, int(room / pair - 0.5)) for room in (height - box_height, width - box_width))
        return height - rows * pair, width - columns * pair


@dataclass(frozen=True)
class TransformerShape:
    """The facts about a vision transformer that its pretrained weights settle."""

    width: int
    depth: int
    heads: int
    patch: int
    mlp_width: int
    class_token: bool = True
    layer_scale: bool = False
    patch_padding: int = 0
    epsilon: float = 1e-6
    unit_range: bool = False  # pixels scaled to -1..1, not by ImageNet's mean and deviation


@dataclass(frozen=True)
class Pin:
    """One version of a Hub repository's weights."""

    sha256: str  # of the weights file, as the Hub shows it
    revision: str | None = None  # the commit that holds it; a copy in a folder does not tell
