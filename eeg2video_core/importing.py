"""Import the heavy libraries quickly."""

import gc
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
