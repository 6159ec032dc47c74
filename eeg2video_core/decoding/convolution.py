"""A read-out that is not linear: a temporal convolutional network on the waveforms of a stem's sources.

The responses to successive frames do not add up linearly, and they interact in the same way at every moment.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.config import N_FRAMES, Signal
from eeg2video_core.decoding.evidence import shared_equally, weighted_sum
from eeg2video_core.eeg.stft import GRID

RATE, MAX_SAMPLES = 120, 240  # the waveforms are averaged down to this rate in Hz, or to this length if it is less
PRE_EMPHASIS = 0.9  # the share of the sample before that is subtracted, which evens out the 1/f spectrum
N_FILTERED, WIDTH, KERNEL, DILATIONS = 3, 32, 24, (1, 2, 1)
DROPOUT = 0.25
POSITION_GAIN = 5  # lets the biases learn faster than the weights


class ConvolutionalReadOut(nn.Module):
    """A token is one row of sources during an eighth of the time. Its attention weight scales those samples."""

    std: Tensor  # (sources, 1)
    scale: Tensor  # (outputs,), from calibration

    def __init__(self, signal: Signal, n_sources: int, n_outputs: int) -> None:
        super().__init__()
        self.pooling = max(round(signal.sfreq / RATE), math.ceil(signal.n_times / MAX_SAMPLES))
        n_steps = math.ceil(signal.n_times / self.pooling / 2)
        self.filter = nn.Conv1d(n_sources, N_FILTERED, 5, padding="same")
        self.detect = nn.Conv1d(N_FILTERED, WIDTH, KERNEL, stride=2)
        self.position = nn.Parameter(torch.zeros(N_FRAMES, WIDTH, n_steps))  # a bias for each of `offsets`
        self.blocks = nn.ModuleList(nn.Conv1d(WIDTH, WIDTH, 5, padding="same", dilation=each) for each in DILATIONS)
        self.out = nn.Linear(WIDTH * n_steps, n_outputs)
        self.register_buffer("std", torch.ones(n_sources, 1))
        self.register_buffer("scale", torch.ones(n_outputs))

    def waveforms(self, sources: Tensor) -> Tensor:
        """The network's input (n, sources, samples), from `Stem.sources`."""
        emphasised = F.pad(sources[..., 1:] - PRE_EMPHASIS * sources[..., :-1], (1, 0))
        return F.avg_pool1d(emphasised, self.pooling, ceil_mode=True) / self.std

    def answer(self, waveforms: Tensor, offsets: Tensor | int = 0) -> Tensor:
        """`offsets` are for training on clips that start some frames late. A stimulus may keep time with the clips."""
        x = self.detect(F.pad(self.filter(waveforms), (0, KERNEL - 1)))
        x = F.dropout(F.gelu(x + POSITION_GAIN * self.position[offsets]), DROPOUT, self.training)
        for block in self.blocks:
            x = x + F.gelu(block(x))
        return self.out(x.flatten(-2)) * self.scale

    def forward(self, sources: Tensor, weights: Tensor, for_maps: bool = True) -> Tensor:
        """Evidence (n, 64, outputs): gradient × input, and an equal share of what that leaves of the answer.

        Unless it is `for_maps`, all is shared equally. That gives the same sum, and saves a gradient for each output.
        """
        waveforms = self.waveforms(sources)
        n_sources, n_samples = waveforms.shape[1:]
        rows, columns = (F.one_hot(GRID * torch.arange(n) // n, GRID).to(waveforms) for n in (n_sources, n_samples))
        weighted = waveforms * (rows @ weights.unflatten(1, (GRID, GRID)) @ columns.T)
        evidence = weights.new_zeros(*weights.shape, len(self.scale))
        if for_maps:
            gradients = torch.func.jacrev(lambda x: self.answer(x).sum(0))(weighted)  # (outputs, n, sources, samples)
            evidence = (rows.T @ (gradients * waveforms) @ columns).flatten(2).permute(1, 2, 0)
        return evidence + shared_equally(self.answer(weighted) - weighted_sum(evidence, weights), weights)
