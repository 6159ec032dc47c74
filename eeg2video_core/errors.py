"""The one kind of error that is shown to users as it stands, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the way out."""


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Report a library's failure on a user's file as an `InputError`. Parsers raise every type there is."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(f"{name} cannot be read as {kind}; it may be damaged or cut short ({reason}).") from error
