"""The device to run on, and the fastest number format that it has hardware for."""

import torch

from spac.core.errors import SpacError
from spac.core.processes import process_rank


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else the best one here. Under `accelerate launch`, each process takes its own GPU."""
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        device = torch.device(name or best)
    except RuntimeError as error:
        raise SpacError(f"{name!r} is not a device. Try cpu, cuda or mps.") from error
    if device.type not in ("cpu", best.type):
        raise SpacError(f"This machine has no {device.type} device. Try {best.type}.")
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", process_rank(local=True).number % torch.cuda.device_count())
    return device


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware computes in it. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """A context in which networks compute in `dtype`."""
    lowered = dtype != torch.float32
    return torch.autocast(device.type, dtype if lowered else None, enabled=lowered)
