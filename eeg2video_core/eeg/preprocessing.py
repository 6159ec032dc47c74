"""Stage 1: band-pass, ICA and z-score. All that is fitted comes from training data and travels with the checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eeg2video_core.config import Signal
from eeg2video_core.eeg.filtering import BAND, band_pass
from eeg2video_core.eeg.ica import Artefacts, find_artefacts

LIMIT = 6.0  # z-scores are clipped here, so that one electrode pop cannot outweigh a whole epoch


@dataclass(frozen=True)
class Preprocessor:
    sfreq: float
    artefacts: Artefacts
    scale: np.ndarray  # each channel's standard deviation, in volts; the band-pass has made the means zero
    band: tuple[float, float] = BAND  # a checkpoint's is always this one

    @classmethod
    def fit(
        cls, epochs: np.ndarray, stretches: Sequence[np.ndarray], signal: Signal, band: tuple[float, float] = BAND
    ) -> "Preprocessor":
        artefacts = find_artefacts(stretches, signal.ch_names, signal.sfreq)
        unscaled = cls(signal.sfreq, artefacts, np.ones(len(signal.ch_names)), band)
        return replace(unscaled, scale=np.median(unscaled.clean(epochs).std(axis=-1), axis=0).clip(min=1e-9))

    def remove_artefacts(self, filtered: np.ndarray) -> np.ndarray:
        return filtered - self.artefacts.patterns.astype(np.float32) @ self.artefacts.sources(filtered, self.sfreq)

    def clean(self, epochs: np.ndarray) -> np.ndarray:
        """The band-pass and ICA, in volts."""
        return self.remove_artefacts(band_pass(epochs, self.sfreq, self.band))

    def z_score(self, cleaned: np.ndarray) -> np.ndarray:
        return (cleaned / self.scale[:, None].astype(np.float32)).clip(-LIMIT, LIMIT)

    def __call__(self, epochs: np.ndarray) -> np.ndarray:
        """Volts (..., channels, n_times) to z-scores."""
        return self.z_score(self.clean(epochs))
