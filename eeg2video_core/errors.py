"""The one kind of error that is shown to users as it stands, with no traceback."""

import errno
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


_KEPT = "What was saved before is intact; for training, add --resume."


def explain(error: BaseException) -> str | None:
    """A message for an error that the user can mend; None for one that is a fault of ours."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    ):
        return f"Out of memory. Close other programs, or choose a smaller preset or size. {_KEPT}"
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "No space left" in str(error):
        return f"The disk is full. Free some space. {_KEPT}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return None
