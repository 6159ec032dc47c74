"""The large pieces of a view, which are sent only to a browser that lacks them. A switch changes one clip of four."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from markupsafe import Markup

_HELD: ContextVar[Collection[str]] = ContextVar("held", default=())


@contextmanager
def browser_holding(digests: Collection[str]) -> Iterator[None]:
    token = _HELD.set(digests)
    try:
        yield
    finally:
        _HELD.reset(token)


def piece(element: str) -> Markup:
    """One HTML element, marked with its digest. For one that the browser holds, an empty one that it will replace."""
    digest = hashlib.sha256(element.encode()).hexdigest()[:16]
    marked = ("<i></i>" if digest in _HELD.get() else element).replace(">", f' data-piece="{digest}">', 1)
    return Markup(marked)
