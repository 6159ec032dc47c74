"""Work on several items at once. A small model uses two cores far better for two clips than for one."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import partial

import torch

from eeg2video_core.device import one_numpy_thread
from eeg2video_core.progress import silenced, track

MAX_WORKERS = 4  # more would wait for Python's lock


def count_workers() -> int:
    return min(torch.get_num_threads(), MAX_WORKERS)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], wanted: bool = True
) -> Generator[Result, None, None]:
    """As `map`, with torch's threads divided between some workers. They run a few items ahead, and keep no gradient.

    Rounding depends on the number of threads. So a worker's share, and with it an item's result, is the same for any
    number of items.
    """
    n_threads, n_workers = torch.get_num_threads(), count_workers()
    if n_workers < 2 or not wanted:
        yield from map(torch.no_grad()(partial(work)), items)  # the decorator takes no class
        return

    def run(item: Item) -> Result:
        with torch.no_grad(), silenced():
            return work(item)

    started: deque[Future[Result]] = deque()
    try:
        with (
            one_numpy_thread(),
            ThreadPoolExecutor(n_workers, initializer=use_threads, initargs=(n_threads // n_workers,)) as pool,
        ):
            for item in items:
                started.append(pool.submit(copy_context().run, run, item))
                if len(started) > 2 * n_workers:
                    yield started.popleft().result()
            yield from (future.result() for future in started)
    finally:
        torch.set_num_threads(n_threads)  # a worker's setting would be taken over by every new thread


def tracked_in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], description: str, wanted: bool = True
) -> Iterator[Result]:
    """The same under a progress bar."""
    with closing(in_parallel(work, items, wanted)) as results:
        for _ in track(items, description):
            yield next(results)


def use_threads(count: int) -> None:
    """For torch in the calling thread."""
    torch.get_num_threads()  # a thread takes over the process's setting at its first call, so that must come first
    torch.set_num_threads(count)
