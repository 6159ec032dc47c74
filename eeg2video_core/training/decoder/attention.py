"""Train the Transformer to turn down the tokens that an artefact has spoiled."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from eeg2video_core.config import PRESETS, Architecture, Signal
from eeg2video_core.decoding.encoder import Encoder
from eeg2video_core.decoding.stem import MAP_FEATURES
from eeg2video_core.device import mixed_precision
from eeg2video_core.eeg.preprocessing import LIMIT
from eeg2video_core.io.files import check_fetched
from eeg2video_core.io.storage import CHECKPOINTS, load_tensors
from eeg2video_core.training.decoder.examples import Examples
from eeg2video_core.training.loop import Run, fit

STAGE = "attention"
STEPS, BATCH, RATE = 12, 16, 2e-4  # the encoder is pretrained, and a study only tunes it
WEIGHTS = "attention.safetensors"
QUICK_WIDTH = PRESETS["quick"].width
N_BURSTS, BURST_CHANCE = 3, 0.5  # an epoch gets up to three bursts, each with this chance


def random_bursts(count: int, signal: Signal) -> Tensor:
    """Bursts of noise (count, channels, n_times), of random time, length, size, spectrum and scalp pattern.

    Their sizes are in standard deviations of a channel. Nothing here is shaped like a blink or another real artefact.
    """
    shape, n_channels = (count, N_BURSTS, 1, 1), len(signal.ch_names)
    freqs = torch.fft.rfftfreq(signal.n_times, 1 / signal.sfreq)
    spectrum = (freqs + 1) ** torch.empty(shape).uniform_(-1.5, 1.5) * (freqs < 50)
    waves = torch.fft.irfft(torch.fft.rfft(torch.randn(count, N_BURSTS, 3, signal.n_times)) * spectrum, signal.n_times)
    patterns = torch.randn(count, N_BURSTS, n_channels, 3) ** torch.randint(1, 6, shape)  # broad to focal
    bursts = (patterns * (torch.arange(3) < torch.randint(1, 4, shape))) @ waves
    length = torch.empty(shape).uniform_(0.05, 0.35)
    since = torch.linspace(0, 1, signal.n_times) - torch.rand(shape) * (1 - length)
    size = 2 ** torch.empty(shape).uniform_(-1.5, 3) * (torch.rand(shape) < BURST_CHANCE)
    bursts /= bursts.square().mean((2, 3), keepdim=True).sqrt()
    return (bursts * size * ((since >= 0) & (since < length))).sum(1)


def _weight_loss(weights: Tensor, clean: Tensor, disturbed: Tensor) -> Tensor:
    """A token's best weight is Wiener's: the share of its power that is not the artefact's. On clean EEG that is 1.

    The loss needs no labels, so it cannot be overfitted to them. As a cross-entropy it keeps its slope where a weight
    is near 0, so training cannot get stuck with every token turned off.
    """
    clean, disturbed = clean[..., MAP_FEATURES:], disturbed[..., MAP_FEATURES:]
    own_power = clean.square().sum(2) + 1e-9
    best = own_power / (own_power + (disturbed - clean).square().sum(2))
    return nn.functional.binary_cross_entropy(weights / 2, best / 2)


@dataclass(frozen=True)
class AttentionData:
    """Some EEG, and a stem that was fitted on it."""

    stem: nn.Module
    examples: Examples
    signal: Signal

    @torch.no_grad()
    def clean_and_disturbed(self, device: torch.device) -> tuple[Tensor, ...]:
        """The patches of some epochs, without and with bursts."""
        clean = self.examples.take(torch.randint(len(self.examples), (BATCH,))).eeg()
        disturbed = (clean + random_bursts(BATCH, self.signal)).clamp(-LIMIT, LIMIT)
        return self.stem(torch.cat([clean, disturbed]))[:, 0].to(device).chunk(2)


class AttentionObjective(nn.Module):
    """Each step takes one of the datasets."""

    def __init__(self, encoder: Encoder, datasets: Sequence[AttentionData]) -> None:
        super().__init__()
        self.encoder, self.datasets = encoder, datasets

    def forward(self) -> Tensor:
        dataset = self.datasets[int(torch.randint(len(self.datasets), ()))]
        clean, disturbed = dataset.clean_and_disturbed(self.encoder.position.device)
        with mixed_precision(clean.device, self.encoder.position.shape[1] > QUICK_WIDTH):
            weights = self.encoder.clean_shares(disturbed)[0]
        return _weight_loss(weights, clean, disturbed)


def widened(narrow: Mapping[str, Tensor], architecture: Architecture) -> Encoder:
    """An encoder that computes the same with each unit repeated (Net2Net, Chen et al. 2016).

    The copies of a unit pass on its value in unequal shares, so that training can tell them apart.
    """
    encoder, state = Encoder(architecture), {}
    for name, wide in encoder.state_dict().items():
        value, copies = narrow[name].float(), 1
        for axis, length in enumerate(wide.shape):
            value = value.repeat_interleave(copies := length // value.shape[axis], axis)
        if value.ndim == 2 and name.endswith("weight"):
            shares = (0.5 * torch.randn(len(value), value.shape[1] // copies, copies)).softmax(-1)
            value = value * shares.flatten(1)
        if ".qkv.1." in name:  # the queries, whose product with the keys is now a sum of more terms
            value[: architecture.width] *= (QUICK_WIDTH / architecture.width) ** 0.5
        state[name] = value
    encoder.load_state_dict(state)
    return encoder


def pretrained_encoder(architecture: Architecture) -> Encoder:
    """The attention weights depend on neither the person nor the headset, so one bundled encoder serves all."""
    check_fetched(path := CHECKPOINTS / "attention" / WEIGHTS)
    return widened(load_tensors(path), architecture)


def train_attention(
    encoder: Encoder, datasets: Sequence[AttentionData], validation: AttentionData, steps: int, rate: float, run: Run
) -> None:
    """`validation` only draws the validation curve."""
    objective = AttentionObjective(encoder.requires_grad_(True), datasets).to(run.device)
    clean, disturbed = validation.clean_and_disturbed(run.device)

    @torch.no_grad()
    def validate() -> dict[str, float]:
        weights = encoder.clean_shares(disturbed)[0]
        return {
            "validation": float(_weight_loss(weights, clean, disturbed)),
            "even": float(_weight_loss(torch.ones_like(weights), clean, disturbed)),
        }

    optimiser = torch.optim.AdamW(encoder.parameters(), rate, betas=(0.9, 0.95), fused=True)
    fit(STAGE, objective, [optimiser], steps, run, validate)


def fit_encoder(
    architecture: Architecture, datasets: Sequence[AttentionData], validation: AttentionData, effort: float, run: Run
) -> Encoder:
    """Tune the pretrained encoder on a study's own EEG."""
    torch.manual_seed(run.seed)
    encoder = pretrained_encoder(architecture)
    rate = RATE * QUICK_WIDTH / architecture.width  # wider layers need smaller steps
    train_attention(encoder, datasets, validation, math.ceil(STEPS * effort), rate, run)
    return encoder
