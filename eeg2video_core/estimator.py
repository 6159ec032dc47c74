"""The decoder as a scikit-learn classifier."""

from numbers import Integral
from typing import Any, Literal, Self

import mne
import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from eeg2video_core.checkpoint.info import MAX_CLASSES
from eeg2video_core.config import PRESETS, Recipe
from eeg2video_core.datasets.study import spread
from eeg2video_core.decoding.maps import PathMap
from eeg2video_core.eeg.faults import Faults
from eeg2video_core.eeg.given_epochs import EpochData, read_given
from eeg2video_core.eeg.preprocessing import Preprocessor
from eeg2video_core.errors import InputError
from eeg2video_core.progress import silenced
from eeg2video_core.training.decoder.examples import Examples
from eeg2video_core.training.decoder.fit import PersonExamples, fit_decoder
from eeg2video_core.training.loop import Run

MAX_ICA_EPOCHS = 200


def _validation_rows(labels: np.ndarray) -> np.ndarray:
    """The last fifth of each class, as a mask. Neighbouring epochs are alike, so they are not drawn at random."""
    by_class = pd.Series(labels).groupby(labels)
    counts = by_class.transform("size")
    return ((by_class.cumcount() >= counts * 4 // 5) & (counts > 1)).to_numpy()


def _typical_size(data: np.ndarray) -> float:
    """Of the channels that are not flat, or 0."""
    sizes = data.std(axis=-1)
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0


def _describe(array_shape: tuple[int, ...] | None) -> str:
    return "an array of {} channels × {} samples".format(*array_shape) if array_shape else "Epochs"


class EEGDecoder(ClassifierMixin, BaseEstimator):
    """Classify epochs with the preprocessing and the semantic path that `train` fits. It needs no download.

    `X` is `mne.Epochs`, a list of them, or an array (n_epochs, n_channels, n_times). Classes have equal priors.

    Parameters
    ----------
    sfreq : The rate of an array, in Hz. Without it, only slow drifts are filtered out.
    preset : "quick" for a Transformer that is 64 wide, or "full" for one that is 512 wide.
    effort : Scales the number of training steps.
    encoder : Your own network, from (n, n_channels, n_times) to features, in place of the stem and Transformer.
    even_attention : Predict with every token's weight at 1.
    random_state : The seed, a RandomState, or None for a new seed at each fit.
    """

    def __init__(
        self,
        sfreq: float | None = None,
        preset: Literal["quick", "full"] = "quick",
        effort: float = 1.0,
        encoder: nn.Module | None = None,
        even_attention: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.sfreq = sfreq
        self.preset = preset
        self.effort = effort
        self.encoder = encoder
        self.even_attention = even_attention
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def fit(self, X: EpochData, y: Any = None) -> Self:
        """Without `y`, the classes are the event codes of the Epochs."""
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        recipe = Recipe(preset=self.preset, effort=self.effort, seed=seed)
        given = read_given(X, self.sfreq)
        if y is None and given.event_codes is None:
            raise InputError("An array has no event codes, so give its classes as y.")
        data, signal = given.converted(given.varying_channels())
        y = column_or_1d(given.event_codes if y is None else y)
        check_consistent_length(data, y)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        validation = _validation_rows(labels)
        if not 2 <= len(classes) <= MAX_CLASSES or not validation.any():
            raise InputError(f"Fitting needs from 2 to {MAX_CLASSES:,} classes, and two epochs of at least one.")

        preprocessor = Preprocessor.fit(data, list(data[spread(len(data), MAX_ICA_EPOCHS)]), signal, given.band)
        x = torch.as_tensor(preprocessor(data))
        person = PersonExamples(
            Examples(x.__getitem__, torch.arange(len(x)), label=torch.as_tensor(labels)),
            training_rows=torch.as_tensor(np.flatnonzero(~validation)),
            validation_rows=torch.as_tensor(np.flatnonzero(validation)),
        )
        with silenced(), torch.random.fork_rng([]):
            run, architecture = Run(recipe.seed), PRESETS[recipe.preset]
            decoder = fit_decoder([person], signal, len(classes), architecture, run, self.effort, network=self.encoder)
        self.classes_, self.signal_, self.preprocessor_, self.decoder_ = classes, signal, preprocessor, decoder
        self.array_shape_, self.size_ = given.array_shape, _typical_size(data)
        return self

    def _z_scored(self, X: EpochData) -> Tensor:
        check_is_fitted(self)
        given = read_given(X, self.sfreq)
        if given.array_shape != self.array_shape_:
            raise InputError(
                f"The decoder was fitted on {_describe(self.array_shape_)}, and X is {_describe(given.array_shape)}."
            )
        data, signal = given.converted(self.signal_.ch_names)
        if signal != self.signal_:
            raise InputError(f"The decoder was fitted on {self.signal_}, and these epochs have {signal}.")
        faults = Faults(gain=_typical_size(data) / self.size_ or 1)
        if faults.wrong_units:
            raise InputError(*faults.warnings)
        return torch.as_tensor(self.preprocessor_(data))

    def predict_proba(self, X: EpochData) -> np.ndarray:
        """Calibrated probabilities (n_epochs, n_classes), in the order of `classes_`."""
        x = self._z_scored(X)
        logits = self.decoder_.predict(x, even=self.even_attention).class_logits
        assert logits is not None
        return logits.double().softmax(-1).numpy()

    def predict(self, X: EpochData) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @torch.no_grad()
    def maps(self, X: EpochData) -> list[mne.EvokedArray]:
        """For each epoch, what each electrode and eighth of the time gave to the predicted class."""
        x = self._z_scored(X).to(self.decoder_.device)
        if self.decoder_.encoder is None:
            raise InputError("With your own encoder the tokens have no place on the scalp, so there are no maps.")
        path = self.decoder_.paths()["semantic"]
        outputs = (path(epoch[None], self.decoder_.encoder, self.even_attention) for epoch in x)
        return [PathMap.of("semantic", path, output, self.signal_).to_evoked() for output in outputs]
