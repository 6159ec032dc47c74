"""Guards on the files that users bring: their size, where they may point, and what a zip may unpack to."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from eeg2video_core.errors import InputError, reading
from eeg2video_core.storage import ASSETS

MOST_BYTES = 2 * 1024**3
MOST_MEMBERS = 20_000
_root: ContextVar[Path | None] = ContextVar("root", default=None)


@contextmanager
def confined_to(folder: Path | None) -> Iterator[None]:
    """Within this, tables and headers may only name bundled files and those inside `folder`. None lifts the limit."""
    token = _root.set(folder.resolve() if folder else None)
    try:
        yield
    finally:
        _root.reset(token)


def is_confined() -> bool:
    return _root.get() is not None


def allowed(path: Path) -> Path:
    if (root := _root.get()) and not any(map(path.resolve().is_relative_to, (root, ASSETS.resolve()))):
        raise InputError(f"{path.name} lies outside the upload. Put every file that it needs in the same zip.")
    return path


def checked_file(path: Path) -> Path:
    if not allowed(path).is_file():
        raise InputError(f"There is no file {path.name if _root.get() else path}.")
    if path.stat().st_size == 0:
        raise InputError(f"{path.name} is empty.")
    return path


def check_size(n_bytes: int, name: str) -> None:
    if n_bytes > MOST_BYTES:
        raise InputError(f"{name} comes to {n_bytes / 1024**3:.1f} GB, and the limit is 2 GB. Split it into parts.")


def unpack(archive: Path, folder: Path) -> None:
    """The whole listing is checked before anything is written."""
    with reading(archive.name, "a zip archive"), zipfile.ZipFile(checked_file(archive)) as opened:
        members = opened.infolist()
        check_size(sum(member.file_size for member in members), f"{archive.name}, unpacked,")
        if len(members) > MOST_MEMBERS:
            raise InputError(f"{archive.name} holds {len(members):,} files, and the limit is {MOST_MEMBERS:,}.")
        for member in members:
            if not (folder / member.filename.replace("\\", "/")).resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{archive.name} holds {member.filename}, which would leave its folder. Zip it anew.")
        opened.extractall(folder, [member for member in members if "__MACOSX" not in member.filename])
