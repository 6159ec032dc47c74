"""Read each true clip from its video only once. Training and scoring ask for the same clips many times."""

import os
import tempfile
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Lock

import numpy as np
import pandas as pd

from eeg2video_core.config import N_FRAMES
from eeg2video_core.datasets.study import Clips, Study
from eeg2video_core.io.video import Size

MAX_BYTES = 2 * 1024**3
# Trials that differ only in these columns show the same clip.
_ABOUT_THE_EEG = ["recording", "segment", "onset", "where", "trial", "group", "participant_id"]


class ClipStore:
    """Keeps the frames in a nameless temporary file, which goes when the studies that use it have gone."""

    def __init__(self, read: Callable[[pd.DataFrame, Size], Clips]) -> None:
        self._read, self._lock = read, Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._clips: dict[tuple[object, ...], np.ndarray] = {}  # where a clip's six frames start in the file

    def _keep(self, frames: np.ndarray) -> np.ndarray:
        """Returns where each frame starts."""
        start = self._file.seek(0, os.SEEK_END)
        self._file.write(np.ascontiguousarray(frames).data)
        return start + frames[0].nbytes * np.arange(len(frames))

    def _stored(self, starts: np.ndarray, size: Size) -> Clips:
        distinct, index = np.unique(starts, return_inverse=True)
        frames = np.empty((len(distinct), size[1], size[0], 3), dtype=np.uint8)
        for frame, start in zip(frames, distinct.tolist(), strict=True):
            self._file.seek(start)
            self._file.readinto(frame.data)
        return Clips(frames, index.reshape(-1, N_FRAMES))

    def __call__(self, trials: pd.DataFrame, size: Size) -> Clips:
        shown = trials.drop(columns=_ABOUT_THE_EEG, errors="ignore")
        keys = [(size, *row) for row in shown.itertuples(index=False)]
        with self._lock:
            missing = [row for row, key in enumerate(keys) if key not in self._clips]
            is_full = self._file.seek(0, os.SEEK_END) > MAX_BYTES
        if missing and is_full:
            return self._read(trials, size)
        new = self._read(trials.iloc[missing].reset_index(drop=True), size) if missing else None
        with self._lock:
            if new is not None:
                starts = self._keep(new.frames)
                self._clips.update(zip((keys[row] for row in missing), starts[new.index], strict=True))
            return self._stored(np.array([self._clips[key] for key in keys]), size)


def with_clip_store(studies: Sequence[Study]) -> list[Study]:
    """People usually watch the same videos, so they share one store."""
    stores = {read: ClipStore(read) for read in {study.stimuli for study in studies} if read}
    return [replace(study, stimuli=stores[study.stimuli]) if study.stimuli else study for study in studies]
