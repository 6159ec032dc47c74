"""The command line. It never prompts, and each command imports only what it needs."""

import errno
import os
import sys

from eeg2video_core.cli.commands import app
from eeg2video_core.errors import InputError
from eeg2video_core.progress import note

_KEPT = "What was saved before is intact; for training, add --resume."


def _explain(error: BaseException) -> str | None:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError) or any(words in str(error) for words in ("out of memory", "can't allocate memory")):
        return f"Out of memory. Close other programs, or choose a smaller preset or size. {_KEPT}"
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "No space left" in str(error):
        return f"The disk is full. Free some space. {_KEPT}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return None


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        app(prog_name="eeg2video")
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        note(f"Error: {message}")
        sys.exit(1)
