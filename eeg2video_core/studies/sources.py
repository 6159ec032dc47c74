"""The one way in for the page, the command line and Python: names, files, folders and zips become studies."""

import atexit
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from eeg2video_core.config import Reading, Recipe, Timing
from eeg2video_core.eeg.readers import SUFFIXES, logs, read_recording
from eeg2video_core.errors import InputError
from eeg2video_core.files import allowed, checked_file, unpack
from eeg2video_core.storage import ASSETS
from eeg2video_core.studies.events import events_file_for, study_of_recordings
from eeg2video_core.studies.seed_dv import Extras, count_blocks, seed_dv_study
from eeg2video_core.studies.simulated import Simulator
from eeg2video_core.studies.splits import natural
from eeg2video_core.studies.study import Study
from eeg2video_core.studies.table import REQUIRED, read_study_table
from eeg2video_core.tables import column_key, find_row

Sources = str | Path | Sequence[str | Path]
BUNDLED = ("simulated", "flicker", "flicker-codes")
_HEADERS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}
_NOT_RECORDINGS = re.compile(
    r"(licen[cs]e|readme|changes|participants|\.).*|.*_(channels|electrodes|scans|sessions)\.tsv", re.I
)


def as_list(sources: Sources) -> list[str | Path]:
    return [sources] if isinstance(sources, str | Path) else list(sources)


def bundled_study(name: str) -> Study:
    if name == "simulated":
        return Simulator().study()
    [study] = read_study_table(ASSETS / "flicker" / ("frames.csv" if name == "flicker" else "codes.csv"), Reading())
    return replace(study, name="sub-01", window=(0.0, 0.4) if name == "flicker" else None)


def _files(path: Path) -> list[Path]:
    if path.suffix.lower() == ".zip":
        folder = Path(tempfile.mkdtemp(prefix="eeg2video-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        unpack(path, folder)
        path = folder
    if not allowed(path).is_dir():
        if path.suffix.lower() in _HEADERS and not (header := path.with_suffix(_HEADERS[path.suffix.lower()])).exists():
            raise InputError(f"{path.name} is one part of a recording. Give {header.name} with it.")
        return [checked_file(path.with_suffix(_HEADERS.get(path.suffix.lower(), path.suffix)))]
    found = [each for each in path.rglob("*") if each.is_file() and not _NOT_RECORDINGS.fullmatch(each.name)]
    if any(each.parent.name == "EEG" and each.suffix == ".npy" for each in found):  # scripts leave features beside it
        found = [each for each in found if each.parent.name == "EEG" or Extras.owns(each)]
    found = [each for each in found if each.suffix.lower() in SUFFIXES or Extras.owns(each)]
    return sorted(found, key=lambda each: natural(str(each)))


def _table_columns(path: Path) -> set[str]:
    """Which of a study table's required columns a text file has."""
    if path.suffix.lower() not in logs.SUFFIXES or Extras.owns(path):
        return set()
    return {name for name in REQUIRED if find_row(path, lambda cells, name=name: name in map(column_key, cells))}  # type: ignore[misc]


def _from_files(files: list[Path], options: Reading, timing: Timing | None) -> list[Study]:
    columns = {path: _table_columns(path) for path in files}
    eeg = [path for path in files if not columns[path] and not Extras.owns(path)]
    if tables := [path for path in files if "recording" in columns[path] or (columns[path] and not eeg)]:
        if len(tables) > 1:
            raise InputError(
                f"There are several tables: {', '.join(path.name for path in tables[:5])}. Give one of them."
            )
        return read_study_table(tables[0], options)
    if not eeg:
        raise InputError(f"No EEG was found. These kinds of file are read: {' '.join(SUFFIXES)}.")
    names = [path.name for path in eeg]
    paths = {path.name if names.count(path.name) == 1 else f"{path.parent.name}/{path.name}": path for path in eeg}
    recordings = {key: replace(read_recording(path, options), name=key) for key, path in paths.items()}
    if all(map(count_blocks, recordings.values())) and options.epochs != "windows":
        return [seed_dv_study(recording, options, Extras.among(files)) for recording in recordings.values()]
    lists = [path for path in files if columns[path]]
    only = lists[0] if len(lists) == len(eeg) == 1 else None
    events = {key: only or events_file_for(path, lists) for key, path in paths.items()}
    people: dict[str, list[str]] = {}
    for key in recordings:
        people.setdefault(match[0] if (match := re.match(r"sub-[^_.]+", key)) else "", []).append(key)
    studies = [
        study_of_recordings({key: recordings[key] for key in keys}, events, options, timing) for keys in people.values()
    ]
    return [replace(study, name=name or study.name) for name, study in zip(people, studies, strict=True)]


def open_studies(
    sources: Sources,
    options: Reading | None = None,
    timing: Timing | None = None,
    people: Sequence[str] = (),
) -> list[Study]:
    """A study for each person in `sources`, or for each one named in `people`. No samples are loaded yet.

    Several tables are several people. `timing` cuts recordings that have no table.
    """
    given = as_list(sources)
    names = [str(source) for source in given if str(source) in BUNDLED and not Path(source).exists()]
    paths, options = [Path(source) for source in given if str(source) not in names], options or Reading()
    studies = [bundled_study(name) for name in names]
    if len(paths) == 1 and not paths[0].exists():
        raise InputError(f"There is no file or folder {paths[0]}. The bundled studies are: {', '.join(BUNDLED)}.")
    if len(paths) > 1 and all(path.is_file() and "recording" in _table_columns(path) for path in paths):
        for path in paths:
            found = read_study_table(path, options)
            studies += (
                found if len(found) > 1 else [replace(found[0], name=f"{path.resolve().parent.name}/{path.name}")]
            )
    elif paths or not studies:
        studies += _from_files(list(dict.fromkeys(file for path in paths for file in _files(path))), options, timing)
    if unknown := [name for name in people if name not in [study.name for study in studies]]:
        raise InputError(f"There is no person {unknown[0]}. Choose from: {', '.join(study.name for study in studies)}.")
    return [study for study in studies if not people or study.name in people]


def open_for_training(
    sources: Sources, recipe: Recipe, options: Reading | None, people: Sequence[str] = ()
) -> list[Study]:
    """Events with no duration of their own take it from the recipe's window."""
    window = recipe.window
    timing = (
        Timing(window=window, clip_seconds=window[1] - max(window[0], 0))
        if window and window[1] > max(window[0], 0)
        else None
    )
    return open_studies(sources, options, timing, people)
