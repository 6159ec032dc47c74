"""Trials for recordings that come without a table: their own epochs, their events, or sliding windows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from eeg2video_core.config import Reading, Timing
from eeg2video_core.datasets import public
from eeg2video_core.datasets.columns import PERSON_COLUMNS, first_filled, to_trials
from eeg2video_core.datasets.event_files import read_events_file
from eeg2video_core.datasets.study import WINDOW_LIMITS, Study
from eeg2video_core.datasets.trials import LeftOut, check_durations, finished_study
from eeg2video_core.eeg.readers.marks import is_bad_or_join, is_stimulus, with_annotations
from eeg2video_core.eeg.recording import Recording
from eeg2video_core.errors import InputError, listing
from eeg2video_core.io.tables import as_text, column_key, numbers

N_STRETCHES = 5  # one or two recordings are split into this many groups, by time
ASSUMED_DURATION = 1.0
_TIMES = ["segment", "onset", "duration"]


@dataclass(frozen=True)
class Source:
    """A recording, where it lies, and the file of its events if it has one."""

    recording: Recording
    path: Path
    events_file: Path | None


def _own_epochs(recording: Recording) -> pd.DataFrame:
    rows, tmin = np.arange(recording.n_segments), recording.tmin
    trials = pd.DataFrame(index=rows) if recording.metadata is None else recording.metadata.apply(as_text)
    trials = trials.assign(segment=rows, where=[f"{recording.name}, epoch {row + 1}" for row in rows])
    baseline = -tmin if tmin is not None and tmin < 0 < tmin + recording.seconds else 0
    duration = recording.seconds - baseline
    if "stim_file" in trials:  # then a column of durations is that of the clips
        stated = numbers(trials, "duration", trials["where"], default=0)
        duration = stated.where(stated > 0, duration)
    return trials.assign(onset=np.nan if tmin is None else -tmin, duration=duration)


def _window_without_stimulus(recordings: Iterable[Recording]) -> tuple[float, float] | None:
    """The time that all epochs cover, if it does not include the stimulus. The usual window would start there."""
    spans = [(each.tmin, each.tmin + each.seconds) for each in recordings if each.tmin is not None]
    if not spans:
        return None
    start, stop = max(start for start, _ in spans), min(stop for _, stop in spans)
    return None if start <= 0 < stop else (start, min(stop, start + WINDOW_LIMITS[1]))


def _own_events(recording: Recording, options: Reading, left_out: LeftOut) -> pd.DataFrame:
    column, events = "value", recording.events
    if options.label_column:
        columns = {column_key(name): read for name, read in recording.marker_columns.items()}
        if (column := column_key(options.label_column)) not in columns:
            names = listing(list(recording.marker_columns), 30) or "none"
            raise InputError(f"{recording.name} has no column {options.label_column}. It has: {names}.")
        events = columns[column]()
    elif options.events:
        events = tuple(sorted(events + recording.other_events))
    elif recording.other_events:
        kinds = listing(sorted({kind for _, kind in recording.other_events}), 4)
        left_out.count(f"marks that are not stimuli, namely {kinds} (--event)", len(recording.other_events))
    rows = pd.DataFrame(list(events), columns=["onset", column]).astype({"onset": float})
    return rows.assign(duration=np.nan, where=[f"{recording.name}, event at {onset:.3f} s" for onset in rows["onset"]])


def _events_in_file(
    file: Path, recording: Recording, options: Reading, left_out: LeftOut
) -> tuple[pd.DataFrame, Recording]:
    """Also returns the recording with the bad stretches and joins that the file lists."""
    rows = read_events_file(file, recording, left_out)
    if (past := rows["onset"] > recording.seconds).mean() >= 0.5:
        raise InputError(
            f"{rows['where'][past].iloc[0]}: the onset lies past the end of {recording.name}. Is it in seconds?"
        )
    kinds = rows[column] if (column := first_filled(rows, ("trial_type", "value"))) else pd.Series("", rows.index)
    marks = kinds.map(is_bad_or_join).astype(bool)
    spans = zip(rows["onset"][marks], rows["duration"][marks].fillna(0), kinds[marks], strict=True)
    recording = with_annotations(recording, spans)
    others = ~kinds.map(is_stimulus).astype(bool) & ~kinds.isin(options.events)
    return left_out.drop(rows, marks | others, "marks that are not stimuli, such as responses or BAD spans"), recording


def _with_room(events: pd.DataFrame, recording: Recording, timing: Timing | None, left_out: LeftOut) -> pd.DataFrame:
    """Give each event a duration, and keep those whose epoch lies inside the recording."""
    duration = events["duration"].where(events["duration"] > 0, timing.clip_seconds if timing else ASSUMED_DURATION)
    events = events.assign(segment=0, duration=duration)
    check_durations(events.assign(recording=recording.name), {recording.name: recording})
    first, last = timing.window if timing else (0, duration.min())
    inside = (events["onset"] + first >= 0) & (events["onset"] + last <= recording.seconds + 0.5 / recording.sfreq)
    return left_out.drop(events, ~inside, "too near an end of the recording for a whole epoch")


def _windows(recording: Recording, options: Reading, timing: Timing | None) -> pd.DataFrame:
    timing = timing or Timing(window=(0, ASSUMED_DURATION), clip_seconds=ASSUMED_DURATION)
    stride, (first, last) = options.stride or timing.clip_seconds, timing.window
    count = max(1, int((recording.seconds - (last - first)) / stride + 1e-6) + 1)
    segment, nth = np.divmod(np.arange(recording.n_segments * count), count)
    where = [f"{recording.name}, window at {each * stride:.6g} s" for each in nth]
    return pd.DataFrame(
        {"segment": segment, "onset": nth * stride - first, "duration": timing.clip_seconds, "where": where}
    )


def _rows(source: Source, options: Reading, timing: Timing | None, left_out: LeftOut) -> tuple[pd.DataFrame, Recording]:
    """A recording's epochs or events, with every column that they have."""
    recording, file = source.recording, source.events_file
    if recording.epoched and (recording.n_segments > 1 or not (file or options.label_column)):
        return _own_epochs(recording), recording
    if file:
        events, recording = _events_in_file(file, recording, options, left_out)
        recording = replace(recording, epoched=False, tmin=None)
    else:
        events = _own_events(recording, options, left_out)
    return _with_room(events, recording, timing, left_out), recording


