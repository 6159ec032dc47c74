from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import signal

from eeg2video_core.config import Lesion, Signal
from eeg2video_core.datasets.simulation.simulator import Simulator
from eeg2video_core.eeg.channels import SEED_DV
from eeg2video_core.eeg.epoching import EpochCutter
from eeg2video_core.eeg.filtering import band_pass
from eeg2video_core.eeg.ica import Artefacts, find_artefacts
from eeg2video_core.eeg.lesion import region_channels, silence
from eeg2video_core.eeg.preprocessing import Preprocessor
from eeg2video_core.eeg.readers import read_recording
from eeg2video_core.eeg.stft import STFT


@pytest.mark.parametrize(("n_times", "sfreq"), [(96, 240), (400, 200), (1500, 250)])
def test_the_filter_agrees_with_scipy(n_times, sfreq):
    x = np.random.default_rng(n_times).normal(size=(3, 4, n_times)) + np.linspace(0, 5, n_times)
    sections = signal.butter(4, (0.5, 50), "bandpass", fs=sfreq, output="sos")
    expected = signal.sosfiltfilt(sections, signal.detrend(x), padtype="even", padlen=n_times - 1)
    np.testing.assert_allclose(band_pass(x, sfreq), expected, atol=1e-4)


def test_the_filter_keeps_alpha_in_phase_and_drops_the_rest():
    times = np.arange(800) / 200
    alpha = np.cos(2 * np.pi * 10 * times)
    assert (
        np.abs(band_pass(alpha + np.cos(2 * np.pi * 80 * times) + 100 + 5 * times, 200) - alpha)[100:-100].max() < 0.05
    )


@pytest.mark.parametrize(("n_times", "sfreq"), [(96, 240), (400, 200), (768, 256)])
def test_the_stft_agrees_with_scipy(n_times, sfreq):
    x, stft, hop = np.random.default_rng(0).normal(size=n_times), STFT(n_times, sfreq), n_times // 8
    reference = signal.ShortTimeFFT(
        signal.windows.hann(2 * hop, sym=False), hop, sfreq, scale_to="magnitude", phase_shift=None
    )
    expected = reference.stft(x, p0=0, p1=8, k_offset=hop // 2)[: len(stft.freqs)].T
    real, imaginary = stft(torch.as_tensor(x).float()).unbind(-2)
    np.testing.assert_allclose(real + 1j * imaginary, expected, atol=1e-5)
    np.testing.assert_allclose(stft.freqs, reference.f[: len(stft.freqs)], rtol=1e-6)


def assert_blinks_go_and_alpha_stays(data, names, sfreq):
    artefacts = find_artefacts(np.array_split(data, 20, axis=1), names, sfreq)
    before = band_pass(data, sfreq, (1.0, 50.0))
    after = before - artefacts.patterns @ artefacts.sources(before, sfreq)
    front, back = names.index("Fp1"), [names.index(name) for name in ("O1", "Oz", "O2")]
    blinking = before[front] > np.quantile(before[front], 0.98)
    assert "eye" in artefacts.kinds
    assert after[front, blinking].mean() < 0.2 * before[front, blinking].mean()
    alpha_before, alpha_after = (band_pass(each[back], sfreq, (8.0, 13.0)) for each in (before, after))
    assert 0.9 < alpha_after.var() / alpha_before.var() < 1.1
    assert np.corrcoef(alpha_before.ravel(), alpha_after.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("name", ["S001R03.edf", "S003R03.edf"])
def test_ica_removes_real_blinks_and_keeps_occipital_alpha(real_data, name):
    recording = read_recording(real_data / "blinks" / name)
    assert_blinks_go_and_alpha_stays(recording.read(0, 0, 19_000), recording.ch_names, recording.sfreq)


def test_ica_removes_simulated_blinks_and_keeps_occipital_alpha():
    assert_blinks_go_and_alpha_stays(Simulator().read(0, 0, 20_000), SEED_DV, 200)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reference", ["AF3", "mean"])
def test_ica_takes_a_reference_that_leaves_a_channel_flat_or_redundant(reference):
    names = ("AF3", *(name for name in SEED_DV if name != "AF3"))
    data = Simulator().read(0, 0, 20_000)[[SEED_DV.index(name) for name in names]]
    data -= data.mean(0) if reference == "mean" else data[0].copy()
    artefacts = find_artefacts(np.array_split(data, 20, axis=1), names, 200)
    assert artefacts.kinds
    np.testing.assert_allclose(artefacts.filters @ artefacts.patterns, np.eye(len(artefacts.kinds)), atol=1e-6)


@pytest.mark.parametrize("person", [1, 2])
def test_ica_finds_the_eyes_and_muscle_in_a_whole_study(person):
    study = Simulator(person).study().take(slice(1200))
    kinds = find_artefacts(study.cut(study.signal()).stretches(), SEED_DV, 200).kinds
    assert kinds.count("eye") == 1 and 2 <= kinds.count("muscle") <= 4


def test_removing_muscle_keeps_the_slow_waves_under_it():
    under_muscle, times = np.eye(3)[:1], np.arange(400) / 200
    slow, fast = (np.tile(np.sin(2 * np.pi * hz * times), (3, 1)) for hz in (6, 35))
    cleaner = Preprocessor(200, Artefacts(under_muscle, under_muscle.T, ("muscle",)), np.ones(3))
    cleaned = cleaner.remove_artefacts(slow + fast)[:, 40:-40]
    np.testing.assert_allclose(cleaned[0], slow[0, 40:-40], atol=0.02)
    np.testing.assert_allclose(cleaned[1:], (slow + fast)[1:, 40:-40])


def test_a_missing_channel_is_interpolated_from_its_neighbours():
    recording = Simulator().study().recordings["sub1"]
    wanted, row = Signal(ch_names=SEED_DV, sfreq=200, window=(0, 2)), SEED_DV.index("P3")
    others = SEED_DV[:row] + SEED_DV[row + 1 :]
    without = replace(recording, ch_names=others, read=lambda *span: np.delete(recording.read(*span), row, 0))
    whole, mended = (EpochCutter.between(each, wanted).epoch(0, 3.0, "") for each in (recording, without))
    assert np.corrcoef(whole[row], mended[row])[0, 1] > 0.9
    np.testing.assert_allclose(np.delete(mended, row, 0), np.delete(whole, row, 0))


def test_a_lesion_silences_only_what_it_names():
    geometry, times = Signal(ch_names=SEED_DV, sfreq=200, window=(0, 2)), np.arange(400) / 200
    beta = np.tile(np.sin(2 * np.pi * 20 * times), (62, 1))
    np.testing.assert_allclose(
        silence(beta + np.sin(2 * np.pi * 10 * times), Lesion(band=(8, 13)), geometry), beta, atol=1e-5
    )
    lesioned = silence(beta, Lesion(channels=region_channels("occipital", SEED_DV), seconds=(1, 2)), geometry)
    assert not lesioned[SEED_DV.index("Oz")].any() and not lesioned[:, 200:].any()
    np.testing.assert_allclose(lesioned[0, :200], beta[0, :200], atol=1e-6)
