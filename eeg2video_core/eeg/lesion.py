"""Silence part of an epoch."""

import numpy as np

from eeg2video_core.config import Lesion, Signal
from eeg2video_core.eeg.channels import flat_positions
from eeg2video_core.errors import InputError

REGIONS = ("frontal", "central", "temporal", "occipital", "left", "right")


def region_channels(region: str, ch_names: tuple[str, ...]) -> tuple[str, ...]:
    """The channels over a region of the scalp. Occipital takes in the parietal ones behind the ears."""
    x, y = flat_positions(ch_names).T
    middle = np.abs(y) <= 0.45
    inside = [y > 0.45, middle & (np.abs(x) <= 0.75), middle & (np.abs(x) > 0.75), y < -0.45, x < -0.1, x > 0.1]
    return tuple(name for name, chosen in zip(ch_names, inside[REGIONS.index(region)], strict=True) if chosen)


def silence(x: np.ndarray, lesion: Lesion, signal: Signal) -> np.ndarray:
    """x is (channels, n_times)."""
    if unknown := set(lesion.channels) - set(signal.ch_names):
        raise InputError(f"The checkpoint has no channel {min(unknown)}. It reads: {', '.join(signal.ch_names)}.")
    x = x * ~np.isin(signal.ch_names, lesion.channels)[:, None]
    if lesion.band:
        freqs = np.fft.rfftfreq(signal.n_times, 1 / signal.sfreq)
        x = np.fft.irfft(np.fft.rfft(x) * ((freqs < lesion.band[0]) | (freqs >= lesion.band[1])), signal.n_times)
    if lesion.seconds:
        times = signal.window[0] + np.arange(signal.n_times) / signal.sfreq
        x = x * ((times < lesion.seconds[0]) | (times >= lesion.seconds[1]))
    return x.astype(np.float32)
