"""Cut epochs from any recording, with the channels, rate and window that a model reads."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy.signal import resample_poly

from eeg2video_core.config import Signal
from eeg2video_core.eeg.channels import has_place, interpolation
from eeg2video_core.eeg.recording import Recording
from eeg2video_core.errors import InputError, listing

MAX_INTERPOLATED = 0.25  # of a model's channels


def unusable_channels(recording: Recording) -> list[str]:
    """Those that the file marks as bad, and those that never change."""
    sample = recording.sample()
    flat = (sample == sample[..., :1]).all(axis=(0, 2))
    return [name for name, is_flat in zip(recording.ch_names, flat, strict=True) if is_flat or name in recording.bads]


def match_channels(recording: Recording, wanted: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
    """The matrix (wanted, recorded) that picks and interpolates, and what it does in words."""
    notes, names = [], recording.ch_names
    unusable = {names.index(name) for name in unusable_channels(recording)}
    if len(unusable) == len(names):
        raise InputError(f"{recording.name} holds no signal: every channel is flat.")
    if not recording.named and names != wanted:
        if len(names) != len(wanted):
            raise InputError(
                f"{recording.name} has {len(names)} channels without names, and the checkpoint reads {len(wanted)}. "
                "Name each row with --channels."
            )
        names = wanted
        notes.append(f"Assumed that the rows are the checkpoint's channels in order: {listing(wanted)} (--channels).")
    usable = {name: row for row, name in enumerate(names) if row not in unusable}
    matrix = np.array([[float(usable.get(name) == row) for row in range(len(names))] for name in wanted])
    if missing := [name for name in wanted if name not in usable]:
        placed = [name for name in usable if has_place(name)]
        if len(missing) > MAX_INTERPOLATED * len(wanted) or len(placed) < 3 or not all(map(has_place, missing)):
            raise InputError(
                f"{recording.name} has too few of the checkpoint's {len(wanted)} channels: {listing(missing)} "
                f"{'is' if len(missing) == 1 else 'are'} missing or flat, and at most a quarter can be interpolated. "
                "Train a checkpoint on these channels instead."
            )
        rows = np.ix_([wanted.index(name) for name in missing], [usable[name] for name in placed])
        matrix[rows] = interpolation(placed, missing)
        notes.append(f"Interpolated, as missing or flat: {listing(missing)}.")
    if unused := [
        name for name, weights in zip(names, matrix.T, strict=True) if name not in wanted and not weights.any()
    ]:
        notes.append(f"Not read by the checkpoint: {listing(unused)}.")
    return matrix, notes


def model_rate(sfreq: float) -> float:
    """A recording above 300 Hz is brought down to 250 Hz, since nothing above 50 Hz is used."""
    return sfreq if sfreq <= 300 else 250.0


def resampled(data: np.ndarray, sfreq: float, new_sfreq: float) -> np.ndarray:
    """Along the last axis."""
    ratio = Fraction(new_sfreq / sfreq).limit_denominator(1024)
    return data if ratio == 1 else resample_poly(data, ratio.numerator, ratio.denominator, axis=-1, padtype="reflect")


@dataclass(frozen=True)
class EpochCutter:
    """Each epoch is converted after it is cut, so it comes out the same alone as inside its recording."""

    recording: Recording
    signal: Signal
    matrix: np.ndarray
    notes: tuple[str, ...]

    @classmethod
    def between(cls, recording: Recording, signal: Signal) -> "EpochCutter":
        matrix, notes = match_channels(recording, signal.ch_names)
        if not np.isclose(recording.sfreq, signal.sfreq, rtol=1e-4):
            notes.append(f"Resampled from {recording.sfreq:g} to {signal.sfreq:g} Hz.")
        seconds, needed = recording.n_times / recording.sfreq, signal.n_times / signal.sfreq
        if recording.epoched and seconds > needed + 1 / recording.sfreq:
            start = "its start" if recording.tmin is None else f"{signal.window[0]:g} s after its stimulus"
            notes.append(f"Cropped each {seconds:.3g} s epoch to {needed:.3g} s from {start}.")
        return cls(recording, signal, matrix, tuple(notes))

    @property
    def length(self) -> int:
        """An epoch's length in the recording's own samples."""
        return round(self.signal.n_times * self.recording.sfreq / self.signal.sfreq)

    def start(self, onset: float, where: str) -> int:
        """The first sample of the epoch for a clip at `onset` seconds. A NaN onset is an epoch that is already cut."""
        recording = self.recording
        start = 0 if np.isnan(onset) else round((onset + self.signal.window[0]) * recording.sfreq)
        if start == -1 and recording.tmin is not None:  # some programs count an epoch's samples from 1
            start = 0
        if start < 0 or start + self.length > recording.n_times:
            places = np.array([start, start + self.length, 0, recording.n_times])
            first, last, begins, ends = places / recording.sfreq + (recording.tmin or 0)
            raise InputError(
                f"{where}: the window runs from {first:.6g} to {last:.6g} s, but {'each epoch of ' * recording.epoched}"
                f"{recording.name} runs from {begins:.6g} to {ends:.6g} s at {recording.sfreq:g} Hz."
            )
        return start

    @cached_property
    def _mixing(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows to read, and the matrix to apply to them, unless picking them is all."""
        if np.count_nonzero(self.matrix) == len(self.matrix):
            return self.matrix.argmax(axis=1), None
        used = np.flatnonzero(self.matrix.any(axis=0))
        return used, self.matrix[:, used]

    def read(self, segment: int, start: int, stop: int, where: str) -> np.ndarray:
        """(the model's channels, samples at the model's rate), in volts."""
        used, mixing = self._mixing
        data = self.recording.read(segment, start, stop)[used].astype(np.float64, copy=False)
        if not np.isfinite(mean := data.mean(axis=1, keepdims=True)).all():
            row, sample = np.unravel_index(np.argmax(~np.isfinite(data)), data.shape)
            raise InputError(
                f"{where}: channel {np.array(self.recording.ch_names)[used][row]} of {self.recording.name} is NaN or "
                f"infinite at {(start + sample) / self.recording.sfreq:.6g} s. Repair or leave out that stretch."
            )
        data -= mean
        data = data if mixing is None else mixing @ data
        return resampled(data, self.recording.sfreq, self.signal.sfreq)

    def epoch(self, segment: int, onset: float, where: str) -> np.ndarray:
        start = self.start(onset, where)
        data = self.read(segment, start, start + self.length, where)[:, : self.signal.n_times]
        short = self.signal.n_times - data.shape[1]  # by a sample at most, from rounding between rates
        return np.pad(data, [(0, 0), (0, short)], mode="edge") if short else data
