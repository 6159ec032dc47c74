"""Train the convolutional read-outs for c_vis."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from eeg2video_core.config import Signal
from eeg2video_core.datasets.study import spread
from eeg2video_core.decoding.convolution import ConvolutionalReadOut
from eeg2video_core.decoding.stem import Stem
from eeg2video_core.training.decoder.examples import Examples
from eeg2video_core.training.decoder.xdawn import CHUNK
from eeg2video_core.training.loop import Run, fit

MIN_CLIPS = 2000  # on fewer, a network adds nothing to ridge regression
MAX_VALUES = 100_000_000  # of the sources in memory
BATCH, RATE, WEIGHT_DECAY = 128, 4e-3, 0.5
PASSES, MAX_STEPS = 12, 2000
NOISE = 0.3  # the size of another clip's sources that are added as noise
JITTER = 0.006  # seconds, as a standard deviation. A 60 Hz screen draws its last line 16 ms after its first
MIN_WEIGHT = 0.6  # clips are scaled by up to this, as attention may scale them


def count_steps(n_clips: int, effort: float) -> int:
    return math.ceil(effort * min(MAX_STEPS, PASSES * n_clips / BATCH))


@dataclass(frozen=True)
class SourceClips:
    """What a convolutional read-out learns from."""

    sources: Tensor  # (clips, sources, n_times), in half precision
    layouts: Tensor
    offsets: Tensor
    sfreq: float

    @classmethod
    @torch.no_grad()
    def of(cls, parts: list[Examples], stem: Stem, signal: Signal) -> "SourceClips":
        count = MAX_VALUES // (len(stem.filters) * signal.n_times * len(parts))
        parts = [part.take(torch.as_tensor(spread(len(part), count))) for part in parts]
        return cls(
            torch.cat([stem.sources(chunk.eeg()).half() for part in parts for chunk in part.chunks(CHUNK)]),
            torch.cat([part.layout for part in parts if part.layout is not None]),
            torch.cat([torch.zeros_like(part.rows) if part.offset is None else part.offset for part in parts]),
            signal.sfreq,
        )

    def augmented(self, clips: Tensor) -> Tensor:
        """Their sources, a little early or late, a little weaker, and with noise."""
        sources, shape = self.sources[clips].float(), (len(clips), 1, 1)
        n_times, shifts = sources.shape[-1], (JITTER * self.sfreq * torch.randn(shape)).round().long()
        sources = sources.gather(2, (torch.arange(n_times) + shifts).clamp(0, n_times - 1).expand_as(sources))
        sources = sources + NOISE * torch.randn(shape) * sources.roll(1, 0)
        return sources * torch.empty(shape).uniform_(MIN_WEIGHT, 1)


class RegressionLoss(nn.Module):
    def __init__(self, read_out: ConvolutionalReadOut, data: SourceClips) -> None:
        super().__init__()
        self.read_out, self.data = read_out, data

    def forward(self) -> Tensor:
        clips, read_out = torch.randint(len(self.data.layouts), (BATCH,)), self.read_out
        batch = self.data.augmented(clips), self.data.offsets[clips], self.data.layouts[clips]
        sources, offsets, layouts = (each.to(read_out.scale.device) for each in batch)
        error = read_out.answer(read_out.waveforms(sources), offsets) - layouts
        return (error / read_out.scale).square().mean()


def fit_convolutions(
    stages: list[str], stem: Stem, signal: Signal, parts: list[Examples], run: Run, effort: float
) -> list[ConvolutionalReadOut]:
    """One for each name in `stages`, from a seed of its own. `parts` are a study's clips, and any cut between them."""
    if not stages or sum(map(len, parts)) < MIN_CLIPS:
        return []
    data, read_outs = SourceClips.of(parts, stem, signal), []
    sample = data.sources[spread(len(data.sources), MIN_CLIPS)].float()
    for seed, stage in enumerate(stages, run.seed):
        torch.manual_seed(seed)
        read_out = ConvolutionalReadOut(signal, len(stem.filters), data.layouts.shape[1])
        read_out.std = read_out.waveforms(sample).std((0, 2))[:, None].clamp(min=1e-4)
        read_out.scale *= data.layouts.square().mean().sqrt().clamp(min=1e-9)
        objective = RegressionLoss(read_out, data).to(run.device)
        optimiser = torch.optim.AdamW(objective.parameters(), RATE, weight_decay=WEIGHT_DECAY, fused=True)
        fit(stage, objective, [optimiser], count_steps(len(data.layouts), effort), replace(run, seed=seed))
        read_outs.append(read_out.cpu())
    return read_outs
