"""Before EEG is decoded: whose is it, is it like the training data, and is the signal faulty?"""

import warnings
from typing import NamedTuple

import numpy as np

from eeg2video_core.checkpoint.store import Checkpoint
from eeg2video_core.config import Signal
from eeg2video_core.datasets.study import Epochs, spread
from eeg2video_core.eeg.faults import check_volts, find_faults
from eeg2video_core.eeg.filtering import band_pass
from eeg2video_core.errors import InputError

MAX_EPOCHS = 200
FOREIGN = (
    "This EEG is unlike the checkpoint's training data. A model reads only the person it was trained on, so the clips "
    "are its invention. Train or calibrate on this person to decode them."
)


class EpochCheck(NamedTuple):
    person: int
    foreign: bool
    warnings: list[str]  # about faults of the signal, and about a person who had to be guessed


def readable_sample(epochs: Epochs, count: int = MAX_EPOCHS) -> np.ndarray:
    """A spread of the epochs. One with NaNs is refused when it is decoded, and does not spoil the others."""
    sample, problem = [], InputError("There are no epochs.")
    for row in spread(len(epochs), count):
        try:
            sample.append(epochs[row])
        except InputError as error:
            problem = error
    if not sample:
        raise problem
    return np.stack(sample)


def _check_array(epochs: object, signal: Signal, n_axes: int) -> None:
    """One epoch has two axes, and several have three."""
    if not isinstance(epochs, np.ndarray):
        problem = f"the type {type(epochs).__name__}"
    elif epochs.ndim != n_axes or epochs.shape[-2:] != (len(signal.ch_names), signal.n_times) or not len(epochs):
        problem = f"the shape {epochs.shape}"
    elif epochs.dtype.kind not in "fiu" or not np.isfinite(epochs).all():
        problem = "NaN or other values that are not real numbers"
    else:
        return check_volts(epochs)
    raise InputError(
        f"This checkpoint reads {'an array of epochs' if n_axes == 3 else 'one epoch as an array'} of "
        f"{len(signal.ch_names)} × {signal.n_times} finite values, and was given {problem}. `read_epochs` takes files "
        "and MNE's objects, and converts channels, rate and units."
    )


def _repaired_channels(epochs: Epochs) -> list[str]:
    """Those that a recording has, but that are interpolated because they are flat or marked as bad."""
    return list(
        dict.fromkeys(
            name
            for cutter in epochs.cutters.values()
            for name, weights in zip(epochs.signal.ch_names, cutter.matrix, strict=True)
            if np.count_nonzero(weights) > 1 and name in cutter.recording.ch_names
        )
    )


def check_epochs(
    checkpoint: Checkpoint, epochs: np.ndarray | Epochs, person: int | None = None, loaded: np.ndarray | None = None
) -> EpochCheck:
    """A fault of the signal is not taken for another person.

    Hum and wrong units are undone before the person is judged. With a bad electrode the person cannot be judged.
    `loaded` is all of the epochs' EEG, if that has been read already.
    """
    signal, people, interpolated = checkpoint.info.signal, checkpoint.people, []
    if isinstance(epochs, Epochs):
        interpolated = _repaired_channels(epochs)
        epochs = readable_sample(epochs) if loaded is None else loaded[spread(len(loaded), MAX_EPOCHS)]
    _check_array(epochs, signal, n_axes=3)
    faults = find_faults(epochs, people[person or 0].preprocessor.scale, signal)
    filtered = band_pass(faults.undone(epochs, signal), signal.sfreq)

    distance = {}
    for number in range(len(people)) if person is None else [person]:
        cleaned = people[number].preprocessor.remove_artefacts(filtered)
        distance[number] = people[number].out_of_distribution.distance(cleaned, signal.sfreq)
    likeliest = min(distance, key=lambda number: distance[number])
    foreign, messages = distance[likeliest] > 1, faults.warnings
    if foreign and (bad := [*interpolated, *faults.dead, *faults.railed]):
        foreign = False
        messages.append(
            f"With {', '.join(bad)} dead, railed or marked as bad, it cannot be checked that the checkpoint was "
            "trained on this head. If it was not, the clips are its invention."
        )
    if len(distance) > 1:
        names = [each.name for each in checkpoint.info.people]
        messages.append(
            f"The person was guessed from the EEG to be {names[likeliest]}, which may be wrong. Name one of "
            f"{', '.join(names)} with --person."
        )
    return EpochCheck(likeliest, foreign, messages)


def person_for_epoch(checkpoint: Checkpoint, epoch: np.ndarray, person: int | str | None) -> int:
    """Check one epoch. That is too little to tell people apart, so a checkpoint of several must be told whose it is."""
    signal, names = checkpoint.info.signal, [each.name for each in checkpoint.info.people]
    _check_array(epoch, signal, n_axes=2)
    number = checkpoint.info.person_named(person) if isinstance(person, str) else person
    if person is None and len(names) == 1:
        number = 0
    if number is None or not 0 <= number < len(names):
        raise InputError(f"Say whose EEG this is with `person`. This checkpoint reads: {', '.join(names)}.")
    if not isinstance(person, int):  # a number comes from `check_epochs`, which has named any fault already
        for warning in find_faults(epoch[None], checkpoint.people[number].preprocessor.scale, signal).warnings:
            warnings.warn(warning, RuntimeWarning, stacklevel=4)
    return number
