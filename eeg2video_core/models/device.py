"""Which processor to use, and the fastest number format that it has."""

from functools import cache
from threading import RLock

import torch

BUILDING = RLock()
"""Held while a model is built: `from_pretrained` patches torch for the whole process, so two threads would clash."""


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and fast_dtype(device) == torch.bfloat16)
