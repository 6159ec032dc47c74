"""A study as a table with a row a clip, in BIDS's words."""

import json
from pathlib import Path

import pandas as pd

from eeg2video_core.config import Config, Reading, Timing
from eeg2video_core.datasets.people import people_of
from eeg2video_core.datasets.study import Study
from eeg2video_core.datasets.trials import LeftOut, chosen_column, finished_study, only_events
from eeg2video_core.eeg.readers import read_recording
from eeg2video_core.eeg.recording import Recording
from eeg2video_core.errors import InputError, reading
from eeg2video_core.io.files import checked_file, is_present
from eeg2video_core.io.tables import as_text, lines_of, numbers, read_table

REQUIRED = ("recording", "onset", "duration")
_OPTIONAL_TEXT = ("trial_type", "caption", "stim_file", "group", "participant_id")


class Sidecar(Config):
    """What X.json may say about the table X.csv."""

    window: tuple[float, float] | None = None


def parse_trials(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Check a table's cells, and give them their types. A column that is empty throughout counts as absent."""
    if missing := [column for column in REQUIRED if column not in table]:
        raise InputError(f"{name} has no column {' or '.join(missing)}. It has: {', '.join(table.columns)}.")
    if table.empty:
        raise InputError(f"{name} has no rows below its header.")
    trials = table[
        ["recording", *(column for column in _OPTIONAL_TEXT if column in table and table[column].any())]
    ].copy()
    where = lines_of(table, name)
    for column in trials:
        if (empty := trials[column] == "").any():
            raise InputError(f"{where[empty.idxmax()]}: {column} is empty. Fill it in, or remove the row.")
    for column in {"recording", "stim_file"} & set(trials):
        trials[column] = trials[column].str.replace("\\", "/")
    for column in {"group", "trial_type"} & set(trials):
        trials[column] = as_text(trials[column])
    trials["where"] = where
    trials["onset"], trials["duration"] = numbers(table, "onset", where), numbers(table, "duration", where)
    if (instant := trials["duration"] <= 0).any():
        raise InputError(f"{where[instant.idxmax()]}: duration must be above 0 seconds.")
    trials["stim_onset"] = numbers(table, "stim_onset", where, default=0)
    trials["group"] = trials.get("group", trials["recording"])
    return trials.assign(segment=0).reset_index(drop=True)


def _on_segments(trials: pd.DataFrame, recordings: dict[str, Recording]) -> pd.DataFrame:
    """Onsets in a file of blocks or epochs count through them as if they were joined."""
    seconds = trials["recording"].map({key: each.seconds for key, each in recordings.items()})
    last = trials["recording"].map({key: each.n_segments - 1 for key, each in recordings.items()})
    segment = ((trials["onset"] + 1e-6) // seconds).clip(0, last).astype(int)
    return trials.assign(segment=segment, onset=trials["onset"] - segment * seconds)


def _with_stimulus_paths(trials: pd.DataFrame, folder: Path) -> pd.DataFrame:
    for row in trials.drop_duplicates("stim_file").itertuples():
        try:
            checked_file(folder / str(row.stim_file))
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from None
    return trials.assign(stim_path=[str((folder / name).absolute()) for name in trials["stim_file"]])


def _window_beside(path: Path) -> tuple[float, float] | None:
    if not is_present(sidecar := path.with_suffix(".json")):
        return None
    with reading(sidecar.name, "JSON"):
        values = json.loads(checked_file(sidecar).read_text(encoding="utf-8-sig"))
    return Sidecar(window=values.get("window")).window if isinstance(values, dict) else None


def read_study_table(path: Path, options: Reading, timing: Timing | None = None) -> list[Study]:
    """A study for each `participant_id`, or one if there is no such column."""
    table = read_table(path, set(REQUIRED))
    for column, wanted in (("trial_type", options.label_column), ("stim_file", options.stimulus_column)):
        if wanted:
            table[column] = table[chosen_column(table, wanted, path.name)]
    trials = parse_trials(table, path.name)
    if "stim_file" in trials:
        trials = _with_stimulus_paths(trials, path.parent)
    recordings = {}
    for row in trials.drop_duplicates("recording").itertuples():
        try:
            recordings[str(row.recording)] = read_recording(path.parent / str(row.recording), options, timing)
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from error
    if options.person_from:
        paths = [path.parent / name for name in trials["recording"]]
        person = people_of(list(dict.fromkeys(paths)), options.person_from)
        trials["participant_id"] = [person[each] or path.name for each in paths]
    trials = _on_segments(trials, recordings)
    studies: list[Study] = []
    people = trials.groupby("participant_id", sort=False) if "participant_id" in trials else [(path.name, trials)]
    for name, rows in people:
        left_out = LeftOut()
        left_out.count("commented out with #", 0 if studies else table.attrs["comments"])
        kept = only_events(rows, options.events, ["trial_type"], path.name, left_out)
        study = Study(str(name), kept, recordings, window=_window_beside(path))
        studies.append(finished_study(study, left_out, timing))
    return studies


def as_table(study: Study) -> pd.DataFrame:
    """Any study's trials as a table that `read_study_table` reads back, if it is saved beside the recordings.

    An epoch that does not hold its stimulus is listed by its first sample.
    """
    trials = study.trials
    seconds = trials["recording"].map({key: each.seconds for key, each in study.recordings.items()})
    is_epoch = trials["recording"].map({key: each.epoched for key, each in study.recordings.items()})
    onsets = trials["onset"].mask(is_epoch & ~trials["onset"].between(0, seconds, inclusive="left")).fillna(0)
    table = trials.assign(onset=(trials["segment"] * seconds + onsets).round(6))
    return table[[column for column in (*REQUIRED, "trial_type", "caption", "group") if column in table]]
