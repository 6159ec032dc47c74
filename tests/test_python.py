"""The Python interface: scikit-learn, MNE's objects, a researcher's own encoder, and notebooks."""

import re
import shutil
from pathlib import Path

import matplotlib
import mne
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import eeg2video_core as eeg2video
from eeg2video_core import EEGDecoder, InputError, Pipeline, Plan, Recipe, Settings

pytestmark = pytest.mark.xdist_group("python")


@pytest.fixture(scope="module")
def runs(table):
    rows, raws = pd.read_csv(table), []
    for name, own in rows.groupby("recording"):
        raw = mne.io.read_raw(table.parent / name, preload=True, verbose="error").set_montage("colin27_1005")
        raws.append(raw.set_annotations(mne.Annotations(own["onset"], 1, own["trial_type"].to_list())))
    return raws


@pytest.fixture(scope="module")
def epochs(runs):
    parts = [mne.Epochs(raw, tmin=0, tmax=127 / 128, baseline=None, verbose="error") for raw in runs]
    with mne.use_log_level("error"):
        return mne.concatenate_epochs(parts, verbose="error")


@pytest.fixture(scope="module")
def model(epochs):
    return EEGDecoder(effort=0.02).fit(epochs[:48])


@pytest.mark.parametrize("form", [lambda epochs: epochs, lambda epochs: epochs.get_data(units="uV")])
def test_it_works_in_cross_validation_and_prints_nothing(epochs, form, capsys):
    names = np.array(list(epochs.event_id))[epochs.events[:, 2] - 1]
    state = torch.get_rng_state()
    assert cross_val_score(EEGDecoder(effort=0.02), form(epochs), names, cv=2, error_score="raise").min() > 0.85
    assert capsys.readouterr() == ("", "") and torch.equal(state, torch.get_rng_state())


def test_shuffled_labels_score_at_chance(epochs):
    labels = np.random.default_rng(0).permutation(epochs.events[:, 2])
    assert cross_val_score(EEGDecoder(effort=0.02), epochs, labels, cv=2).mean() < 0.5


def test_channels_are_matched_by_name(model, epochs):
    probabilities = model.predict_proba(epochs[48:])
    np.testing.assert_allclose(probabilities.sum(1), 1)
    np.testing.assert_allclose(model.predict_proba(epochs[48:].reorder_channels(epochs.ch_names[::-1])), probabilities)


def test_each_of_several_epochs_may_have_its_own_order_of_channels(model, epochs):
    parts = [epochs[48:50], epochs[50:].reorder_channels(epochs.ch_names[::-1])]
    np.testing.assert_allclose(model.predict_proba(parts), model.predict_proba(epochs[48:]))


def test_a_channel_that_is_flat_or_bad_in_training_is_not_read(epochs):
    parts = [epochs[:24], epochs[24:48]]
    first, *others, last = [name for name in epochs.ch_names if name not in ("O1", "O2")]
    parts[1].info["bads"] = [last]
    for part in parts:
        part.load_data().apply_function(lambda x: 0 * x, picks=first, verbose="error")
    fitted = EEGDecoder(effort=0.02, random_state=np.random.RandomState(0)).fit(parts)
    assert set(fitted.signal_.ch_names) == {*others, "O1", "O2"}
    assert fitted.score(epochs[48:], epochs.events[48:, 2]) > 0.85


def test_an_array_of_unknown_rate_keeps_its_slow_waves():
    labels, wave = np.arange(80) % 2, np.sin(2 * np.pi * np.arange(1000) / 500)  # 2 Hz, if the rate is 1,000 Hz
    x = np.random.default_rng(0).normal(size=(80, 2, 1000)) + 0.5 * labels[:, None, None] * wave
    assert EEGDecoder(effort=0.02).fit(x[:50], labels[:50]).score(x[50:], labels[50:]) > 0.9


def test_maps_are_ready_for_plot_topomap(model, epochs):
    matplotlib.use("agg")
    [evoked] = model.maps(epochs[50])
    assert evoked.ch_names[evoked.data.sum(1).argmax()] in ("O1", "O2")  # where the toy study's waves are largest
    assert evoked.plot_topomap(evoked.times[:2], scalings=1, show=False).axes


