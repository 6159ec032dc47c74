"""The one way in for the page, the command line and Python: names, files, folders and zips become studies."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import mne
import numpy as np

from eeg2video_core.config import Reading, Recipe, Timing
from eeg2video_core.datasets.clip_store import with_clip_store
from eeg2video_core.datasets.event_files import events_file_for, is_mne_events
from eeg2video_core.datasets.events import Source, studies_of_recordings
from eeg2video_core.datasets.folders import Found, find_files, recordings_of_task
from eeg2video_core.datasets.people import people_of, relative_names
from eeg2video_core.datasets.seed_dv import Extras, count_blocks, seed_dv_study
from eeg2video_core.datasets.simulation.simulator import Simulator
from eeg2video_core.datasets.study import Study
from eeg2video_core.datasets.table import REQUIRED, read_study_table
from eeg2video_core.datasets.trials import with_one_spelling
from eeg2video_core.eeg.readers import SUFFIXES, logs, read_recording
from eeg2video_core.eeg.readers.lab import from_mne
from eeg2video_core.eeg.readers.opening import Opened
from eeg2video_core.eeg.recording import Recording
from eeg2video_core.errors import InputError, NotEEGError, listing
from eeg2video_core.io.storage import ASSETS
from eeg2video_core.io.tables import column_key, find_row

OneSource: TypeAlias = str | os.PathLike | Opened  # noqa: UP040  # isinstance refuses a `type` alias
type Sources = OneSource | Sequence[OneSource]
BUNDLED = ("simulated", "flicker", "flicker-codes")


def as_list(sources: Sources) -> list[OneSource]:
    given = (
        list(sources)
        if isinstance(sources, Iterable) and not isinstance(sources, OneSource | np.ndarray)
        else [sources]
    )
    if wrong := [source for source in given if not isinstance(source, OneSource)]:
        raise InputError(
            f"A {type(wrong[0]).__name__} is not a source of EEG. Give a path, or MNE's Raw or Epochs. "
            "`mne.EpochsArray` gives an array its rate and channel names."
        )
    return given


def name_of(source: OneSource) -> str:
    """Without its folders."""
    return type(source).__name__ if isinstance(source, Opened) else Path(source).name


def _from_mne(objects: list[Opened], options: Reading, timing: Timing | None) -> list[Study]:
    """They are runs of one person, unless their metadata names people. Stimuli lie relative to the working folder."""
    sources = {}
    for number, opened in enumerate(objects, 1):
        key = name_of(opened) + f" {number}" * (len(objects) > 1)
        if isinstance(opened, mne.BaseEpochs) and not opened.preload:
            opened = opened.copy().drop_bad(verbose="error")  # only then is their number known
        sources[key] = Source(from_mne(opened, key, options), Path(key).resolve(), None)
    return studies_of_recordings(next(iter(sources)), sources, [], options, timing)


def bundled_study(name: str) -> Study:
    if name == "simulated":
        return Simulator().study()
    [study] = read_study_table(ASSETS / "flicker" / ("frames.csv" if name == "flicker" else "codes.csv"), Reading())
    return replace(study, name="sub-01")


def _has_column(path: Path, column: str) -> bool:
    if path.suffix.lower() in logs.SUFFIXES and not Extras.owns(path):
        with suppress(InputError):  # it is raised again if the file turns out to be needed
            return find_row(path, lambda cells: column in map(column_key, cells)) is not None
    return False


def _is_study_table(path: Path) -> bool:
    return not path.name.endswith("_events.tsv") and _has_column(path, REQUIRED[0])


def _lists_events(path: Path) -> bool:
    return path.name.endswith("_events.tsv") or is_mne_events(path) or _has_column(path, "onset")


def _read_all(
    paths: list[Path], named: set[Path], options: Reading, timing: Timing | None, notes: list[str]
) -> dict[Path, Recording]:
    """A file in a folder that holds something other than EEG is left out, unless no EEG is there at all."""
    recordings, others = {}, {}
    for path in paths:
        try:
            recordings[path] = read_recording(path, options, timing)
        except NotEEGError as error:
            if path in named:
                raise
            others[path.name] = error
    if not recordings:
        raise next(iter(others.values()))
    if others:
        notes.append(f"Left out as not EEG, or as pickles: {listing(list(others))}. Inspect one alone to see why.")
    return recordings


def _keys(paths: list[Path]) -> dict[Path, str]:
    """A recording is called by its file's name, with its folders if another file has that name too."""
    counts = Counter(path.name for path in paths)
    return {
        path: path.name if counts[path.name] == 1 else relative.as_posix()
        for path, relative in relative_names(paths).items()
    }


