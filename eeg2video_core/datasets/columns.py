"""Which columns of events or of epochs' metadata hold the class, the stimulus and the group."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from eeg2video_core.config import Reading
from eeg2video_core.datasets.media import find_stimuli
from eeg2video_core.datasets.trials import LeftOut, chosen_column, only_events
from eeg2video_core.eeg.readers.arrays import LABEL_KEYS
from eeg2video_core.errors import InputError, listing
from eeg2video_core.io.tables import as_text, numbers
from eeg2video_core.io.video import PICTURES

LABEL_COLUMNS = ("trial_type", "value", *LABEL_KEYS)
STIMULUS_COLUMNS = ("stim_file", "stim_id")
GROUP_COLUMNS = ("group", "groups", "run", "runs", "block", "session")
PERSON_COLUMNS = ("participant_id", "participant", "subject")
_SOUNDS = (".wav", ".mp3", ".flac", ".ogg")
_ALWAYS = ["recording", "segment", "onset", "duration", "where"]


def first_filled(rows: pd.DataFrame, columns: Sequence[str]) -> str | None:
    return next((column for column in columns if column in rows and (rows[column] != "").any()), None)


def _first_varied(rows: pd.DataFrame, columns: Sequence[str]) -> str | None:
    return next((column for column in columns if column in rows and len(set(rows[column]) - {""}) > 1), None)


def _with_stimuli(
    rows: pd.DataFrame, column: str, near: Path, media: Sequence[Path], left_out: LeftOut, notes: list[str]
) -> pd.DataFrame:
    """Adds `stim_path` if the files are there. BIDS data sets often come without them."""
    names = rows[column].str.replace("\\", "/")
    names = names.where(~names.str.lower().str.endswith(_SOUNDS), "")
    paths = find_stimuli([name for name in names.unique() if name], near, media)
    if not paths:
        notes.append(f"Found no picture or video that the column {column} names. Give their folder with the EEG.")
        return rows
    if (missing := (names != "") & ~names.isin(paths)).any():
        raise InputError(
            f"{rows['where'][missing].iloc[0]}: there is no file for the stimulus {names[missing].iloc[0]}, "
            f"though {len(paths):,} others were found. Add or download it."
        )
    notes.append(f"Found the stimuli that the column {column} names (--stimulus-column).")
    files = {name: name if name.endswith(path.suffix) else path.name for name, path in paths.items()}
    absolute = {name: str(path.absolute()) for name, path in paths.items()}
    videos = rows[names.isin([name for name, path in paths.items() if path.suffix.lower() not in PICTURES])]
    onsets = numbers(videos, "stim_onset", videos["where"], default=0).reindex(rows.index, fill_value=0)
    if onsets.any():
        notes.append("Took where each clip starts in its video from the column stim_onset.")
    rows = rows.assign(stim_file=names.map(files), stim_path=names.map(absolute), stim_onset=onsets)
    return left_out.drop(rows, names == "", "no picture or video")


def to_trials(
    rows: pd.DataFrame,
    name: str,
    near: Path,
    media: Sequence[Path],
    options: Reading,
    left_out: LeftOut,
    notes: list[str],
) -> pd.DataFrame:
    """From rows with any columns of text to the columns of a study. Stimuli are looked for from the folder `near`."""
    if {"trial_type", "value"} <= set(rows):  # a run without a file of events may have the same classes as markers
        has_only_marker = (rows["trial_type"] == "") & rows["value"].isin(rows["trial_type"])
        rows = rows.assign(trial_type=rows["trial_type"].mask(has_only_marker, rows["value"]))
    label = _first_varied(rows, LABEL_COLUMNS) or first_filled(rows, LABEL_COLUMNS)
    label = chosen_column(rows, options.label_column, name) if options.label_column else label
    stimulus = first_filled(rows, STIMULUS_COLUMNS)
    stimulus = chosen_column(rows, options.stimulus_column, name) if options.stimulus_column else stimulus
    rows = rows.drop(columns="stim_path", errors="ignore")  # only files that were found and checked get one
    others = [column for column in rows if column not in (*_ALWAYS, label, stimulus)]
    rows = only_events(rows, options.events, [label or "trial_type", "trial_type"], name, left_out)
    if label:
        rows = left_out.drop(rows.assign(trial_type=as_text(rows[label])), rows[label] == "", f"no {label}")
    if others and label != "trial_type":
        found = f"Took the classes from {label}" if label else "No column is called trial_type"
        notes.append(f"{found}. Other columns: {listing(others)} (--label-column).")
    if stimulus:
        rows = _with_stimuli(rows, stimulus, near, media, left_out, notes)
    kept = [*_ALWAYS, *["trial_type"] * bool(label), *["stim_file", "stim_path", "stim_onset"] * ("stim_path" in rows)]
    kept += [column for column in ("caption", *PERSON_COLUMNS) if column in rows and (rows[column] != "").all()]
    group = _first_varied(rows, GROUP_COLUMNS)
    if group is None or (rows[group] == "").any():
        return rows[kept]
    notes.append(f"Took the groups from the column {group}.")
    return rows[kept].assign(group=as_text(rows[group]))
