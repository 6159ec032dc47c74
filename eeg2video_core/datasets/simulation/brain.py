"""Simulated EEG: what a clip evokes in a simulated person, and the background that buries it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from eeg2video_core.datasets.protocol import CLIP_SAMPLES, SFREQ
from eeg2video_core.datasets.simulation.head import FIELD, TIMES, Person
from eeg2video_core.datasets.simulation.scenes import FRAME_TIMES, SIZE

# Microvolts at the scalp, for a drive of 1.
BRIGHTNESS, COLOUR, MOTION, OBJECT = 46.0, 80.0, 4.0, 2.7
BACKGROUND, ALPHA, BLINK, MUSCLE = 17.0, 3.2, 65.0, 2.5
BLINKS_PER_SECOND = 0.2
_OPPONENT = np.array([[0.3, 0.59, 0.11], [1, -1, 0], [-0.5, -0.5, 1]])  # brightness, red–green, blue–yellow


def _wave(latency: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((TIMES - latency) / width) ** 2)


@cache
def _step_responses(latency: float, width: float) -> np.ndarray:
    """A peak, a trough and a slow rebound, from the start of each frame: (frames, samples)."""
    kernel = (
        _wave(latency, width)
        - 0.8 * _wave(latency + 3 * width, 1.4 * width)
        + 0.3 * _wave(latency + 8 * width, 3 * width)
    )
    return np.stack([np.pad(kernel, (start, 0))[:CLIP_SAMPLES] for start in (FRAME_TIMES * CLIP_SAMPLES).astype(int)])


def _response(drive: np.ndarray, latency: float, width: float) -> np.ndarray:
    """Vision answers change: a response follows each step of `drive` (sources, frames)."""
    return np.diff(drive, axis=1, prepend=0) * [1, 2, 2, 2, 2, 2] @ _step_responses(latency, width)


@dataclass(frozen=True)
class VisualInput:
    """What the simulated brain is given of one clip."""

    patches: np.ndarray  # (frames, rows, columns, 3): each patch's brightness, red–green and blue–yellow
    travel: tuple[float, float]  # right and down, from the first frame to the last, in pixels of a 128 px frame

    @classmethod
    def of(cls, frames: np.ndarray, travel: tuple[float, float]) -> "VisualInput":
        """`frames` are uint8 (6, 128, 128, 3)."""
        side = SIZE // FIELD
        sampled = frames[:, 1 : 1 + side * FIELD : 3, 1 : 1 + side * FIELD : 3]
        patches = sampled.reshape(-1, FIELD, side // 3, FIELD, side // 3, 3).mean(axis=(2, 4))
        return cls((patches / 255 - 0.5) @ _OPPONENT.T, travel)


def evoked(who: Person, shown: VisualInput, object_response: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The response to one clip, (channels, 400), in microvolts. That to the object waxes and wanes with attention."""
    seen = shown.patches
    brightness = seen[..., 0].reshape(len(seen), -1).T
    colour = 0.5 * seen[..., 1:].mean(axis=2).reshape(len(seen), -1).T
    across, down = np.array(shown.travel) / 38
    energy = np.maximum([-across, across, -down, down], 0) + 0.3 * np.hypot(across, down)
    moving = np.arange(len(FRAME_TIMES))[None] / 2 * energy[:, None]
    attention = 2 * rng.beta(2.5, 2.5)
    return (
        BRIGHTNESS * who.brightness @ _response(brightness, 0.09 + who.latency, 0.014)
        + COLOUR * who.colour @ _response(colour, 0.125 + who.latency, 0.018)
        + MOTION * who.motion @ _response(moving, 0.17 + who.latency, 0.02)
        + OBJECT * attention * who.objects @ object_response
    )


def _coloured(rng: np.random.Generator, count: int, n_times: int, amplitude: np.ndarray) -> np.ndarray:
    """Noise of unit variance with the given amplitude spectrum."""
    spectrum = np.fft.rfft(rng.standard_normal((count, n_times), dtype=np.float32)) * amplitude
    return np.fft.irfft(spectrum, n_times) / np.sqrt((amplitude**2).mean())


def background(who: Person, n_times: int, rng: np.random.Generator) -> np.ndarray:
    """All that has nothing to do with the clip, (channels, n_times), in microvolts: 1/f, alpha, blinks and muscle."""
    freqs, times = np.fft.rfftfreq(n_times, 1 / SFREQ), np.arange(n_times) / SFREQ
    one_over_f = (0.7**2 + freqs**2) ** -0.36 * (freqs > 0)
    rhythm = np.exp(-0.5 * ((freqs - who.alpha_hz) / 0.9) ** 2) + 0.2 * np.exp(
        -0.5 * ((freqs - 2 * who.alpha_hz) / 2.5) ** 2
    )
    blinks = np.zeros(n_times)
    for start in rng.uniform(0, times[-1], rng.poisson(BLINKS_PER_SECOND * times[-1])):
        since = np.maximum(times - start, 0) / 0.1
        blinks += rng.uniform(0.7, 1.3) * since**3 * np.exp(3 * (1 - since))
    bursts = 0.25 + 3 * special.expit(5 * (_coloured(rng, 4, n_times, np.exp(-freqs / 0.5)) - 1.5))
    return (
        BACKGROUND * who.background @ _coloured(rng, len(who.background), n_times, one_over_f)
        + ALPHA * who.alpha @ _coloured(rng, who.alpha.shape[1], n_times, rhythm)
        + BLINK * who.blink @ blinks[None]
        + MUSCLE * who.muscle @ (bursts * _coloured(rng, 4, n_times, special.expit((freqs - 22) / 4)))
    )
