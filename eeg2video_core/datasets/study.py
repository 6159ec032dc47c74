"""One person's trials: the type that tables, SEED-DV, uploads and the simulator all become."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from eeg2video_core.config import Signal
from eeg2video_core.eeg.epoching import EpochCutter, model_rate, unusable_channels
from eeg2video_core.eeg.recording import Recording
from eeg2video_core.errors import InputError
from eeg2video_core.io.video import Size

WINDOW_LIMITS = (0.08, 10.0)


@dataclass(frozen=True)
class Clips:
    """True clips. They often share frames, so each frame is stored once."""

    frames: np.ndarray  # (distinct frames, H, W, 3), uint8
    index: np.ndarray  # (clips, 6)

    @classmethod
    def of(cls, clips: np.ndarray) -> "Clips":
        return cls(
            clips.reshape(-1, *clips.shape[2:]), np.arange(clips.shape[0] * clips.shape[1]).reshape(clips.shape[:2])
        )

    def __getitem__(self, clips: Any) -> np.ndarray:
        return self.frames[self.index[clips]]

    def change(self) -> np.ndarray:
        """Each clip's mean frame-to-frame change, in grey levels."""
        pairs, which = np.unique(
            np.stack([self.index[:, :-1], self.index[:, 1:]], -1).reshape(-1, 2), axis=0, return_inverse=True
        )
        changes = np.array([np.abs(self.frames[a].astype(np.int16) - self.frames[b]).mean() for a, b in pairs])
        return changes[which].reshape(len(self.index), -1).mean(axis=1)


@dataclass(frozen=True, eq=False)
class Study:
    """`trials` has a row a clip, with these columns:

    - `recording` (a key of `recordings`), `segment`, `onset` (seconds; NaN for a bare epoch) and `duration`;
    - `group`, which splits keep whole; `trial`, which neighbouring clips of one stimulus share; `where`, for messages;
    - where they are known: `trial_type`, `caption`, `fast`, and what `stimuli` needs to find the frames,
      such as `stim_file` (as the user wrote it), `stim_path` (absolute) and `stim_onset`.
    """

    name: str
    trials: pd.DataFrame
    recordings: Mapping[str, Recording]
    stimuli: Callable[[pd.DataFrame, Size], Clips] | None = None
    simulated: bool = False
    sliding: bool = False  # the clips are consecutive windows of a recording
    window: tuple[float, float] | None = None  # where the usual one is not a clip's duration
    notes: tuple[str, ...] = ()
    n_left_out: int = 0  # rows and events that did not become clips; the notes say why

    def __len__(self) -> int:
        return len(self.trials)

    def __repr__(self) -> str:
        return f"<Study | {self.name}: {len(self):,} clips in {len(self.recordings)} recording(s)>"

    def take(self, rows: Any) -> "Study":
        return replace(self, trials=self.trials.iloc[rows].reset_index(drop=True))

    def has(self, column: str) -> bool:
        return column in self.trials

    def clips(self, size: Size) -> Clips:
        if self.stimuli is None:
            raise InputError(f"{self.name} has no videos or pictures.")
        return self.stimuli(self.trials, size)

    def signal(self, window: tuple[float, float] | None = None) -> Signal:
        """What a new model would read: the first recording's working channels and rate.

        The window defaults to a clip.
        """
        first = self.recordings[self.trials["recording"].iloc[0]]
        window = window or self.window or (0.0, min(float(self.trials["duration"].min()), WINDOW_LIMITS[1]))
        if not WINDOW_LIMITS[0] <= window[1] - window[0] <= WINDOW_LIMITS[1]:
            raise InputError(
                f"The window runs from {window[0]:g} to {window[1]:g} s. It must be between {WINDOW_LIMITS[0]:g} and "
                f"{WINDOW_LIMITS[1]:g} s long: set it with --window T0 T1."
            )
        unusable = unusable_channels(first)
        names = tuple(name for name in first.ch_names if name not in unusable) or first.ch_names
        return Signal(ch_names=names, sfreq=model_rate(first.sfreq), window=window)

    def cut(self, signal: Signal) -> "Epochs":
        return Epochs(self, signal)


