"""Where models and bundled files lie, and how files are written: by one writer at a time, and never in part."""

import hashlib
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from eeg2video_core.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor


_PACKAGE = Path(__file__).parent.parent
_BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent  # a wheel, or the checkout
ASSETS = _BUNDLE / "assets"
CHECKPOINTS = _BUNDLE / "checkpoints"
LOCK = ".eeg2video.lock"
PARTIAL = ".eeg2video-partial"  # ends the name of a file that is still being written
_REPLACE_ATTEMPTS = 20


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Create `folder` and be its only writer. Another process or thread that claims it meanwhile is refused at once.

    The system frees the lock if the process dies. A folder that was created here and stayed empty is removed again.
    """
    from filelock import FileLock, Timeout

    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder to write into.")
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing into {folder}. Wait for it to end, or give another folder.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file, and there the release removes it
            (folder / LOCK).unlink()
        lock.release()
        if created:
            with suppress(OSError):
                folder.rmdir()


def dated_name() -> str:
    """A new folder's name. Names sort in the order in which they were made, also within one second."""
    return f"{datetime.now():%Y%m%d-%H%M%S-%f}{secrets.token_hex(3)}"


def contents(folder: Path) -> list[Path]:
    """What a folder holds, without the lock of `claimed` and the pieces that a killed writer left."""
    return sorted(path for path in folder.iterdir() if path.name != LOCK and not path.name.endswith(PARTIAL))


def write_bytes(path: Path, content: bytes) -> None:
    """Write beside `path` and rename, so that a crash or a full disk leaves the previous file whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        partial.write_bytes(content)
        for _ in range(_REPLACE_ATTEMPTS - 1):
            with suppress(PermissionError):  # Windows refuses for as long as a reader has `path` open
                partial.replace(path)
                return
            time.sleep(0.05)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def save_tensors(tensors: Mapping[str, "Tensor"], path: Path) -> None:
    from safetensors.torch import save

    write_bytes(path, save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}))


def load_tensors(path: Path) -> dict[str, "Tensor"]:
    """Read into memory and not mapped, since Windows cannot replace a mapped file."""
    from safetensors.torch import load

    return load(path.read_bytes())


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def under[Value](prefix: str, named: Mapping[str, Value]) -> dict[str, Value]:
    """The entries whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): value for name, value in named.items() if name.startswith(prefix)}


def bundled(marker: str) -> list[str]:
    """The names of the bundled folders that hold the file `marker`."""
    return sorted(path.parent.name for path in CHECKPOINTS.glob(f"*/{marker}"))


def locate(source: str | Path, kind: str, marker: str, hub_files: list[str]) -> Path:
    """The folder for a path, a bundled name or a Hub id. `marker` is the file that every such folder holds."""
    if (Path(source) / marker).is_file():
        return Path(source)
    if str(source) in bundled(marker):
        return CHECKPOINTS / source
    if Path(source).exists():
        raise InputError(f"{source} is not a {kind}: it holds no {marker}.")
    choices = f"a local folder, a Hub id, or one of: {', '.join(bundled(marker))}"
    if isinstance(source, Path) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) or Path(source).parent.is_dir():
        raise InputError(f"There is no {kind} {source}. Give {choices}.")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(source, allow_patterns=hub_files))
    except Exception as error:
        raise InputError(
            f"{source} is not a folder here, and could not be downloaded from the Hub ({type(error).__name__}). "
            f"Fetch it elsewhere with `hf download {source} --local-dir FOLDER`, and give that local folder."
        ) from error
