"""Print each row as it is measured. Name some parts to run only those. Run it on an idle Linux machine.

python -m benchmarks.speed [clip] [diffusion] [cleaning] [training] [cutting] [start] [commands] [tabs] [crowd]
"""

import os
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from benchmarks.speed.measure import Timing, in_a_process


def part(name: str) -> ModuleType:
    """Imported only if it runs, so that a part needs no other part's packages."""
    return import_module(f"benchmarks.speed.{name}")


@cache
def stock(guidance: float) -> Timing:
    return in_a_process(part("diffusion").stock, guidance)


PARTS = {
    "clip": lambda scratch: part("clip").rows(stock(1), scratch),
    "diffusion": lambda _: part("diffusion").rows(stock(part("diffusion").GUIDANCE)),
    "cleaning": lambda scratch: part("data").cleaning_rows(scratch),
    "training": lambda _: part("training").rows(),
    "cutting": lambda scratch: part("data").cutting_rows(scratch),
    "start": lambda scratch: part("clip").start_rows(scratch),
    "commands": lambda scratch: part("wide").command_rows(scratch),
    "tabs": lambda scratch: part("wide").tab_rows(scratch),
    "crowd": lambda scratch: part("wide").crowd_rows(scratch),
}

if __name__ == "__main__":
    print("| Work | Baseline | Ours | Ratio | |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["EEG2VIDEO_HOME"] = scratch  # nothing is cached
            print(*PARTS[name](Path(scratch)), sep="\n", flush=True)
