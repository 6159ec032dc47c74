"""The decoder as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import mne
import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from eeg2video_core.checkpoint.info import MAX_CLASSES
from eeg2video_core.config import PRESETS, Recipe, Signal
from eeg2video_core.datasets.study import spread
from eeg2video_core.decoding.maps import PathMap
from eeg2video_core.eeg.channels import canonical
from eeg2video_core.eeg.epoching import model_rate, resampled
from eeg2video_core.eeg.preprocessing import Preprocessor
from eeg2video_core.errors import InputError
from eeg2video_core.progress import silenced
from eeg2video_core.training.decoder.examples import Examples
from eeg2video_core.training.decoder.fit import PersonExamples, fit_decoder
from eeg2video_core.training.loop import Run

type EpochData = mne.BaseEpochs | Sequence[mne.BaseEpochs] | np.ndarray
WHOLE_BAND_SFREQ = 100.0  # at this rate the band up to 50 Hz is all there is, so nothing is filtered away
MIN_SAMPLES = 16
MAX_ICA_EPOCHS = 200


def _validation_rows(labels: np.ndarray) -> np.ndarray:
    """The last fifth of each class, as a mask. Neighbouring epochs are alike, so they are not drawn at random."""
    by_class = pd.Series(labels).groupby(labels)
    counts = by_class.transform("size")
    return ((by_class.cumcount() >= counts * 4 // 5) & (counts > 1)).to_numpy()


class EEGDecoder(ClassifierMixin, BaseEstimator):
    """Classify epochs with the preprocessing and the semantic path that `train` fits. It needs no download.

    `X` is `mne.Epochs`, or an array (n_epochs, n_channels, n_times). Classes have equal priors.

    Parameters
    ----------
    sfreq : The rate of an array, in Hz. Without it, an array is used up to its Nyquist frequency.
    preset : "quick" for a Transformer that is 64 wide, or "full" for one that is 512 wide.
    effort : Scales the number of training steps.
    encoder : Your own network, from (n, n_channels, n_times) to features, in place of the stem and Transformer.
    even_attention : Predict with every token's weight at 1.
    random_state : The seed.
    """

    def __init__(
        self,
        sfreq: float | None = None,
        preset: Literal["quick", "full"] = "quick",
        effort: float = 1.0,
        encoder: nn.Module | None = None,
        even_attention: bool = False,
        random_state: int = 0,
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

    def _read(self, X: EpochData, fitted: Signal | None = None) -> tuple[np.ndarray, Signal]:
        """The EEG as an array, and its channels, rate and window. Cross-validation hands over a list of Epochs."""
        parts: Any = [X] if isinstance(X, mne.BaseEpochs) else X
        if len(parts) and isinstance(first := parts[0], mne.BaseEpochs):
            rows = mne.pick_types(first.info, eeg=True, exclude=() if fitted else "bads")
            names, sfreq, tmin = [canonical(first.ch_names[row]) for row in rows], first.info["sfreq"], first.tmin
            if fitted and set(fitted.ch_names) <= set(names):
                rows, names = rows[[names.index(name) for name in fitted.ch_names]], list(fitted.ch_names)
            if not names:
                raise InputError("These epochs have no channel of the type eeg.")
            data = np.concatenate([part.get_data(rows, verbose="error") for part in parts])
        else:
            data = check_array(X, allow_nd=True, ensure_2d=False, ensure_all_finite=False)
            if data.ndim != 3:
                raise InputError(f"X must have the shape (n_epochs, n_channels, n_times), and has {data.shape}.")
            names, sfreq, tmin = list(map(str, range(data.shape[1]))), self.sfreq or WHOLE_BAND_SFREQ, 0.0
        if not np.isfinite(data).all() or data.shape[-1] < MIN_SAMPLES:
            raise InputError(f"Epochs must hold no NaN or infinity, and have at least {MIN_SAMPLES} samples.")
        data = resampled(data - data.mean(axis=-1, keepdims=True), sfreq, rate := model_rate(sfreq))
        return data, Signal(ch_names=names, sfreq=rate, window=(tmin, tmin + data.shape[-1] / rate))

    def fit(self, X: EpochData, y: Any = None) -> Self:
        """Without `y`, the classes are the event codes of the Epochs."""
        recipe = Recipe(preset=self.preset, effort=self.effort, seed=self.random_state)
        data, signal = self._read(X)
        y = column_or_1d(X.events[:, 2] if y is None and isinstance(X, mne.BaseEpochs) else y)
        check_consistent_length(data, y)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        validation = _validation_rows(labels)
        if not 2 <= len(classes) <= MAX_CLASSES or not validation.any():
            raise InputError(f"Fitting needs from 2 to {MAX_CLASSES:,} classes, and two epochs of at least one.")

        preprocessor = Preprocessor.fit(data, list(data[spread(len(data), MAX_ICA_EPOCHS)]), signal)
        x = torch.as_tensor(preprocessor(data))
        person = PersonExamples(
            Examples(x.__getitem__, torch.arange(len(x)), label=torch.as_tensor(labels)),
            training_rows=torch.as_tensor(np.flatnonzero(~validation)),
            validation_rows=torch.as_tensor(np.flatnonzero(validation)),
        )
        with silenced(), torch.random.fork_rng([]), torch.enable_grad():
            run, architecture = Run(recipe.seed), PRESETS[recipe.preset]
            decoder = fit_decoder([person], signal, len(classes), architecture, run, self.effort, network=self.encoder)
        self.classes_, self.signal_, self.preprocessor_, self.decoder_ = classes, signal, preprocessor, decoder
        return self

    def _z_scored(self, X: EpochData) -> Tensor:
        check_is_fitted(self)
        data, signal = self._read(X, self.signal_)
        if signal != self.signal_:
            raise InputError(f"The decoder was fitted on {self.signal_}, and these epochs have {signal}.")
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
