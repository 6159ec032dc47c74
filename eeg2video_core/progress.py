"""Progress and notes for people. Both go to standard error, which leaves standard output to results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
listener: ContextVar[Callable[[float, str], object] | None] = ContextVar("listener", default=None)
"""Set it to take progress as (share done, description) in place of the terminal's bar."""


class _Step(NamedTuple):
    """The part of a bar that the current item stands for."""

    show: Callable[[float], object]
    start: float
    length: float


_step: ContextVar[_Step | None] = ContextVar("step", default=None)
_prints_notes = ContextVar("prints_notes", default=False)


@contextmanager
def reporting_to(listen: Callable[[float, str], object], with_notes: bool = False) -> Iterator[None]:
    """With `with_notes`, notes are still printed."""
    tokens = listener.set(listen), _prints_notes.set(with_notes), _step.set(None)
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)  # type: ignore[arg-type]


def silenced() -> AbstractContextManager[None]:
    return reporting_to(lambda *_: None)


def note(*lines: str) -> None:
    """Tell the user something. Where a listener takes the progress, the caller shows its own notes."""
    if _prints_notes.get() or not listener.get():
        for line in lines:
            console.print(line)


@contextmanager
def _whole_bar(description: str) -> Iterator[_Step]:
    if listen := listener.get():
        yield _Step(lambda share: listen(share, description), 0, 1)
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeRemainingColumn(elapsed_when_finished=True), console=console) as bar:
        task = bar.add_task(description, total=1)
        yield _Step(lambda share: bar.update(task, completed=share), 0, 1)


def track[Item](items: Sequence[Item], description: str, done: int = 0) -> Iterator[Item]:
    """Iterate over `items` under a progress bar. `done` counts the items that an earlier run finished.

    A `track` within the loop of another moves the outer one's bar through its current step.
    """
    total, outer = done + len(items), _step.get()
    with nullcontext(outer) if outer else _whole_bar(description) as (show, start, length):
        try:
            for count, item in enumerate(items, done):
                _step.set(step := _Step(show, start + length * count / total, length / total))
                show(step.start)
                yield item
        finally:
            _step.set(outer)
        show(start + length)
