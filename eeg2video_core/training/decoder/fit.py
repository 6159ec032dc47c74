"""Fit the decoder.

Each path of each person is fitted without the validation clips, calibrated on them, and fitted again with them.
Then the Transformer learns to weigh the tokens.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from eeg2video_core.config import Architecture, Signal
from eeg2video_core.decoding.decoder import MAX_BATCH, Decoder, LayoutSpace, TextSpace
from eeg2video_core.decoding.paths import Path
from eeg2video_core.progress import track
from eeg2video_core.training.decoder.attention import AttentionData, fit_encoder
from eeg2video_core.training.decoder.calibration import Calibration
from eeg2video_core.training.decoder.examples import Examples
from eeg2video_core.training.decoder.network import fit_network
from eeg2video_core.training.decoder.path import PathFitter
from eeg2video_core.training.decoder.transfer import EvokedResponses
from eeg2video_core.training.loop import Run

N_CONVOLUTIONS = 3  # their mean is better than one alone


@dataclass(frozen=True)
class PersonExamples:
    """One person's clips, none of them from the test group."""

    clips: Examples
    training_rows: Tensor
    validation_rows: Tensor
    training_between: Examples | None = None  # further clips that start between those of the training rows
    between: Examples | None = None  # the same for all rows

    @property
    def training(self) -> Examples:
        return self.clips.take(self.training_rows)

    @property
    def validation(self) -> Examples:
        return self.clips.take(self.validation_rows)


@torch.no_grad()
def _probabilities(path: Path, examples: Examples) -> Tensor:
    return torch.cat([path(chunk.eeg()).logits.softmax(-1) for chunk in examples.chunks(MAX_BATCH)])


def fit_decoder(
    people: Sequence[PersonExamples],
    signal: Signal,
    n_classes: int,
    architecture: Architecture,
    run: Run,
    effort: float = 1.0,
    semantic: TextSpace | None = None,
    structural: LayoutSpace | None = None,
    responses: EvokedResponses | None = None,
    network: nn.Module | None = None,
) -> Decoder:
    """`responses` are an earlier person's, to borrow from. A `network` takes the place of the stem and Transformer."""
    fitted: list[dict[str, Path]] = []
    for number, person in enumerate(people, 1):
        suffix = f", person {number}" * (len(people) > 1)
        stem = fit_network(f"encoder{suffix}", network, person.training, run, effort) if network else None
        first, final = person.training, person.clips
        if responses and (count := responses.count_to_borrow(final)):
            first, final = (responses.with_borrowed_clips(each, count) for each in (first, final))
        paths, validation = {}, person.validation
        given_class = "structural" in first.paths and first.has_varied_classes  # the same for both fits
        for name in track(person.clips.paths, f"paths{suffix}"):
            fitter = PathFitter(name, signal, n_classes, semantic, stem, run, effort, given_class)
            path = fitter.fit(first, person.training_between, [f"convolution, first fit{suffix}"])
            calibration = Calibration.fit(path, name, validation, signal)
            if name == "semantic" and given_class:
                validation = replace(validation, probabilities=_probabilities(calibration.apply(path), validation))
            stages = [
                f"convolution {nth + 1}{suffix}" for nth in range(N_CONVOLUTIONS) if calibration.needs_convolutions
            ]
            paths[name] = calibration.apply(fitter.fit(final, person.between, stages))
            if structural and name == "structural" and calibration.stacking and number == 1:
                structural.reliability = calibration.stacking.reliability
        fitted.append(paths)

    encoder = None
    if not network:
        datasets = [
            AttentionData(path.stems[0], person.training, signal)
            for person, paths in zip(people, fitted, strict=True)
            for path in paths.values()
        ]
        encoder = fit_encoder(architecture, datasets, replace(datasets[0], examples=people[0].validation), effort, run)
    return Decoder(encoder, fitted, semantic, structural).requires_grad_(False).eval().to(run.device)
