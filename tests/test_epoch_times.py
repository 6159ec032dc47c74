"""Epochs that state their times are read by them, wherever they begin."""

import mne
import numpy as np
import pytest

from eeg2video_core import InputError
from eeg2video_core.config import Signal, Timing
from eeg2video_core.datasets.sources import open_studies
from eeg2video_core.datasets.table import as_table

NAMES, SFREQ = ("Cz", "Pz", "Oz"), 100
DATA = 1e-5 * np.random.default_rng(0).normal(size=(6, 3, 400))  # from −2 to 2 s


def cropped(start, stop):
    whole = mne.EpochsArray(DATA.copy(), mne.create_info(list(NAMES), SFREQ, "eeg"), tmin=-2, verbose="error")
    return whole.crop(start, stop - 1 / SFREQ, verbose="error")


def read(epochs, window):
    [study] = open_studies(epochs, timing=Timing(window=window, clip_seconds=1))
    return study.cut(Signal(ch_names=NAMES, sfreq=SFREQ, window=window)).load()


def expected(start, stop):
    part = cropped(start, stop).get_data()
    return part - part.mean(axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("given", "window"), [((-0.2, 1), (0, 1)), ((0.2, 1), (0.2, 1)), ((-1.5, -0.5), (-1.5, -0.5)), ((0, 1), (0, 1))]
)
def test_a_model_reads_the_same_time_in_training_and_in_longer_epochs(given, window):
    [study] = open_studies(cropped(*given))
    signal = study.signal()
    assert signal.window == pytest.approx(window)
    for epochs in (study.cut(signal).load(), read(cropped(*given), signal.window), read(cropped(-2, 2), signal.window)):
        np.testing.assert_allclose(epochs, expected(*window), atol=1e-10)


@pytest.mark.parametrize("given", [(-0.2, 1), (0.2, 1), (-1.5, -0.5)])
def test_their_exported_table_reads_the_same_samples(given, tmp_path):
    cropped(*given).save(path := tmp_path / "a-epo.fif", verbose="error")
    [study] = open_studies(path)
    as_table(study).to_csv(tmp_path / "trials.csv", index=False)
    [again] = open_studies(tmp_path / "trials.csv")
    np.testing.assert_array_equal(again.cut(again.signal()).load(), study.cut(study.signal()).load())


@pytest.mark.parametrize(("given", "window"), [((0.2, 1.2), (0, 1)), ((0, 1), (-0.2, 0.8)), ((-1.5, -0.5), (0, 1))])
def test_epochs_of_the_right_length_at_another_time_are_refused(given, window):
    with pytest.raises(InputError, match="from {} to {} s, but each .* from {} to {} s".format(*window, *given)):
        read(cropped(*given), window)


@pytest.mark.parametrize("n_times", [100, 1200])
def test_a_recordings_own_clock_is_not_the_time_from_a_stimulus(n_times, tmp_path):
    data = np.concatenate(DATA, axis=1)[:, :n_times]
    np.savez(path := tmp_path / "a.npz", eeg=data, times=300 + np.arange(n_times) / SFREQ)
    assert open_studies(path)[0].signal().window == pytest.approx((0, 1))
    np.testing.assert_allclose(read(path, (0, 1))[0], expected(-2, -1)[0], atol=1e-10)


def test_epochs_may_begin_one_sample_late():
    np.testing.assert_allclose(read(cropped(0.01, 1.01), (0, 1)), expected(0.01, 1.01), atol=1e-10)
