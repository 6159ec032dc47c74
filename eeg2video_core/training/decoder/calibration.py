"""Set on validation clips how far each read-out is trusted, so that probabilities and embeddings mean what they say."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from scipy.optimize import nnls
from torch import Tensor

from eeg2video_core.config import Signal
from eeg2video_core.datasets.study import spread
from eeg2video_core.decoding.convolution import ConvolutionalReadOut
from eeg2video_core.decoding.decoder import MAX_BATCH, batch_size
from eeg2video_core.decoding.evidence import ReadOut
from eeg2video_core.decoding.paths import TEMPERATURES, Path
from eeg2video_core.decoding.stem import N_TOKENS, Stem
from eeg2video_core.training.decoder.examples import Examples

MAX_JITTER = 4 / 120  # seconds by which a logged onset may be wrong: two frames of a 60 Hz screen
_STEPS = torch.arange(-4, 5)
# Four priors over the shifts, from tolerant to none. They fall with the root of a shift, so large ones stay possible.
JITTER_PRIORS = -torch.tensor([2.0, 4.0, 8.0, 100.0])[:, None] * _STEPS.abs().sqrt()
NEGLIGIBLE = -20.0  # a log prior at which a shift is left out
MAX_LOGITS = 2_000_000  # validation clips × classes
MIN_CONVOLUTION_WEIGHT = 0.1  # below it, convolutional read-outs are not worth their training
SCALES = torch.logspace(-2, 0.7, 19)  # the values that one over the temperature may take


def jitter_shifts(sfreq: float) -> Tensor:
    """In samples."""
    return (_STEPS / _STEPS.max() * MAX_JITTER * sfreq).round().long()


def _log_likelihoods(logits: Tensor, classes: Tensor) -> Tensor:
    """For each of the SCALES. Every class counts equally, however many clips it has.

    As in Platt's scaling, n clips cannot prove an error rate below about 1 / n.
    """
    counts = torch.bincount(classes)
    balance = len(classes) / (counts > 0).sum() / counts[classes]
    options = {"label_smoothing": 1 / (len(classes) + 2), "reduction": "none"}
    losses = [torch.nn.functional.cross_entropy(scale * logits, classes, **options) for scale in SCALES]  # type: ignore[arg-type]
    return -torch.stack(losses) @ balance


def inverse_temperature(logits: Tensor, classes: Tensor) -> Tensor:
    """Its posterior mean, which few clips cannot push far."""
    return _log_likelihoods(logits, classes).softmax(0) @ SCALES


def jitter_prior(logits: Tensor, classes: Tensor) -> Tensor:
    """The log prior of each shift, from logits (n, shifts, classes).

    Where a shift turns one class into another, the clips rule all jitter out.
    """
    marginals = ((logits + prior[:, None]).logsumexp(1) for prior in JITTER_PRIORS)
    evidence = torch.stack([_log_likelihoods(each, classes).logsumexp(0) for each in marginals])
    return (evidence.log_softmax(0)[:, None] + JITTER_PRIORS).logsumexp(0)


@dataclass(frozen=True)
class Stacking:
    """How several predictions of one embedding are combined (stacked regression, Breiman 1996)."""

    weights: Tensor  # one for each prediction
    slope: Tensor  # of each component of the truth on the combined prediction
    reliability: Tensor  # the share of each component's variance that is explained

    @classmethod
    def fit(cls, predictions: Tensor, truth: Tensor) -> "Stacking":
        """`predictions` is (n, rank, predictions), and `truth` is (n, rank). The first is never left out."""
        weights = torch.as_tensor(nnls(predictions.flatten(0, 1), truth.flatten())[0]).float()
        weights[0].clamp_(min=0.01)
        combined = predictions @ weights
        agreement = (combined * truth).mean(0)
        size = combined.square().mean(0).clamp(min=1e-12)
        explained = agreement.clamp(min=0) ** 2 / size / truth.square().mean(0).clamp(min=1e-12)
        return cls(weights, (agreement / size).clamp(0.1, 1.5), explained.clamp(max=0.99))


def _even_sums(path: Path, read_out: ReadOut, examples: Examples, shifts: Sequence[int] = (0,)) -> Tensor:
    """A read-out's answer under even attention, at each shift: (clips, shifts, outputs)."""
    answers = []
    for chunk in examples.chunks(batch_size(len(read_out.scale))):
        weights = torch.ones(len(chunk), N_TOKENS)
        patches = path.stems[0](chunk.eeg(), shifts).split(1, dim=1)
        answers.append(torch.stack([read_out(each, weights).sum(1) for each in patches], dim=1))
    return torch.cat(answers)


