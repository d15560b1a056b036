"""The models and sampler settings behind each preset."""

from dataclasses import dataclass

STABLE_DIFFUSION = "stable-diffusion-v1-5/stable-diffusion-v1-5"
SOFT_EDGE_CONTROLNET = "lllyasviel/control_v11p_sd15_softedge"
HED_CONTROLNET = "lllyasviel/sd-controlnet-hed"
DEPTH_CONTROLNET = "lllyasviel/control_v11f1p_sd15_depth"
ANNOTATORS = "lllyasviel/Annotators"
LCM_LORA = "latent-consistency/lcm-lora-sdv1-5"
TINY_DECODER = "madebyollin/taesd"

HED_FILE = "ControlNetHED.pth"
LORA_FILE = "pytorch_lora_weights.safetensors"

# As each repository's card tags it.
LICENCES = {
    STABLE_DIFFUSION: "creativeml-openrail-m",
    SOFT_EDGE_CONTROLNET: "openrail",
    HED_CONTROLNET: "openrail",
    DEPTH_CONTROLNET: "openrail",
    ANNOTATORS: "other",
    LCM_LORA: "openrail++",
    TINY_DECODER: "mit",
}

MODEL_ROLES = ("diffusion_model", "controlnet", "hed", "depth_controlnet", "lora", "decoder")


@dataclass(frozen=True)
class PaintRecipe:
    """Everything that decides how a picture is painted. Each model is a Hub id or a folder."""

    diffusion_model: str = STABLE_DIFFUSION
    controlnet: str = SOFT_EDGE_CONTROLNET
    hed: str = ANNOTATORS
    depth_controlnet: str | None = None
    lora: str | None = None
    decoder: str | None = None
    scheduler: str = "UniPCMultistepScheduler"  # a class in diffusers
    half_precision: bool = True  # on a GPU; a CPU always works in float32
    resolution: int = 512  # pictures are painted at about this many pixels squared
    steps: int = 20
    guidance: float = 7.5
    control_scale: float = 1.0
    depth_scale: float = 0.5
    from_render: float | None = None  # the share of the steps that is run, starting from the render
    prompt: str = "a wildlife photograph of {species}, {habitat}, {time}, sharp focus, natural colours"
    negative_prompt: str = "cartoon, drawing, 3d render, toy, statue, deformed, extra legs, two heads, text"
    batch_size: int | None = None  # None fits it to the device's memory

    @property
    def models(self) -> dict[str, str]:
        """The source of each model in use, by role."""
        return {role: source for role in MODEL_ROLES if (source := getattr(self, role))}


PRESETS = {
    "default": PaintRecipe(),
    "paper": PaintRecipe(
        controlnet=HED_CONTROLNET,
        scheduler="DDIMScheduler",
        half_precision=False,
        resolution=768,
        steps=40,
        guidance=9.0,
        prompt="{species}, {time}",
        negative_prompt="",
        batch_size=1,
    ),
    # Guidance 1 switches off the unconditional pass, and with it the negative prompt.
    "fast": PaintRecipe(
        lora=LCM_LORA, decoder=TINY_DECODER, scheduler="LCMScheduler", steps=4, guidance=1.0, negative_prompt=""
    ),
}
