"""ICA, and the rules that tell eye and muscle components from the brain's."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from eeg2video_core.eeg.channels import directions, has_place
from eeg2video_core.eeg.filtering import band_pass

MAX_COMPONENTS = 20
MAX_SAMPLES = 20_000
MUSCLE_ABOVE = 15.0  # Hz. Below it, a muscle component is mostly the brain under that muscle
MIN_CHANNELS = 6  # with fewer, a component cannot hold an artefact alone, and removing one removes signal


@dataclass(frozen=True)
class Artefacts:
    """The components to remove: cleaned = x − patterns @ sources(x)."""

    filters: np.ndarray  # (components, channels)
    patterns: np.ndarray  # (channels, components)
    kinds: tuple[str, ...]  # "eye" or "muscle"

    def sources(self, x: np.ndarray, sfreq: float) -> np.ndarray:
        """What is removed of each component, (..., components, n_times)."""
        sources, muscle = self.filters.astype(np.float32) @ x, np.array([kind == "muscle" for kind in self.kinds], bool)
        if muscle.any():
            sources[..., muscle, :] = band_pass(sources[..., muscle, :], sfreq, (MUSCLE_ABOVE, sfreq))
        return sources


def _kind(pattern: np.ndarray, source: np.ndarray, places: np.ndarray, sfreq: float) -> str | None:
    """Eyes: slow, rare and large, and strongest on the forehead. Muscle: fast, in bursts, and focal on the rim."""
    weight = np.abs(pattern - np.median(pattern))
    _, forward, up = places[weight.argmax()]
    power = np.abs(np.fft.rfft(source)) ** 2
    freqs = np.fft.rfftfreq(len(source), 1 / sfreq)
    slow, fast = power[freqs < 7].sum() / power.sum(), power[freqs > 20].sum() / power.sum()
    kurtosis = stats.kurtosis(source)
    if forward > 0.7 and up < 0.45 and slow > 0.6 and kurtosis > 1.5:
        return "eye"
    focal = (weight > 0.5 * weight.max()).mean() <= 0.13
    if up < 0.35 and forward > -0.75 and focal and fast > 0.5 and kurtosis > 2:
        return "muscle"
    return None


def find_artefacts(stretches: Sequence[np.ndarray], ch_names: Sequence[str], sfreq: float) -> Artefacts:
    """`stretches` are pieces of continuous training EEG, each (channels, samples)."""
    data = np.concatenate([band_pass(stretch, sfreq, (1.0, 50.0)) for stretch in stretches], axis=1)
    data = 1e6 * data.astype(np.float64)  # in single precision, FastICA can collapse all components into one
    spread = np.linalg.eigvalsh(np.atleast_2d(np.cov(data)))
    count = min(MAX_COMPONENTS, int((spread > 1e-6 * spread[-1]).sum()))
    placed = any(map(has_place, ch_names))  # the rules look at where a component lies
    if not placed or count < MIN_CHANNELS or data.shape[1] < 20 * count**2 / 4:
        return Artefacts(np.zeros((0, len(ch_names))), np.zeros((len(ch_names), 0)), ())
    varying = data.any(axis=1)  # FastICA gives only NaN if the first channel is flat
    picking = np.eye(len(data))[varying]
    ica = FastICA(count, whiten_solver="eigh", tol=1e-3, max_iter=100, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Gaussian components never settle; artefacts do at once
        warnings.filterwarnings("ignore", "There are some small singular values")  # `count` leaves those out
        ica.fit(data[varying, :: -(-data.shape[1] // MAX_SAMPLES)].T)
    filters, patterns = ica.components_ @ picking, picking.T @ ica.mixing_
    places = directions(ch_names)
    kinds = [_kind(*pair, places, sfreq) for pair in zip(patterns.T, filters @ data, strict=True)]
    removed = [index for index, kind in enumerate(kinds) if kind]
    return Artefacts(filters[removed], patterns[:, removed], tuple(filter(None, kinds)))
