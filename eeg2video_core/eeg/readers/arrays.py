"""Arrays in .npy, .npz and .mat files, with whatever the variables beside them tell."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from eeg2video_core.config import Reading, Timing
from eeg2video_core.eeg.channels import NEUROSCAN_64, SEED_DV, canonical
from eeg2video_core.eeg.readers import lab
from eeg2video_core.eeg.readers.axes import MAX_CHANNELS, describe, find_axes, given_axes
from eeg2video_core.eeg.readers.clock import MIN_SFREQ, counter_step
from eeg2video_core.eeg.readers.marks import marker_events, marker_names, with_markers
from eeg2video_core.eeg.readers.selection import select_eeg
from eeg2video_core.eeg.readers.variables import flattened, read_mat, read_numpy
from eeg2video_core.eeg.recording import Recording, in_volts
from eeg2video_core.errors import InputError, NotEEGError
from eeg2video_core.io.tables import column_key

SUFFIXES = (".npy", ".npz", ".mat")
SIMULATED_MARK = b"Simulated by EEG2Video"  # after the data of a .npy, where NumPy does not look
MAX_EPOCH_SECONDS = 10.0  # a longer array is a continuous recording
CAPS = {62: ("SEED-DV's channels", SEED_DV), 64: ("the Neuroscan cap with M1 and M2", NEUROSCAN_64)}
SEED_DV_SFREQ = 200.0
LABEL_KEYS = ("label", "labels", "y", "class", "classes", "condition", "conditions", "target", "targets")
_SEED_DV_SHAPES = {(62, 104_000), (64, 104_000), (62, 400), (64, 500)}
_WINDOWS = {(7, 62, 100), (3, 62, 200)}
_RATE_KEYS = ("sfreq", "fs", "srate", "sr", "fsample", "sampling_rate", "sample_rate", "samplerate", "sampling_freq")
_NAME_KEYS = ("ch_names", "channels", "channel_names", "chan_names", "chnames", "clab", "electrodes")
_TIME_KEYS = ("times", "time", "t")


@dataclass(frozen=True)
class Described:
    """What a file tells about its array."""

    sfreq: float | None = None
    ch_names: tuple[str, ...] = ()
    times: np.ndarray = field(default_factory=lambda: np.zeros(0))  # in seconds
    vectors: dict[str, np.ndarray] = field(default_factory=dict)  # others, such as labels or a trigger

    @classmethod
    def by(cls, variables: dict[str, np.ndarray]) -> "Described":
        vectors = {column_key(key): np.ravel(value) for key, value in variables.items() if np.squeeze(value).ndim < 2}
        numbers = {key: value for key, value in vectors.items() if value.dtype.kind in "fiu"}
        texts = {key: value.astype(str) for key, value in vectors.items() if value.dtype.kind in "US"}
        rates = [float(numbers[key][0]) for key in _RATE_KEYS if len(numbers.get(key, ())) == 1]
        names = next((texts[key] for key in _NAME_KEYS if key in texts), ())
        axes = [numbers[key] for key in _TIME_KEYS if len(numbers.get(key, ())) > 1]
        times = next((each.astype(float) for each in axes if _is_evenly_spaced(each)), np.zeros(0))
        if len(times) and times[1] - times[0] > 1 / MIN_SFREQ:
            times = times / 1000  # they were milliseconds
        if len(times) and times[1] - times[0] <= 1 / MIN_SFREQ:
            rates.append(round((len(times) - 1) / float(times[-1] - times[0]), 2))
        others = {
            key: value for key, value in (numbers | texts).items() if key not in _NAME_KEYS + _TIME_KEYS + _RATE_KEYS
        }
        sfreq = next((rate for rate in rates if MIN_SFREQ <= rate < math.inf), None)
        return cls(sfreq, tuple(str(name).strip() for name in names), times, others)


def _is_evenly_spaced(times: np.ndarray) -> bool:
    steps = np.diff(times.astype(float))
    return bool(steps.min() > 0 and steps.max() < 1.5 * steps.min())


def _the_eeg(variables: dict[str, np.ndarray], name: str) -> str:
    sizes = {key: array.size for key, array in variables.items() if array.ndim >= 2 and array.dtype.kind in "fiu"}
    if not any(sizes.values()):
        raise NotEEGError(
            f"{name} holds no array of real numbers with a shape like (channels, samples). "
            "If it holds a cell array of runs, save each run in a file of its own."
        )
    largest, *rest = sorted(sizes, key=lambda key: -sizes[key])
    if rest and sizes[rest[0]] > 0.1 * sizes[largest] and np.squeeze(variables[rest[0]]).ndim > 1:
        raise InputError(f"{name} holds several large arrays ({largest}, {rest[0]}). Save the EEG in a file alone.")
    return largest


def _refuse_features(shape: tuple[int, ...], name: str) -> None:
    rows, columns = shape[-2:]
    if (columns == 5 and rows in CAPS) or (rows, columns) == (5, 62) or (columns == 62 * 5 and rows not in CAPS):
        raise InputError(
            f"{name} holds 5 values a channel, which looks like DE or PSD features. Decoding needs the waveform: "
            "give the file from the EEG folder, or clips of shape (62, 400). If it is a waveform, give --axes."
        )


def _refuse_counters(start: np.ndarray, name: str) -> None:
    """`start` is the first stretch of an array whose rows have no names."""
    for number, row in enumerate(np.nan_to_num(start), 1):
        is_time = len(row) > 50 and row[-1] > row[0] and (np.diff(row) >= 0).all()
        if is_time or counter_step(row):
            raise InputError(
                f"{name} does not name its {len(start)} channels, and number {number} is a counter or a time stamp. "
                "Name every one with --channels: call these counter and time, and others that are not EEG, other."
            )


def _rejoin(windows: np.ndarray) -> np.ndarray:
    """Half-overlapping windows (n, channels, samples) back to (channels, samples)."""
    half = windows.shape[-1] // 2
    return np.concatenate([*windows[..., :half], windows[-1, :, half:]], axis=-1)


def _holds_windows(data: np.ndarray) -> bool:
    if data.shape[-3:] not in _WINDOWS:
        return False
    first, half = data[(0,) * (data.ndim - 3)], data.shape[-1] // 2
    return np.array_equal(first[:-1, :, half:], first[1:, :, :half], equal_nan=True)


def checkpoint_rate(name: str, n_times: int, timing: Timing | None) -> tuple[float, str]:
    """The rate for samples that come without one, and a note. MNE's epochs include their last instant."""
    if timing and timing.sfreq and n_times - round((timing.window[1] - timing.window[0]) * timing.sfreq) in (0, 1):
        return timing.sfreq, f"Took the checkpoint's rate of {timing.sfreq:g} Hz, since its window fits (--sfreq)."
    raise InputError(
        f"{name} does not tell its sampling rate, and a wrong one spoils every result. Give it with --sfreq. "
        f"Its axis of time has {n_times:,} samples."
    )


