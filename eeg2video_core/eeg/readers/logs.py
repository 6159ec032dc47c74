"""EEG as text: Muse and OpenBCI logs, and plain CSV with a column for each channel."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from eeg2video_core.config import Reading
from eeg2video_core.eeg.channels import canonical, is_eeg
from eeg2video_core.eeg.readers.arrays import ASSUMED_SFREQ, LONGEST_EPOCH, from_array
from eeg2video_core.eeg.recording import Recording, in_volts, with_eeg_channels
from eeg2video_core.errors import InputError
from eeg2video_core.tables import find_row, first_lines

SUFFIXES = (".csv", ".tsv", ".txt")
MUSE, MUSE_SFREQ = ("TP9", "AF7", "AF8", "TP10"), 256.0
OPENBCI = ("Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2", "F7", "F8", "F3", "F4", "T7", "T8", "P3", "P4")
_USUAL_RATES = np.array([100, 125, 128, 160, 200, 240, 250, 256, 300, 500, 512, 600, 1000, 1024, 2000, 2048])
_NUMBER = re.compile(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*|nan", re.IGNORECASE)
_TIME = re.compile(r"time.*|t|sec(ond)?s|ms", re.IGNORECASE)
_MARKER = re.compile(r"marker|event|trigger|stim|label", re.IGNORECASE)


def _mostly_numbers(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    return len(filled) > 1 and sum(bool(_NUMBER.fullmatch(cell)) for cell in filled) >= 0.5 * len(filled) + 0.1


def _columns(path: Path) -> tuple[pd.DataFrame, bool]:
    """The samples, indexed by line number, and whether a header names the columns."""
    found = find_row(path, _mostly_numbers)
    if found is None:
        raise InputError(f"{path.name} holds no rows of numbers. A CSV recording has a column for each channel.")
    skipped, delimiter = found
    lines = first_lines(path)
    decimal = "," if delimiter != "," and any("," in line for line in lines[skipped:]) else "."
    options = {"sep": delimiter, "header": None, "skipinitialspace": True, "encoding": "utf-8-sig"}
    table = pd.read_csv(path, skiprows=skipped, decimal=decimal, skip_blank_lines=False, low_memory=False, **options)
    table = table.set_axis(table.index + skipped + 1).dropna(how="all")
    above = [n for n, line in enumerate(lines[:skipped]) if line.strip(f"{delimiter} \n") and line[0] != "%"]
    for number in reversed(above):  # the upper of two full rows names the columns; the lower then gives their units
        header = pd.read_csv(path, skiprows=number, nrows=1, dtype=str, keep_default_na=False, **options).iloc[0]
        names = [name.lstrip("# ").strip() for name in header]
        if (
            len(names) == table.shape[1]
            and len(set(filter(None, names))) > 0.7 * table.dropna(axis=1, how="all").shape[1]
        ):
            return table.set_axis([name or f"Unnamed {n}" for n, name in enumerate(names)], axis=1), True
    return table.dropna(axis=1, how="all"), False


def _holds_numbers(column: pd.Series) -> bool:
    return any(_NUMBER.fullmatch(str(cell)) for cell in column.dropna().head(100))


def _numeric(table: pd.DataFrame, name: str) -> np.ndarray:
    """(columns, rows). An empty cell is NaN; other text is an error."""
    text = table.select_dtypes(exclude="number")
    table = table.copy()
    for column, cells in text.items():
        table[column] = pd.to_numeric(cells.str.replace("−", "-").str.replace(",", ".").str.strip(), errors="coerce")
        if (wrong := table[column].isna() & cells.notna()).any():
            line = wrong.idxmax()
            raise InputError(f"{name}, line {line}: “{cells[line]}” in column {column} is not a number.")
    return table.to_numpy(dtype=np.float64).T


def _rate(times: pd.Series, name: str) -> float:
    """From the first and last time stamps: loggers round them, so the usual step misleads."""
    if _holds_numbers(times):
        seconds = pd.Series(_numeric(times.to_frame(), name)[0]).interpolate(limit_direction="both").to_numpy()
    else:
        stamps = pd.to_datetime(times, format="ISO8601")
        seconds = (stamps - stamps.iloc[0]).dt.total_seconds().to_numpy()
    steps, span = np.diff(seconds), seconds[-1] - seconds[0]
    if not span > 0 or np.abs(steps).max() > max(50 * span / len(steps), 0.1 if span < len(steps) / 20 else 100):
        raise InputError(f"The time stamps of {name} jump, so they give no rate. Split it there, or give --sfreq.")
    rate = len(steps) / span
    rate *= 1000 if rate < 20 else 1  # the stamps are milliseconds
    nearest = _USUAL_RATES[np.abs(_USUAL_RATES - rate).argmin()]
    return float(nearest if abs(rate / nearest - 1) < 0.005 else round(rate, 2))


def _events(markers: pd.Series, sfreq: float) -> tuple[tuple[float, str], ...]:
    codes = markers.fillna(0).map(lambda code: f"{code:g}" if isinstance(code, float) else str(code).strip()).to_numpy()
    starts = np.flatnonzero((codes != "0") & (codes != np.concatenate([["0"], codes[:-1]])))
    return tuple((float(start / sfreq), str(codes[start])) for start in starts)


def _in_memory(data: np.ndarray, name: str, sfreq: float, ch_names: tuple[str, ...]) -> Recording:
    short = data.shape[1] <= LONGEST_EPOCH * sfreq
    return Recording(name, sfreq, ch_names, 1, data.shape[1], lambda _, start, stop: data[:, start:stop], epoched=short)


def _openbci(table: pd.DataFrame, preamble: str, name: str, options: Reading) -> Recording:
    rate, count = (re.search(rf"{key} = (\d+)", preamble) for key in ("Sample Rate", "Number of channels"))
    if rate is None:
        raise InputError(f"{name} lacks OpenBCI's “%Sample Rate” line.")
    n_channels = int(count[1]) if count else 8
    data = _numeric(table.iloc[:, 1 : 1 + n_channels], name)
    data = data[:, data.any(axis=0).argmax() :]  # the logger writes a row of zeros first
    recording = _in_memory(data, name, float(rate[1]), OPENBCI[:n_channels]).noting("Found an OpenBCI log.")
    if options.channels is None:
        recording = recording.noting(f"Assumed OpenBCI's default places: {', '.join(recording.ch_names)} (--channels).")
    return in_volts(with_eeg_channels(recording, options.channels), options, stated="uV")


def read(path: Path, options: Reading) -> Recording:
    table, has_header = _columns(path)
    if "%OpenBCI" in (preamble := "".join(first_lines(path))):
        return _openbci(table, preamble, path.name, options)
    if not has_header or all(_NUMBER.fullmatch(name) for name in table):
        return from_array(_numeric(table, path.name).T, path.name, options)
    is_muse = set(MUSE) <= {canonical(name) for name in table}
    times = [name for name in table if _TIME.fullmatch(name)]
    markers = [name for name in table if _MARKER.match(name)]
    channels = [name for name in table if is_eeg(name) and name not in times + markers and _holds_numbers(table[name])]
    if is_muse and any(name.upper().startswith("RAW_") for name in channels):  # Mind Monitor also logs band powers
        channels = [name for name in channels if canonical(name) in MUSE or "AUX" in name.upper()]
        table = table.dropna(subset=channels, how="all")
    if options.sfreq:
        sfreq, how = options.sfreq, f"Took the rate of {options.sfreq:g} Hz as given."
    elif times:
        sfreq = _rate(table[times[0]], path.name)
        sfreq = MUSE_SFREQ if is_muse and abs(sfreq / MUSE_SFREQ - 1) < 0.02 else sfreq
        how = f"Found a rate of {sfreq:g} Hz from the time stamps (--sfreq)."
    else:
        sfreq = MUSE_SFREQ if is_muse and len(channels) <= 6 else ASSUMED_SFREQ
        how = f"Assumed a rate of {sfreq:g} Hz (--sfreq)."
    recording = _in_memory(_numeric(table[channels], path.name), path.name, sfreq, tuple(channels)).noting(how)
    if dropped := [name for name in table if name not in channels + times + markers]:
        recording = recording.noting(f"Dropped as not EEG: {', '.join(dropped)}.")
    if markers and (events := _events(table[markers[0]], sfreq)):
        recording = replace(recording, events=events, epoched=False)
    return in_volts(with_eeg_channels(recording, options.channels), options)
