"""The device to run on, and the fastest number format that it has hardware for."""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from spac.core.errors import SpacError
from spac.core.processes import own_cores, process_rank

log = logging.getLogger(__name__)

_warn_once = cache(log.warning)
_INSTALL_TORCH = "with the command from https://pytorch.org/get-started/locally/"


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else the best one here. Under `accelerate launch`, each process takes its own GPU."""
    told_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower()  # set by `accelerate launch`
    name = "cpu" if told_cpu == "true" else name
    try:
        device = torch.device(name) if name else _best_device()
    except RuntimeError as error:
        raise SpacError(f"{name!r} is not a device. Try cpu, cuda or mps.") from error
    if device.type != "cpu" and device.type != (best := _best_device().type):
        fault = device.type == "cuda" and why_card_is_unusable()
        raise SpacError(fault or f"This machine has no {device.type} device. Try {best}.")
    if told_cpu == "false" and device.type == "cpu" and torch.get_num_threads() == 1:
        torch.set_num_threads(own_cores())  # without --cpu, the launcher expects a GPU and allows one thread
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", process_rank(local=True).number % torch.cuda.device_count())
    if device.type == "cuda" and device.index >= torch.cuda.device_count():
        raise SpacError(f"This machine has no {device}. Its last GPU is cuda:{torch.cuda.device_count() - 1}.")
    return device


def _best_device() -> torch.device:
    if fault := why_card_is_unusable():
        _warn_once(fault)
        return torch.device("cpu")
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def why_no_gpu(name: str | None = None) -> str | None:
    """One line on why `choose_device(name)` is the CPU, or None if it is not."""
    if choose_device(name).type != "cpu":
        return None
    return "The CPU was asked for." if name else why_card_is_unusable() or "This machine has no GPU."


def why_card_is_unusable() -> str | None:
    """The cause and the remedy, where there is an NVIDIA card that the installed torch cannot use."""
    if torch.cuda.is_available():
        if not torch.version.cuda or _has_kernels(torch.cuda.get_device_capability(), torch.cuda.get_arch_list()):
            return None
        return (
            f"torch {torch.__version__} has no code for this machine's {torch.cuda.get_device_name()}."
            f" Install a build for an older CUDA if the card is old, or a newer one if it is new, {_INSTALL_TORCH}"
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (card := _nvidia_card()):
        return None
    if not torch.version.cuda:
        return f"This machine's {card} is unused, as the installed torch has no CUDA. Reinstall it {_INSTALL_TORCH}"
    return (
        f"This machine's {card} is unused: torch needs a driver for CUDA {torch.version.cuda}, and `nvidia-smi` shows"
        f" what yours has. Update the driver, or install torch for an older CUDA {_INSTALL_TORCH}"
    )


def _has_kernels(capability: tuple[int, int], built: list[str]) -> bool:
    """Machine code (sm) serves later cards of its own generation, and PTX (compute) serves all later ones."""
    found = filter(None, (re.match(r"(sm|compute)_(\d+)(\d)", name) for name in built))
    targets = [(one[1], (int(one[2]), int(one[3]))) for one in found]
    return not targets or any(
        oldest <= capability and (kind == "compute" or oldest[0] == capability[0]) for kind, oldest in targets
    )


def _nvidia_card() -> str | None:
    if not (tool := shutil.which("nvidia-smi")):
        return None
    try:
        listing = subprocess.check_output([tool, "--query-gpu=name", "--format=csv,noheader"], text=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    return listing.strip().partition("\n")[0] or None


@contextmanager
def explaining_full_gpu() -> Iterator[None]:
    """Turn torch's page on allocators into one line."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise SpacError("The GPU is out of memory. Close other programs that use it, or add --device cpu.") from error


def batch_size(device: torch.device) -> int:
    """The crops to predict at once. On a CPU, a few stay in the cache."""
    return 4 if device.type == "cpu" else 64


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware computes in it. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """A context in which networks compute in `dtype`."""
    lowered = dtype != torch.float32
    return torch.autocast(device.type, dtype if lowered else None, enabled=lowered)
