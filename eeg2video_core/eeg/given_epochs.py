"""Epochs as scikit-learn's users hand them over: MNE's Epochs, a list of them, or an array."""

from collections.abc import Sequence
from dataclasses import dataclass

import mne
import numpy as np
from sklearn.utils import check_array

from eeg2video_core.config import Reading, Signal
from eeg2video_core.eeg.channels import canonical
from eeg2video_core.eeg.epoching import model_rate, resampled
from eeg2video_core.eeg.filtering import BAND
from eeg2video_core.errors import InputError, listing

type EpochData = mne.BaseEpochs | Sequence[mne.BaseEpochs] | np.ndarray
WHOLE_BAND_SFREQ = 2 * BAND[1]  # stands for an unknown rate, since the low-pass then removes nothing
MIN_SAMPLES, MAX_SAMPLES = 16, 8000  # of an epoch at the model's rate. The STFT's cost grows with their square


@dataclass(frozen=True)
class GivenEpochs:
    data: np.ndarray  # (n_epochs, n_channels, n_times)
    ch_names: list[str]  # an array's channels are named by their rows
    sfreq: float | None
    tmin: float = 0.0
    event_codes: np.ndarray | None = None  # an array has none

    @property
    def array_shape(self) -> tuple[int, ...] | None:
        """That of one epoch, if an array was given."""
        return self.data.shape[1:] if self.event_codes is None else None

    @property
    def band(self) -> tuple[float, float]:
        """For the band-pass. At an unknown rate, only drifts of under half a cycle in an epoch are safe to remove."""
        return BAND if self.sfreq else (0.5 * WHOLE_BAND_SFREQ / self.data.shape[-1], BAND[1])

    def varying_channels(self) -> list[str]:
        """Not those that are flat in most epochs, as a reference electrode is."""
        varies = (self.data != self.data[..., :1]).any(axis=-1).mean(axis=0) > 0.5
        if not varies.any():
            raise InputError("These epochs hold no signal: every channel is flat.")
        return np.array(self.ch_names)[varies].tolist()

    def converted(self, ch_names: Sequence[str]) -> tuple[np.ndarray, Signal]:
        """These channels at the rate that a model reads."""
        if missing := [name for name in ch_names if name not in self.ch_names]:
            raise InputError(
                f"The decoder reads {listing(missing)}, which these epochs lack or mark as bad. Repair them with "
                "`interpolate_bads`, or fit the decoder without them."
            )
        data = self.data[:, [self.ch_names.index(name) for name in ch_names]]
        if not (is_finite := np.isfinite(data).all(axis=-1)).all():
            epoch, row = np.argwhere(~is_finite)[0].tolist()
            raise InputError(f"The epoch at index {epoch} holds NaN or infinity, in the channel {ch_names[row]}.")
        sfreq = Reading(sfreq=self.sfreq).sfreq or WHOLE_BAND_SFREQ  # within the limits for any recording
        data = resampled(data - data.mean(axis=-1, keepdims=True), sfreq, rate := model_rate(sfreq))
        if not MIN_SAMPLES <= data.shape[-1] <= MAX_SAMPLES:
            raise InputError(
                f"An epoch must have from {MIN_SAMPLES} to {MAX_SAMPLES:,} samples, and these have {data.shape[-1]:,}. "
                "Crop long ones, or give an array's `sfreq` so that it can be resampled. Time is the last axis."
            )
        return data, Signal(ch_names=ch_names, sfreq=rate, window=(self.tmin, self.tmin + data.shape[-1] / rate))


def _good_eeg_rows(epochs: mne.BaseEpochs) -> dict[str, int]:
    return {canonical(epochs.ch_names[row]): row for row in mne.pick_types(epochs.info, eeg=True, exclude="bads")}


def _joined(parts: Sequence[mne.BaseEpochs]) -> GivenEpochs:
    """With the EEG channels that are good in every part. Each part may have its own order."""
    if len(timings := {(part.info["sfreq"], float(part.tmin), float(part.tmax)) for part in parts}) > 1:
        found = [f"{sfreq:g} Hz from {tmin:g} to {tmax:g} s" for sfreq, tmin, tmax in sorted(timings)]
        raise InputError(f"All Epochs must have one rate and one window, and these have: {listing(found)}.")
    rows = [_good_eeg_rows(part) for part in parts]
    if not (names := [name for name in rows[0] if all(name in each for each in rows)]):
        raise InputError("These epochs have no channel of the type eeg in common that is not marked as bad.")
    data = [
        part.get_data([own[name] for name in names], verbose="error") for part, own in zip(parts, rows, strict=True)
    ]
    codes = np.concatenate([part.events[:, 2] for part in parts])
    return GivenEpochs(np.concatenate(data), names, parts[0].info["sfreq"], parts[0].tmin, codes)


def read_given(given: EpochData, sfreq: float | None) -> GivenEpochs:
    """`sfreq` is that of an array. Cross-validation hands over a list of Epochs."""
    parts = given if isinstance(given, Sequence) else [given]
    if parts and all(isinstance(part, mne.BaseEpochs) for part in parts):
        return _joined(parts)
    if any(isinstance(part, mne.io.BaseRaw | mne.Evoked) for part in parts):
        raise InputError("The decoder takes Epochs or an array, and not Raw or Evoked. `mne.Epochs` cuts a recording.")
    data = check_array(given, allow_nd=True, ensure_2d=False, ensure_all_finite=False)
    if data.ndim != 3:
        raise InputError(f"X must have the shape (n_epochs, n_channels, n_times), and has {data.shape}.")
    return GivenEpochs(data, [str(row) for row in range(data.shape[1])], sfreq)
