"""Reconstruct the video a person watched from their EEG. Each public name is imported when it is first used."""

import os
from typing import Any

from eeg2video_core.importing import import_quickly

# After each product NumPy's idle threads spin for a tenth of a second, on the cores that torch needs next.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")

_HOMES = {
    "InputError": "errors",
    "Lesion": "config",
    "Reading": "config",
    "Recipe": "config",
    "Settings": "config",
    "Pipeline": "pipeline",
    "Plan": "evaluation.held_out",
    "decode": "api",
    "evaluate": "api",
    "read_epochs": "api",
    "train": "api",
    "inspect": "receipt",
    "score": "evaluation.clips",
    "simulate": "studies.simulated_download",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_quickly(f"{__name__}.{_HOMES[name]}"), name)