def _joined(parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat([part.assign(recording=key) for key, part in parts.items()], ignore_index=True)
    return rows.fillna({column: "" for column in rows if column not in _TIMES})


def _with_groups(trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    if "group" in trials:
        return trials
    if trials["recording"].nunique() > 2:
        return trials.assign(group=trials["recording"])
    if len(trials) >= N_STRETCHES and "trial_type" in trials:
        notes.append(f"Found fewer than three runs, so the groups are {N_STRETCHES} stretches of time.")
    return trials.assign(group=(np.arange(len(trials)) * N_STRETCHES // len(trials) + 1).astype(str))


def studies_of_recordings(
    name: str, sources: Mapping[str, Source], media: Sequence[Path], options: Reading, timing: Timing | None
) -> list[Study]:
    """One person's study, or several if the epochs' metadata names people. `media` are the stimuli to choose from."""
    left_out, parts, notes = LeftOut(), {}, []
    recordings = {key: source.recording for key, source in sources.items()}
    if options.epochs != "windows":
        for key, source in sources.items():
            rows, recordings[key] = _rows(source, options, timing, left_out)
            if len(rows):
                parts[key] = rows
    if sliding := not parts:
        if options.epochs == "events" or options.events or options.label_column:
            raise InputError(f"{name} has no event with room for a whole epoch. Use sliding windows instead.")
        trials = _joined({key: _windows(recording, options, timing) for key, recording in recordings.items()})
        stride = options.stride or trials["duration"][0]
        notes.append(f"Cut {name} into sliding windows, one every {stride:g} s (--epochs, --stride).")
    else:
        if without := [key for key in sources if key not in parts]:
            notes.append(f"Left out for having no events: {listing(without)}.")
        rows = _joined(parts)
        trials = to_trials(rows, name, sources[next(iter(parts))].path.parent, media, options, left_out, notes)
        trials = public.with_things_pictures(trials, recordings, media, notes)
        trials = public.with_moments_split(trials, rows, notes)
        if not all(recordings[key].epoched for key in parts):
            notes.append("Cut an epoch at each event (--epochs, --event).")
    person = None if options.person_from else first_filled(trials, PERSON_COLUMNS)
    people = trials.groupby(person, sort=False) if person and trials[person].nunique() > 1 else [(name, trials)]
    window = None if sliding else _window_without_stimulus(recordings.values())
    studies: list[Study] = []
    for each, rows in people:
        grouped = _with_groups(rows.drop(columns=list(PERSON_COLUMNS), errors="ignore"), notes)
        study = Study(str(each), grouped, recordings, sliding=sliding, window=window, notes=tuple(notes))
        studies.append(finished_study(study, LeftOut() if studies else left_out, timing))
    return studies
