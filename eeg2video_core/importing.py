"""Import the heavy libraries quickly."""

import gc
import sys
from importlib import import_module
from types import ModuleType


def import_quickly(name: str) -> ModuleType:
    """They make a million objects that all stay, and looking among those for garbage takes a third of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.unfreeze()  # which leaves them in the oldest generation, where they are seldom looked at
        if collecting:
            gc.enable()


def import_page() -> ModuleType:
    """diffusers imports peft and transformers if it finds them, for features that the page never asks of it.

    Hiding them meanwhile saves a second. We import them ourselves when they are needed.
    """
    hidden = [name for name in ("peft", "transformers") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return import_quickly("eeg2video_app.page")
    finally:
        for name in hidden:
            del sys.modules[name]
