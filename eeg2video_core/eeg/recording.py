"""EEG as it lies in a file: its rate, channel names and events, with the samples read only when asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from eeg2video_core.config import Reading
from eeg2video_core.eeg.channels import canonical, is_eeg
from eeg2video_core.errors import InputError

VOLTS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6}


@dataclass(frozen=True, eq=False)
class Recording:
    """One or more segments of equal length: a continuous recording, SEED-DV's blocks, or clips already cut."""

    name: str
    sfreq: float
    ch_names: tuple[str, ...]
    n_segments: int
    n_times: int
    read: Callable[[int, int, int], np.ndarray]  # (segment, start, stop) to (channels, stop − start), in volts
    epoched: bool = False  # whether each segment is one clip's EEG
    tmin: float | None = None  # an epoch's first sample, in seconds from its stimulus, where the file tells
    named: bool = True  # False where the channels are only numbered
    units: str = "V"  # as stored
    shape: tuple[int, ...] = ()  # a bare array's leading axes, which tell SEED-DV's blocks and slots
    labels: tuple[str, ...] = ()  # one for each epoch, where the file has them
    events: tuple[tuple[float, str], ...] = ()  # (seconds from the first sample, kind)
    edges: tuple[int, ...] = ()  # samples where separate stretches were joined
    simulated: bool = False
    bads: tuple[str, ...] = ()
    notes: tuple[str, ...] = field(default=())  # each conversion and assumption, for the receipt

    def noting(self, *notes: str) -> "Recording":
        return replace(self, notes=(*self.notes, *notes))

    def sample(self, pieces: int = 7, seconds: float = 2.0) -> np.ndarray:
        """Short stretches spread over the whole: (pieces, channels, samples)."""
        length = min(self.n_times, round(seconds * self.sfreq))
        per_segment = self.n_times // length
        places = np.unique(np.linspace(0, self.n_segments * per_segment - 1, pieces).astype(int))
        return np.stack(
            [
                self.read(int(s), int(n) * length, int(n + 1) * length)
                for s, n in (divmod(p, per_segment) for p in places)
            ]
        )

    def pick(self, rows: Sequence[int]) -> "Recording":
        names = tuple(self.ch_names[row] for row in rows)
        return replace(self, ch_names=names, read=lambda *span: self.read(*span)[list(rows)])


def with_eeg_channels(recording: Recording, names: Sequence[str] | None, not_eeg: Sequence[str] = ()) -> Recording:
    """Apply the user's channel names if there are any, drop what is not EEG, and spell the rest the standard way."""
    keep = [row for row, name in enumerate(recording.ch_names) if name not in not_eeg and is_eeg(name)]
    if names is not None:
        if len(names) == len(keep) < len(recording.ch_names):
            recording = recording.pick(keep)
        if len(names) != len(recording.ch_names):
            raise InputError(f"{recording.name} has {len(keep)} channels, but {len(names)} names were given.")
        recording = replace(recording, ch_names=tuple(names), named=True)
        keep = [row for row, name in enumerate(names) if is_eeg(name)]
    if not keep:
        raise InputError(f"{recording.name} holds no EEG channel.")
    if dropped := [name for row, name in enumerate(recording.ch_names) if row not in keep]:
        recording = recording.pick(keep).noting(f"Dropped as not EEG: {', '.join(dropped)}.")
    standard = tuple(canonical(name) for name in recording.ch_names)
    if twice := sorted({name for name in standard if standard.count(name) > 1}):
        raise InputError(f"{recording.name} has two channels called {twice[0]}. Name each one with --channels.")
    if renamed := [
        f"{old} → {new}" for old, new in zip(recording.ch_names, standard, strict=True) if old.lower() != new.lower()
    ]:
        more = f" and {len(renamed) - 3} more" if len(renamed) > 3 else ""
        recording = recording.noting(f"Respelled channels: {', '.join(renamed[:3])}{more}.")
    return replace(recording, ch_names=standard, bads=tuple(canonical(name) for name in recording.bads))


def in_volts(recording: Recording, options: Reading, stated: str | None = None) -> Recording:
    """Scale bare numbers to volts. EEG swings by some tens of microvolts, which tells the unit."""
    units = options.units or stated
    if units is None:
        spread = recording.sample().std(axis=-1)
        spread = spread[np.isfinite(spread) & (spread > 0)]
        typical = float(np.median(spread)) if spread.size else 0.0
        units = "V" if typical < 2e-3 else "mV" if typical < 0.2 else "uV"
        recording = recording.noting(f"Assumed units of {units}, since values swing by about {typical:.2g} (--units).")
    return replace(recording, units=units, read=lambda *span: recording.read(*span) * VOLTS[units])