def test_wrong_input_names_the_cause(model, epochs):
    with pytest.raises(NotFittedError):
        clone(model).predict(epochs)
    with_bad, with_nan = epochs.copy(), epochs.get_data()
    with_bad.info["bads"], with_nan[3, epochs.ch_names.index("O2"), 5] = ["O1"], np.nan
    for wrong, cause in [
        (epochs.copy().drop_channels("O1"), "reads O1, which these epochs lack"),
        (with_bad, "reads O1, which .* mark as bad"),
        (mne.EpochsArray(with_nan, epochs.info, verbose="error"), "index 3 holds NaN or infinity, in the channel O2"),
        (mne.EpochsArray(epochs.get_data(units="uV"), epochs.info, verbose="error"), "Check its units"),
        (epochs.copy().shift_time(-0.5), r"from 0 to 1 s, and these epochs have .* from -0.5"),
        ([epochs[:2], epochs[2:].shift_time(-0.5)], "one rate and one window"),
        (epochs.get_data(), "fitted on Epochs, and X is an array"),
        (epochs.average(), "not Raw or Evoked"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.predict(wrong)
    with pytest.raises(InputError, match=r"\(n_epochs, n_channels, n_times\)"):
        EEGDecoder().fit(np.ones((10, 40)), np.arange(10) % 2)
    with pytest.raises(InputError, match="to 8,000 samples"):
        EEGDecoder().fit(np.random.default_rng(0).normal(size=(4, 1, 8001)), [0, 1, 0, 1])
    with pytest.raises(InputError, match="sfreq"):
        EEGDecoder(sfreq=0.004).fit(epochs.get_data(), epochs.events[:, 2])
    with pytest.raises(InputError, match="EpochsArray"):
        eeg2video.inspect(epochs.get_data())


def test_the_pipeline_names_what_it_takes(simulated, epochs):
    own = eeg2video.read_epochs("simulated", simulated)
    np.testing.assert_array_equal(own[3:8:2], [own[3], own[5], own[7]])
    frames = np.random.default_rng(0).integers(256, size=(1, 8, 8, 3), dtype=np.uint8)
    np.testing.assert_array_equal(simulated.upscale(frames[..., ::-1]), simulated.upscale(frames[..., ::-1].copy()))
    for call, wrong, cause in [
        (simulated.reconstruct, epochs, "one epoch as an array .* given the type Epochs"),
        (simulated.recognise, own[0], r"an array of epochs .* the shape \(62, 400\)"),
        (simulated.recognise, np.nan * own[:2], "NaN"),
        (simulated.upscale, frames / 255, "takes uint8"),
        (simulated.upscale, frames[:, :7], "even H and W"),
        (eeg2video.inspect, epochs.average(), "EvokedArray is not a source"),
        (lambda name: eeg2video.evaluate(simulated, "simulated", people=name), "sub1", "as a list"),
        (lambda limit: eeg2video.decode("simulated", simulated, "unused", limit=limit), -5, "at least 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            call(wrong)


@pytest.mark.parametrize("kind", ["runs", "epochs"])
def test_every_function_takes_raw_and_epochs(request, kind, tmp_path):
    source, out = request.getfixturevalue(kind), tmp_path / "checkpoint"
    assert eeg2video.inspect(source)["n_classes"] == 3
    trained = eeg2video.train(source, out, Recipe(effort=0.02, size=(32, 32))).metrics["top1"]
    assert trained["value"] > 0.85
    assert eeg2video.evaluate(out, source, Plan(linear=False)).metrics["top1"]["value"] == trained["value"]
    assert len(eeg2video.read_epochs(source, out)) == 72
    assert len(eeg2video.decode(source, out, tmp_path / "clips", Settings(steps=1), limit=1).clips) == 1


def test_the_manuals_examples_run(table, epochs, tmp_path, monkeypatch, capsys):
    """As they are printed, but with little effort."""
    matplotlib.use("agg")
    shutil.copytree(table.parent, tmp_path, dirs_exist_ok=True)
    epochs.save(tmp_path / "trials-epo.fif", verbose="error")
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    page, names = (Path(__file__).parent.parent / "docs/python.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", page.split("## HTTP")[0], re.DOTALL):
        briefly = block.replace("EEGDecoder()", "EEGDecoder(effort=0.01)")
        exec(briefly.replace("Recipe(", "Recipe(effort=0.1, size=(32, 32), "), names)
    assert "(6, 128, 128, 3)" in capsys.readouterr().out and names["scores"].min() > 0.85
    own = names["own"]
    assert min(own.info.scores[name]["value"] for name in ("top1", "structure_r")) > 0.8
    again = eeg2video.evaluate(own, table, Plan(clips=0, linear=False)).metrics
    assert again["top1"]["value"] == own.info.scores["top1"]["value"]
    assert len(own.reconstruct(eeg2video.read_epochs(table, own)[60], Settings(steps=1)).frames) == 6
    with pytest.raises(InputError, match="its own encoder, Sequential"):
        Pipeline.load("runs/own")


class FixedFeatures(torch.nn.Module):
    """It has no weights, and squeezes away the axis of a single epoch, as some published models do."""

    def forward(self, x):
        return x[..., ::2].flatten(1).squeeze()


@torch.no_grad()
def test_an_own_encoder_needs_no_weights(epochs, tmp_path):
    recipe = Recipe(effort=0.01, size=(32, 32))
    with pytest.raises(InputError, match="an instance"):
        EEGDecoder(encoder=FixedFeatures).fit(epochs)
    assert eeg2video.train(epochs, tmp_path, recipe, encoder=FixedFeatures()).metrics["top1"]["value"] > 0.85
    own = Pipeline.load(tmp_path, encoder=FixedFeatures())
    result = own.reconstruct(eeg2video.read_epochs(epochs, own)[0])
    assert result.concept == next(name for name, code in epochs.event_id.items() if code == epochs.events[0, 2])


def test_results_display_briefly(simulated, trained):
    epochs = eeg2video.read_epochs("simulated", simulated)
    result, report = simulated.reconstruct(epochs[1200], Settings(steps=1)), trained[1]
    shown = simulated, simulated.checkpoint, epochs, epochs.study, result, result.decoding, result.generation, report
    assert max(len(repr(each)) for each in (*shown, result.decoding.conditioning, result.decoding.paths)) < 1500
    assert result.concept in repr(result) and "<img" in result._repr_html_() and "top1" in report._repr_html_()
    assert {"EEGDecoder", "train"} <= set(dir(eeg2video)) == set(eeg2video.__all__)
