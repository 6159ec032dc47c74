"""Time and peak memory. Every contestant has a process of its own."""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from eeg2video_core.progress import listener


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float = 0.0
    result: Any = None


@dataclass(frozen=True)
class Row:
    work: str
    baseline: Timing
    ours: Timing
    remark: str = ""

    def __str__(self) -> str:
        sides = (f"{side.seconds:.3g} s, {side.gigabytes:.1f} GB" for side in (self.baseline, self.ours))
        ratio = f"{self.baseline.seconds / self.ours.seconds:.3g}×"
        return f"| {' | '.join([self.work, *sides, ratio, self.remark])} |"


def gigabytes(pid: int | str = "self", field: str = "VmHWM") -> float:
    """A process's peak memory, as Linux counts it. `VmRSS` is its memory now."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1e6 for line in lines if line.startswith(field)), 0.0)


def timed(work: Callable[..., Any], *arguments: Any) -> Timing:
    began = time.perf_counter()
    result = work(*arguments)
    return Timing(time.perf_counter() - began, gigabytes(), result)


def typical(timings: Iterable[Timing]) -> Timing:
    """The median time, with the last result."""
    timings = list(timings)
    return Timing(median(each.seconds for each in timings), max(each.gigabytes for each in timings), timings[-1].result)


def _quietly(work: Callable[..., Any], *arguments: Any) -> Any:
    listener.set(lambda *_: None)
    return work(*arguments)


def in_a_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_quietly, work, *arguments).result()


@contextmanager
def _running(*words: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        [sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as run:
        yield run
    if run.returncode:
        raise RuntimeError(f"python {' '.join(map(str, words))} failed")


def python(*words: object) -> Timing:
    """A whole process, its start included."""
    began, peak = time.perf_counter(), 0.0
    with _running(*words) as run:
        while run.poll() is None:
            peak = max(peak, gigabytes(run.pid))
            time.sleep(0.02)
    return Timing(time.perf_counter() - began, peak)


def command(*words: object) -> Timing:
    return python("-m", "eeg2video_core", *words)
