"""Fit one person's preprocessing, and clean their epochs for training."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from eeg2video_core.checkpoint.store import Person
from eeg2video_core.config import Signal
from eeg2video_core.datasets.study import Study, spread
from eeg2video_core.eeg.out_of_distribution import OutOfDistributionTest
from eeg2video_core.eeg.preprocessing import Preprocessor
from eeg2video_core.progress import track

MAX_FITTED_VALUES = 25_000_000  # of EEG in memory at once, for fitting the preprocessing
CHUNK = 128


def fit_person(study: Study, signal: Signal) -> Person:
    epochs = study.cut(signal)
    most = min(2000, max(50, MAX_FITTED_VALUES // (len(signal.ch_names) * signal.n_times)))
    sample = epochs.load(most)
    preprocessor = Preprocessor.fit(sample, epochs.stretches(), signal)
    cleaned = preprocessor.clean(sample)
    groups = study.trials["group"].to_numpy(str)[spread(len(study), most)]
    person = Person(preprocessor, OutOfDistributionTest.fit(cleaned, groups, signal.sfreq))
    return Person.from_tensors(person.tensors(), signal.sfreq, preprocessor.artefacts.kinds)  # as it will be stored


class CleanEpochs:
    """z-scored epochs in a temporary file, so that memory does not grow with the number of people."""

    def __init__(self, study: Study, signal: Signal, preprocessor: Preprocessor) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="eeg2video-")
        self._path, self._shape = Path(self._folder.name) / "epochs", (len(study), len(signal.ch_names), signal.n_times)
        epochs = study.cut(signal)
        with self._path.open("wb") as file:
            for start in track(range(0, len(study), CHUNK), "cleaning epochs"):
                file.write(torch.as_tensor(preprocessor(epochs[start : start + CHUNK])).half().numpy().tobytes())

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.as_tensor(np.memmap(self._path, np.float16, "r", shape=self._shape)[rows.numpy()]).float()
