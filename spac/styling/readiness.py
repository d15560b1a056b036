"""Whether diffusion can run here, found without loading a model."""

from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

from spac.core.sources import hub_id, is_hub_id
from spac.styling.presets import HED_FILE, LORA_FILE
from spac.styling.settings import StyleSettings

_TELLING_FILES = {"diffusion_model": "model_index.json", "hed": HED_FILE, "lora": LORA_FILE}
_TIMEOUT_SECONDS = 5


def why_no_diffusion(settings: StyleSettings, *, no_gpu: str | None = None) -> str | None:
    """One line on what stands in the way, or None. It asks the Hub once for each model that is not on disk.

    Give the reason `no_gpu` if a CPU will not do and there is nothing else.
    """
    if no_gpu:
        return f"Diffusion on a CPU takes minutes for each picture. {no_gpu}"
    for role, source in settings.recipe.models.items():
        if not _within_reach(source, _TELLING_FILES.get(role, "config.json")):
            return f"The model {source} is not on this machine and cannot be downloaded."
    return None


def _within_reach(source: str, file: str) -> bool:
    if not is_hub_id(source):
        return Path(source).is_file() or Path(source, file).is_file()
    try:
        if not isinstance(try_to_load_from_cache(hub_id(source), file), str):
            get_hf_file_metadata(hf_hub_url(hub_id(source), file), timeout=_TIMEOUT_SECONDS)
    # Refusals, bad names and network faults come from three libraries, and all mean the same here.
    except Exception:
        return False
    return True
