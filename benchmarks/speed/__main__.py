"""Print each row as it is measured. Name some parts to run only those. Run it on an idle Linux machine.

The parts: [clip] [diffusion] [person] [training] [release] [cutting] [start] [commands] [tabs] [crowd]
"""

import os
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import torch

from benchmarks.speed.measure import Timing, in_a_process
from eeg2video_core.device import best_device, fast_dtype


def part(name: str) -> ModuleType:
    """Imported only if it runs, so that a part needs no other part's packages."""
    return import_module(f"benchmarks.speed.{name}")


@cache
def stock(guidance: float) -> Timing:
    return in_a_process(part("diffusion").stock, guidance)


PARTS = {
    "clip": lambda scratch: part("clip").rows(stock(1), scratch),
    "diffusion": lambda _: part("diffusion").rows(stock(part("diffusion").GUIDANCE)),
    "person": lambda scratch: part("data").person_rows(scratch),
    "training": lambda _: part("training").rows(),
    "release": lambda scratch: part("release").rows(scratch),
    "cutting": lambda scratch: part("data").cutting_rows(scratch),
    "start": lambda scratch: part("clip").start_rows(scratch),
    "commands": lambda scratch: part("wide").command_rows(scratch),
    "tabs": lambda scratch: part("wide").tab_rows(scratch),
    "crowd": lambda scratch: part("crowd").rows(scratch),
}

if __name__ == "__main__":
    print(f"Computing with {torch.backends.cpu.get_cpu_capability()}, in int8 and {fast_dtype(best_device())}.")
    print("| Work | Baseline | Ours | Ratio | |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(EEG2VIDEO_HOME=scratch, EEG2VIDEO_AHEAD="0")  # nothing is cached
            print(*PARTS[name](Path(scratch)), sep="\n", flush=True)