def _convolved(path: Path, read_out: ConvolutionalReadOut, examples: Examples) -> Tensor:
    """Its answer under even attention, (clips, outputs)."""
    sources = (cast(Stem, path.stems[0]).sources(chunk.eeg()) for chunk in examples.chunks(MAX_BATCH))
    return torch.cat([read_out.answer(read_out.waveforms(each)) for each in sources])


def _kinds(path: Path) -> list[str]:
    """Of its regressors and then its convolutional read-outs, in their order."""
    return ["ridge", "given class"][: len(path.regressors)] + ["convolution"] * len(path.convolutions)


@dataclass(frozen=True)
class Calibration:
    """What the validation clips say of a path. It carries over to the same path when that is fitted on all clips."""

    shifts: Tensor
    log_prior: Tensor
    scale: Tensor  # one over the classifier's temperature
    stacking: Stacking | None  # of the regressors, then of the prototypes at each of the TEMPERATURES
    kinds: list[str]  # of the regressors

    @classmethod
    @torch.no_grad()
    def fit(cls, path: Path, name: str, validation: Examples, signal: Signal) -> "Calibration":
        validation = validation.take(torch.as_tensor(spread(len(validation), MAX_LOGITS // max(1, len(path.known)))))
        shifts = jitter_shifts(signal.sfreq) if name == "semantic" else torch.zeros(1, dtype=torch.long)
        log_prior, scale = torch.zeros(len(shifts)), torch.ones(())
        predictions = [_even_sums(path, each, validation)[:, 0] for each in path.regressors]
        predictions += [_convolved(path, each, validation) for each in path.convolutions]
        if path.class_layouts is not None and validation.probabilities is not None:
            predictions[1] += validation.probabilities @ path.class_layouts
        for classifier in path.classifiers:
            shifted = _even_sums(path, classifier, validation, shifts.tolist())[..., path.known]
            logits = shifted[:, 0]
            if name != "structural" and (truth := validation.classes(name)) is not None:
                scored = (truth >= 0) & path.known[truth]
                truth = (path.known.cumsum(0) - 1)[truth[scored]]
                log_prior = jitter_prior(shifted[scored], truth) if len(shifts) > 1 else log_prior
                logits = (shifted + log_prior[:, None]).logsumexp(1)
                scale = inverse_temperature(logits[scored], truth)
            predictions += [(scale * logits / each).softmax(-1) @ path.prototypes[path.known] for each in TEMPERATURES]
        embedding = validation.embedding(name) if path.regressors else None
        stacking = None if embedding is None else Stacking.fit(torch.stack(predictions, dim=-1), embedding)
        possible = log_prior > NEGLIGIBLE
        return cls(shifts[possible], log_prior[possible], scale, stacking, _kinds(path))

    def weight(self, kind: str) -> float:
        """Of a kind of regressor. One that was not validated gets none."""
        return float(self.stacking.weights[self.kinds.index(kind)]) if self.stacking and kind in self.kinds else 0.0

    @property
    def needs_convolutions(self) -> bool:
        return self.weight("convolution") > MIN_CONVOLUTION_WEIGHT

    def apply(self, path: Path) -> Path:
        for classifier in path.classifiers:
            classifier.shifts, classifier.log_prior = self.shifts, self.log_prior
            classifier.scale *= self.scale
        if self.stacking:
            kinds, of_prototypes = _kinds(path), self.stacking.weights[len(self.kinds) :]
            scales = [each.scale for each in path.regressors] + [each.scale for each in path.convolutions]
            for kind, scale in zip(kinds, scales, strict=True):
                scale *= self.weight(kind) / kinds.count(kind)
            if path.class_layouts is not None:
                path.class_layouts *= self.weight("given class") * self.stacking.slope
            path.recognition = torch.zeros(len(TEMPERATURES))
            path.recognition[: len(of_prototypes)] = of_prototypes
            path.slope = self.stacking.slope
        return path
