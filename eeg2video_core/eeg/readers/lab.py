"""The formats that MNE reads: EDF, BDF, GDF, BrainVision, EEGLAB, FIF and Neuroscan."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from threading import Lock

import mne
import numpy as np

from eeg2video_core.config import Reading
from eeg2video_core.eeg.readers.arrays import check_mat_size
from eeg2video_core.eeg.recording import Recording, in_volts, with_eeg_channels
from eeg2video_core.errors import InputError
from eeg2video_core.files import allowed, checked_file

SUFFIXES = (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".gz", ".cnt")
_JOINS = re.compile(r"edge|boundary|new segment", re.IGNORECASE)
_NOT_STIMULI = re.compile(r"bad|comment|sync|response", re.IGNORECASE)


def _read_neuroscan(path: Path) -> mne.io.BaseRaw:
    """The header does not say whether samples have 16 or 32 bits, and the wrong choice opens without an error.

    Read as 16, a 32-bit file alternates between two sets of channels, so a sample is far from the very next one.
    """
    narrow = mne.io.read_raw_cnt(path, data_format="int16", recompute_n_samples=True)
    data = narrow.get_data(stop=min(narrow.n_times, 20_000))
    next_one, next_but_one = (np.abs(data[:, lag:] - data[:, :-lag]).mean(axis=1) for lag in (1, 2))
    if (next_one > 1.1 * next_but_one).mean() < 0.25:
        return narrow
    return mne.io.read_raw_cnt(path, data_format="int32", recompute_n_samples=True)


def _check_complete(path: Path) -> None:
    """MNE shortens a truncated EDF or BDF to what is there. The header's own count tells."""
    with path.open("rb") as file:
        header = file.read(256)
        file.seek(256 + 216 * (count := int(header[252:256])))
        per_record = sum(int(file.read(8)) for _ in range(count)) * (3 if path.suffix.lower() == ".bdf" else 2)
    if path.stat().st_size < (expected := int(header[184:192]) + int(header[236:244]) * per_record):
        raise InputError(f"{path.name} is cut short: {path.stat().st_size:,} of {expected:,} bytes. Copy it again.")


def _open(path: Path) -> mne.io.BaseRaw | mne.BaseEpochs:
    match path.suffix.lower():
        case ".cnt":
            return _read_neuroscan(path)
        case ".edf" | ".bdf":
            _check_complete(path)
        case ".vhdr":
            for name in re.findall(r"(?im)^\s*(?:Data|Marker)File\s*[=:](.*)$", path.read_text(encoding="latin-1")):
                allowed(path.parent / name.strip())
        case ".set":
            check_mat_size(path)
            try:
                return mne.io.read_raw_eeglab(path)
            except TypeError:  # how MNE says that the file holds epochs
                return mne.read_epochs_eeglab(path)
        case ".fif" | ".gz" if mne.what(path) == "epochs":
            return mne.read_epochs(path, preload=False)
    return mne.io.read_raw(path)


def _continuous(raw: mne.io.BaseRaw, name: str) -> Recording:
    for part in raw.filenames:
        checked_file(Path(part))
    sfreq = raw.info["sfreq"]
    marks = list(zip(raw.annotations.onset - raw.first_time, map(str, raw.annotations.description), strict=True))
    events = [(onset, kind) for onset, kind in marks if not (_JOINS.search(kind) or _NOT_STIMULI.match(kind))]
    if not events and "stim" in raw:
        mask = 0xFFFF if name.lower().endswith(".bdf") else None  # BioSemi keeps its own state in the upper bits
        found = mne.find_events(raw, raw.ch_names[raw.get_channel_types().index("stim")], mask=mask, shortest_event=1)
        events = [((sample - raw.first_samp) / sfreq, str(code)) for sample, _, code in found]
    edges = tuple(round(onset * sfreq) for onset, kind in marks if _JOINS.search(kind))
    raw.get_data(start=raw.n_times - 1)  # fails now if the file is cut short

    def read(_: int, start: int, stop: int) -> np.ndarray:
        return raw.get_data(start=start, stop=stop)

    return Recording(name, sfreq, tuple(raw.ch_names), 1, int(raw.n_times), read, events=tuple(events), edges=edges)


def _epoched(epochs: mne.BaseEpochs, name: str) -> Recording:
    kinds, one_handle = {code: str(kind) for kind, code in epochs.event_id.items()}, Lock()

    def read(segment: int, start: int, stop: int) -> np.ndarray:
        with one_handle:
            return epochs.get_data(item=segment, verbose="error")[0, :, start:stop]

    labels = tuple(kinds[code] for code in epochs.events[:, 2])
    geometry = epochs.info["sfreq"], tuple(epochs.ch_names), len(labels), len(epochs.times)
    return Recording(name, *geometry, read, epoched=True, tmin=float(epochs.tmin), labels=labels)


def read(path: Path, options: Reading) -> Recording:
    with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        opened = _open(path)
        recording = (
            _epoched(opened, path.name) if isinstance(opened, mne.BaseEpochs) else _continuous(opened, path.name)
        )
    other = [name for name, kind in zip(opened.ch_names, opened.get_channel_types(), strict=True) if kind != "eeg"]
    recording = with_eeg_channels(replace(recording, bads=tuple(opened.info["bads"])), options.channels, other)
    if options.sfreq and options.sfreq != recording.sfreq:
        recording = recording.noting(f"Kept the file's own rate of {recording.sfreq:g} Hz, not {options.sfreq:g}.")
    # MNE returns volts, but files that were written from bare arrays often hold microvolts under that name.
    plausible = np.nanmedian(recording.sample(3).std(axis=-1)) < 0.2
    return in_volts(recording, options, stated="V" if plausible else None)