@dataclass(frozen=True, eq=False)
class Epochs:
    """A study's EEG as a model reads it. Indexing gives volts, and reads only what is asked for."""

    study: Study
    signal: Signal

    @cached_property
    def cutters(self) -> dict[str, EpochCutter]:
        keys = self.study.trials["recording"].unique()
        return {key: EpochCutter.between(self.study.recordings[key], self.signal) for key in keys}

    @cached_property
    def _rows(self) -> list[Any]:
        return list(self.study.trials[["recording", "segment", "onset", "where"]].itertuples(index=False))

    @cached_property
    def spans(self) -> pd.DataFrame:
        """Each epoch's `recording`, `segment`, `start` and `stop` sample. Fails on the first that lies outside."""
        start = np.array([self.cutters[row.recording].start(row.onset, row.where) for row in self._rows])
        length = np.array([self.cutters[row.recording].length for row in self._rows])
        return self.study.trials[["recording", "segment"]].assign(start=start, stop=start + length)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for cutter in self.cutters.values() for note in cutter.notes))

    def __len__(self) -> int:
        return len(self.study)

    def __repr__(self) -> str:
        return f"<Epochs | {len(self):,} of {self.study.name}: {self.signal}>"

    def __getitem__(self, index: int | slice) -> np.ndarray:
        if isinstance(index, slice):
            return self._stacked(range(len(self))[index])
        row = self._rows[index]
        return self.cutters[row.recording].epoch(row.segment, row.onset, row.where).astype(np.float32)

    def check(self) -> None:
        """Fail now, rather than halfway, if any epoch lies outside its recording or holds NaNs."""
        for row in range(len(self)):
            self[row]

    def load(self, most: int | None = None) -> np.ndarray:
        """(epochs, channels, n_times): all of them, or `most` spread evenly."""
        return self._stacked(spread(len(self), most or len(self)).tolist())

    def _stacked(self, rows: Sequence[int]) -> np.ndarray:
        data = np.empty((len(rows), len(self.signal.ch_names), self.signal.n_times), dtype=np.float32)
        for position, row in enumerate(rows):
            data[position] = self[row]
        return data

    def coverage(self) -> dict[tuple[str, int], np.ndarray]:
        """For each recording and segment, the (start, stop) of every unbroken run of samples that the epochs cover."""
        places = self.spans.groupby(["recording", "segment"])
        return {place: merged_runs(spans[["start", "stop"]].to_numpy()) for place, spans in places}

    def stretches(self, seconds: float = 5.0, total_seconds: float = 400.0) -> list[np.ndarray]:
        """A spread-out sample of the continuous EEG under these epochs, never across a join."""
        pieces: list[tuple[EpochCutter, int, int, int]] = []
        for (key, segment), runs in self.coverage().items():
            cutter = self.cutters[key]
            step = round(seconds * cutter.recording.sfreq)
            for start, stop in runs.tolist():
                cuts = sorted({start, stop, *(edge for edge in cutter.recording.edges if start < edge < stop)})
                for left, right in pairwise(cuts):
                    length = min(step, right - left)
                    if length >= min(step, cutter.length):
                        pieces += [(cutter, segment, at, at + length) for at in range(left, right - length + 1, length)]
        if not pieces:
            return list(self.load(200))
        available = sum((stop - start) / cutter.recording.sfreq for cutter, _, start, stop in pieces)
        chosen = spread(len(pieces), max(1, round(len(pieces) * total_seconds / available)))
        picked = (pieces[index] for index in chosen)
        return [cutter.read(segment, start, stop, cutter.recording.name) for cutter, segment, start, stop in picked]

    def overlaps(self, runs: Mapping[tuple[str, int], np.ndarray]) -> np.ndarray:
        """Whether each epoch shares a sample with `runs`, which is another's `coverage`."""
        shared = np.zeros(len(self), dtype=bool)
        for place, spans in self.spans.groupby(["recording", "segment"]):
            if (found := runs.get(place)) is not None:
                started = np.searchsorted(found[:, 0], spans["stop"]) - 1
                shared[spans.index] = (started >= 0) & (found[started, 1] > spans["start"])
        return shared


def merged_runs(spans: np.ndarray) -> np.ndarray:
    """Rows of (start, stop), with those that touch or overlap joined."""
    start, stop = spans[spans[:, 0].argsort()].T
    stop = np.maximum.accumulate(stop)
    breaks = np.flatnonzero(start[1:] > stop[:-1])
    return np.stack([start[np.append(0, breaks + 1)], stop[np.append(breaks, -1)]], axis=1)


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` indices, evenly spread over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def number_trials(trials: pd.DataFrame) -> pd.Series:
    """Clips that follow one another without a gap, and show the same thing, are one trial."""
    same = [column for column in ("recording", "segment", "group", "trial_type", "stim_file") if column in trials]
    ordered = trials.sort_values(["recording", "segment", "onset"])
    follows = (ordered["onset"] - (ordered["onset"] + ordered["duration"]).shift()).abs() < 1e-3
    return (~(follows & (ordered[same] == ordered[same].shift()).all(axis=1))).cumsum().reindex(trials.index)
