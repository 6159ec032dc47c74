"""What the page says of attention and of the maps is true, on real and simulated EEG."""

import numpy as np
import pytest
import torch

from benchmarks import attention
from eeg2video_core import Settings, read_epochs
from eeg2video_core.config import PRESETS
from eeg2video_core.datasets.sources import bundled_study, open_studies
from eeg2video_core.training.decoder.attention import pretrained_encoder

pytestmark = pytest.mark.xdist_group("attention")


@pytest.fixture(scope="module")
def codes():
    return attention.fit_and_test_clips(bundled_study("flicker-codes"))


@pytest.fixture(scope="module")
def epoch(simulated):
    return read_epochs("simulated", simulated)[1200]


def test_the_clean_codes_are_decoded_as_well_as_the_manual_says(codes):
    assert attention.errors(*codes)["attention"] <= 0.01


def test_the_transformer_halves_the_errors_under_an_artefact_that_it_never_met(codes):
    model, epochs, labels = codes
    errors = attention.errors(model, attention.with_two(attention.muscle(model.signal_), epochs), labels)
    assert errors["even"] > 0.05 and errors["attention"] < errors["even"] / 2


def test_the_tokens_that_the_map_ranks_highest_are_the_ones_that_matter(codes):
    errors = attention.errors_when_silenced(*codes)
    assert errors["highest"] - errors["none"] > max(0.1, 3 * (errors["random"] - errors["none"]))


def test_the_hardest_person_is_decoded_through_bursts_and_real_blinks(real_data):
    model, epochs, labels = attention.fit_and_test_clips(open_studies(real_data / "flicker/sub-04/codes.csv")[0])
    assert attention.errors(model, attention.with_bursts(model, epochs), labels)["attention"] <= 0.2  # the manual: 17%
    blinking = attention.with_two(attention.real_blinks(real_data / "blinks", model.signal_), epochs)
    errors = attention.errors(model, blinking, labels)
    assert errors["attention"] < errors["even"] / 2


@pytest.mark.parametrize("disturbance", ["none", "burst"])
def test_contributions_add_up_to_each_answer(simulated, epoch, disturbance):
    decoding = simulated.decode(epoch, settings=Settings(disturbance=disturbance))
    conditioning, totals = (
        decoding.conditioning,
        {name: each.contributions.sum() for name, each in decoding.paths.items()},
    )
    prediction = simulated.decoder.predict(torch.as_tensor(decoding.z_scored)[None])
    for name, logits in (("semantic", prediction.class_logits), ("motion", prediction.motion_logits)):
        assert totals[name] == pytest.approx(float(logits.max() - logits.mean()), rel=1e-4)
    np.testing.assert_allclose(prediction.class_logits.softmax(1)[0], conditioning.probabilities, atol=1e-5)
    assert totals["structural"] == pytest.approx(1, rel=1e-4)
    assert decoding.paths["semantic"].to_evoked().data.sum() == pytest.approx(totals["semantic"], rel=1e-4)


def test_each_scalp_map_lies_over_the_sources_of_what_its_path_decodes(simulated):
    table = attention.scalp_correlations(simulated, 10)
    assert table.idxmax(axis=1).tolist() == ["objects", "light and colour", "motion"] and table.max(axis=1).min() >= 0.7


@pytest.mark.parametrize("disturbance", ["blink", "burst"])
def test_attention_leaves_an_artefact_unless_it_is_made_even(simulated, epoch, disturbance):
    clean, spoiled, even = (
        simulated.decode(epoch, settings=Settings(**each))
        for each in ({}, {"disturbance": disturbance}, {"disturbance": disturbance, "even_attention": True})
    )
    added = np.abs(spoiled.raw - clean.raw).reshape(62, 8, -1).mean(axis=(0, 2))
    weights = spoiled.paths["semantic"].weights.mean(0)
    assert weights[added.argmax()] < 0.8 * clean.paths["semantic"].weights.mean(0)[added.argmax()]
    assert weights[added == 0].max() > 0.85 and (even.paths["semantic"].weights == 1).all()


@pytest.mark.parametrize("even", [False, True])
def test_many_epochs_and_all_paths_at_once_get_the_answers_of_one_path_for_one_epoch(simulated, two_threads, even):
    decoder, x = simulated.decoder, torch.randn(11, 62, 400, generator=torch.Generator().manual_seed(0))
    x[::2, :, 100:150] *= 4  # so that the weights are not even anyway
    together = decoder.predict(x, even=even)
    for row in (0, 5, 10):
        with torch.no_grad():
            outputs = {name: path(x[row, None], decoder.encoder, even) for name, path in decoder.paths().items()}
        alone = vars(decoder.prediction(outputs))
        for name in ("class_logits", "layout", "motion_logits"):
            assert (vars(together)[name][row] - alone[name]).norm() < 0.02 * alone[name].norm()


def test_attention_does_not_take_a_large_response_for_an_artefact(simulated):
    """A bright or a dark sky evokes a response far larger than usual, in the few tokens that tell the layout."""
    epochs = read_epochs("simulated", simulated).study.take(slice(1200, 1260)).cut(simulated.info.signal).load()
    x = torch.as_tensor(simulated.checkpoint.people[0].preprocessor(epochs))
    weighed, even = (simulated.decoder.predict(x, even=each).layout for each in (False, True))
    assert (weighed - even).norm() < 0.1 * even.norm()


@torch.no_grad()
def test_the_full_encoder_starts_with_the_weights_that_the_quick_one_gives():
    patches = 2 * torch.randn(3, 64, 64, generator=torch.Generator().manual_seed(0)).relu()
    quick, full = (pretrained_encoder(PRESETS[name])(patches) for name in ("quick", "full"))
    assert full[1].shape == (3, 64, 512) and quick[0].std() > 0.02
    torch.testing.assert_close(full[0], quick[0], atol=1e-4, rtol=0)
