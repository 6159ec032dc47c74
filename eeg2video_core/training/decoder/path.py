"""Fit one path of one person: its stem, then its read-outs."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from eeg2video_core.config import Signal
from eeg2video_core.decoding.decoder import TextSpace
from eeg2video_core.decoding.paths import Path
from eeg2video_core.decoding.stem import MAP_FEATURES, Stem
from eeg2video_core.training.decoder.convolution import fit_convolutions
from eeg2video_core.training.decoder.examples import Examples
from eeg2video_core.training.decoder.linear import class_means, fit_lda, fit_ridge
from eeg2video_core.training.decoder.xdawn import CHUNK, fit_stem
from eeg2video_core.training.loop import Run

N_FEATURES = 1000  # of all tokens together, that a linear read-out is given


@dataclass(frozen=True)
class Features:
    """The most informative of a stem's features, for some clips."""

    stem: nn.Module
    values: Tensor  # (clips, kept)
    kept: Tensor  # ascending indices into the flattened patches
    tokens: Tensor  # the token in which each lies


@torch.no_grad()
def _read(stem: nn.Module, examples: Examples, indices: Tensor) -> Tensor:
    return torch.cat([stem(chunk.eeg()).flatten(1)[:, indices] for chunk in examples.chunks(CHUNK)])


@dataclass(frozen=True)
class PathFitter:
    name: str
    signal: Signal
    n_classes: int
    semantic: TextSpace | None
    network: nn.Module | None  # a researcher's own stem, trained already
    run: Run
    effort: float
    given_class: bool = False  # whether the layout is also regressed given the class

    @torch.no_grad()
    def _features(self, examples: Examples) -> Features:
        """The gains have made the informative features the large ones. The map S is for the Transformer alone."""
        sample = examples.sample(self.signal)
        if self.network:
            stem, patches = self.network, torch.cat([self.network(each.eeg())[:, 0] for each in sample.chunks(CHUNK)])
            variances = patches.var(0, correction=0)
        else:
            stem, patches = fit_stem(self.signal, sample.eeg(), sample.design(self.name))
            variances = patches.square().mean(0)
            variances[:, :MAP_FEATURES] = -1
        kept = variances.flatten().topk(min(N_FEATURES, int((variances >= 0).sum()))).indices.sort().values
        values = patches.flatten(1)[:, kept] if len(sample) == len(examples) else _read(stem, examples, kept)
        return Features(stem, values, kept, kept // patches.shape[-1])

    def fit(self, examples: Examples, between: Examples | None, stages: list[str]) -> Path:
        """Not yet calibrated. The structural path may also get a convolutional read-out for each of `stages`."""
        features = self._features(examples)
        x, kept, tokens = features.values, features.kept, features.tokens
        classes, embedding = examples.classes(self.name), examples.embedding(self.name)
        n_classes = {"semantic": self.n_classes, "motion": 2}.get(self.name)
        n_classes = n_classes or (0 if classes is None else int(classes.max()) + 1)

        classifiers = [] if classes is None else [fit_lda(x, classes, n_classes, kept, tokens)]
        regressors = [] if embedding is None else [fit_ridge(x, embedding, kept, tokens)[0]]
        class_layouts, convolutions = None, []
        prototypes = torch.zeros(n_classes, 0 if embedding is None else embedding.shape[1])
        if self.name == "semantic" and self.semantic:
            prototypes = self.semantic.classes.cpu().clone()
        if self.name == "structural" and embedding is not None:
            if classes is not None:
                prototypes = class_means(embedding, classes, n_classes)
            if self.given_class and examples.label is not None:
                one_hot = nn.functional.one_hot(examples.label, self.n_classes).float()
                given_class, class_layouts = fit_ridge(x, embedding, kept, tokens, one_hot)
                regressors.append(given_class)
            if isinstance(features.stem, Stem):
                parts = [examples, between] if between else [examples]
                convolutions = fit_convolutions(stages, features.stem, self.signal, parts, self.run, self.effort)

        path = Path([features.stem], classifiers, regressors, prototypes, class_layouts, convolutions)
        if classes is not None:
            path.known = torch.bincount(classes, minlength=n_classes) > 0
        return path