def _from_recordings(
    found: Found, lists: list[Path], options: Reading, timing: Timing | None, wanted: Sequence[str]
) -> list[Study]:
    """`lists` are files of events. Only the files of the `wanted` people are opened, where their paths tell them."""
    not_eeg = set(lists)
    candidates = [path for path in found.files if path not in not_eeg and not Extras.owns(path)]
    if not candidates:
        raise InputError(f"No EEG was found. These kinds of file are read: {' '.join(SUFFIXES)}.")
    paths, notes = recordings_of_task(candidates, found.named, options.task)
    people = people_of(paths, options.person_from) if wanted else {}
    if is_narrowed := bool(wanted) and set(wanted) <= set(people.values()):
        paths = [path for path in paths if people[path] in wanted]
    recordings = _read_all(paths, found.named, options, timing, notes)
    if all(count_blocks(each, options) for each in recordings.values()) and options.epochs != "windows":
        extras = Extras.among(found.files)
        return [
            seed_dv_study(replace(recordings[path], name=key), options, extras)
            for path, key in _keys(list(recordings)).items()
        ]
    people = people if is_narrowed else people_of(list(recordings), options.person_from)
    events_files = {path: events_file_for(path, lists) for path in recordings}
    if len(lists) == len(recordings) == 1 and len(paths) == len(candidates):
        events_files = dict.fromkeys(recordings, lists[0])
    if unused := [path.name for path in lists if path not in events_files.values() and "task-" not in path.name]:
        notes.append(f"Found no recording for the events in {listing(unused)}. Call those of X.edf X_events.tsv.")
    studies = []
    for person in dict.fromkeys(people[path] for path in recordings):
        keys = _keys([path for path in recordings if people[path] == person])
        sources = {
            key: Source(replace(recordings[path], name=key), path, events_files[path]) for path, key in keys.items()
        }
        who = [f"{person or 'One person'}: {listing(list(sources), 3)} (--person-from)."] * (len(recordings) > 1)
        own = studies_of_recordings(person or next(iter(sources)), sources, found.media, options, timing)
        studies += [replace(study, notes=(*notes, *who, *study.notes)) for study in own]
    return studies


def _from_files(found: Found, options: Reading, timing: Timing | None, people: Sequence[str]) -> list[Study]:
    tables = [path for path in found.files if _is_study_table(path)]
    lists = [path for path in found.files if path not in tables and _lists_events(path)]
    if not tables and len(found.files) == len(lists) == 1 and not is_mne_events(lists[0]):
        tables = lists  # a table that lacks its first column, which the message will say
    if len(tables) > 1:
        raise InputError(f"There are several tables: {listing([path.name for path in tables], 5)}. Give one of them.")
    return (
        read_study_table(tables[0], options, timing)
        if tables
        else _from_recordings(found, lists, options, timing, people)
    )


def _check_excluded(studies: list[Study], names: Sequence[str]) -> None:
    known = {name for study in studies for recording in study.recordings.values() for name in recording.excluded}
    if unknown := [name for name in names if name not in known]:
        channels = next(iter(studies[0].recordings.values())).ch_names
        raise InputError(f"There is no channel {unknown[0]} to leave out. There are: {listing(channels, 70)}.")


def open_studies(
    sources: Sources,
    options: Reading | None = None,
    timing: Timing | None = None,
    people: Sequence[str] = (),
) -> list[Study]:
    """A study for each person in `sources`, or for each one named in `people`. No samples are loaded yet.

    Several tables are several people. `timing` cuts recordings that have no table.
    """
    if isinstance(people, str):
        raise InputError(f"Give `people` as a list, such as [{people!r}].")
    listed = as_list(sources)
    objects = [source for source in listed if isinstance(source, Opened)]
    given = [source for source in listed if not isinstance(source, Opened)]
    names = [str(source) for source in given if str(source) in BUNDLED and not Path(source).exists()]
    paths, options = [Path(source) for source in given if str(source) not in names], options or Reading()
    studies = [bundled_study(name) for name in names] + (_from_mne(objects, options, timing) if objects else [])
    if len(paths) == 1 and not paths[0].exists() and not paths[0].is_symlink():
        raise InputError(f"There is no file or folder {paths[0]}. The bundled studies are: {', '.join(BUNDLED)}.")
    if len(paths) > 1 and all(path.is_file() and _is_study_table(path) for path in paths):
        for path in paths:
            found = read_study_table(path, options, timing)
            studies += (
                found if len(found) > 1 else [replace(found[0], name=f"{path.resolve().parent.name}/{path.name}")]
            )
    elif paths or not studies:
        studies += _from_files(find_files(paths), options, timing, people)
    if names and options.exclude:
        raise InputError(f"--exclude does not apply to the bundled study {names[0]}.")
    _check_excluded(studies, options.exclude)
    if unknown := [name for name in people if name not in [study.name for study in studies]]:
        raise InputError(f"There is no person {unknown[0]}. Choose from: {', '.join(study.name for study in studies)}.")
    return with_clip_store(with_one_spelling([study for study in studies if not people or study.name in people]))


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