def _rate(
    name: str, shape: tuple[int, int], options: Reading, timing: Timing | None, described: Described
) -> tuple[float, str]:
    if options.sfreq or described.sfreq:
        sfreq = options.sfreq or described.sfreq or 0.0
        return sfreq, f"Took the rate of {sfreq:g} Hz from {'--sfreq' if options.sfreq else 'the file'}."
    if shape in _SEED_DV_SHAPES:
        return SEED_DV_SFREQ, f"Assumed SEED-DV's rate of {SEED_DV_SFREQ:g} Hz, from the shape (--sfreq)."
    return checkpoint_rate(name, shape[1], timing)


def _with_vectors(recording: Recording, vectors: dict[str, np.ndarray]) -> Recording:
    """A value for each epoch or condition is metadata, and a value for each sample may be a marker."""
    if not recording.shape:
        seconds = np.arange(recording.n_times) / recording.sfreq
        columns = {
            key: partial(marker_events, pd.Series(values), seconds)
            for key, values in vectors.items()
            if len(values) == recording.n_times
        }
        candidates = marker_names(list(columns)) + [key for key in LABEL_KEYS if key in columns]
        return with_markers(replace(recording, marker_columns=columns), candidates)
    metadata = {
        key: np.repeat(values, recording.n_segments // len(values))
        for key, values in vectors.items()
        if len(values) in (recording.n_segments, recording.shape[0])
    }
    return replace(recording, metadata=pd.DataFrame(metadata) if metadata else None)


def from_array(
    array: np.ndarray, name: str, options: Reading, timing: Timing | None, described: Described
) -> Recording:
    if options.axes:
        axes = given_axes(options.axes, array.shape, name)
    else:
        if not described.ch_names:
            _refuse_features(array.shape, name)
        n_labels = next((len(described.vectors[key]) for key in LABEL_KEYS if key in described.vectors), 0)
        axes = find_axes(array, name, len(described.ch_names or options.channels or ()), len(described.times), n_labels)
    notes = [f"Found an array of shape {array.shape}, {array.dtype.name}."]
    if axes != (array.ndim - 2, array.ndim - 1):
        notes.append(f"Read its axes as {describe(axes, array.ndim)} (--axes).")

    def view() -> np.ndarray:
        """A new map each time, so that pages once read do not stay in memory."""
        data = array
        if isinstance(array, np.memmap):
            data = np.memmap(
                str(array.filename), array.dtype, "r", array.offset, array.shape, "F" if array.flags.fnc else "C"
            )
        return np.moveaxis(data.view(np.ndarray), axes, (-2, -1))

    *lead, n_channels, n_times = view().shape
    if n_channels > MAX_CHANNELS:
        raise InputError(f"{name} would have {n_channels:,} channels, and the limit is {MAX_CHANNELS}. Check --axes.")
    if windowed := _holds_windows(view()):
        notes.append(f"Joined each clip's {lead[-1]} half-overlapping windows.")
        lead, n_times = lead[:-1], n_times // 2 * (lead[-1] + 1)

    def read(segment: int, start: int, stop: int) -> np.ndarray:
        data = view()[np.unravel_index(segment, lead)] if lead else view()
        return np.array((_rejoin(data) if windowed else data)[:, start:stop], dtype=np.float64)

    cap, names = CAPS.get(n_channels, ("", tuple(map(str, range(1, n_channels + 1)))))
    if described.ch_names and len(described.ch_names) != n_channels and not options.channels:
        raise InputError(f"{name} names {len(described.ch_names)} channels, but has {n_channels}. Give --channels.")
    if len(described.ch_names) == n_channels:
        names = described.ch_names
    elif not options.channels:
        _refuse_counters(read(0, 0, 500), name)
        assumed = f"Assumed that the rows are {cap}" if cap else "The channels have no names"
        notes.append(f"{assumed} (--channels).")
    sfreq, note = _rate(name, (n_channels, n_times), options, timing, described)
    n_segments, seconds = math.prod(lead), n_times / sfreq
    epoched = seconds <= (3 if n_segments > 1 else 1) * MAX_EPOCH_SECONDS
    tmin = float(described.times[0]) if epoched and len(described.times) == n_times else None
    if n_segments == 1 and tmin is not None and tmin >= seconds:  # a piece of a recording, timed by that one's clock
        tmin = None
    recording = Recording(
        name,
        sfreq,
        names,
        n_segments,
        n_times,
        read,
        epoched=epoched,
        tmin=tmin,
        named=bool(cap or described.ch_names or options.channels),
        shape=tuple(lead),
        cap_size=n_channels if cap and set(map(canonical, names)) == set(CAPS[n_channels][1]) else 0,
        notes=(*notes, note),
    )
    selection = select_eeg(name, names, options, dict.fromkeys(names, True))
    return in_volts(selection.applied_to(_with_vectors(recording, described.vectors)), options)


def read(path: Path, options: Reading, timing: Timing | None) -> Recording:
    if path.suffix.lower() == ".mat":
        content = read_mat(path)
        if isinstance(fields := content.get("EEG", content), dict) and {"nbchan", "pnts", "chanlocs"} <= fields.keys():
            return lab.read(path, options, timing)  # EEGLAB's struct, saved under another suffix
        variables = flattened(content, path.name)
    else:
        variables = read_numpy(path)
    eeg = variables.pop(_the_eeg(variables, path.name))
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(SIMULATED_MARK)))
        simulated = file.read() == SIMULATED_MARK
    return replace(from_array(eeg, path.name, options, timing, Described.by(variables)), simulated=simulated)
