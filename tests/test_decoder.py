"""The decoder's parts, on made-up data whose right answer is known."""

import numpy as np
import pytest
import torch

from eeg2video_core.config import PRESETS, Signal
from eeg2video_core.decoding.convolution import ConvolutionalReadOut
from eeg2video_core.decoding.evidence import ReadOut, over_onset_jitter, weighted_sum
from eeg2video_core.decoding.paths import TEMPERATURES
from eeg2video_core.decoding.stem import MAP_FEATURES
from eeg2video_core.training.decoder.calibration import Stacking, inverse_temperature
from eeg2video_core.training.decoder.examples import Examples
from eeg2video_core.training.decoder.fit import PersonExamples, fit_decoder
from eeg2video_core.training.decoder.linear import fit_lda
from eeg2video_core.training.decoder.transfer import EvokedResponses
from eeg2video_core.training.loop import Run

SIGNAL = Signal(ch_names=("O1", "O2", "P3", "P4"), sfreq=128, window=(0, 0.5))
PATTERN = torch.tensor([[1], [0.5], [0], [-1]])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def examples_of(x, **targets):
    return Examples(x.__getitem__, torch.arange(len(x)), **targets)


def evoked(waves, label, size=1.0, late=0, pattern=PATTERN):
    x = size * waves.roll(late, -1)[label, None] * pattern + torch.randn(len(label), 4, 64)
    return examples_of(x, label=label)


def fitted(examples, n_classes=0, effort=0.005, **options):
    rows = torch.arange(len(examples)).split(len(examples) * 3 // 4)
    return fit_decoder([PersonExamples(examples, *rows)], SIGNAL, n_classes, PRESETS["quick"], Run(), effort, **options)


def correct(decoder, examples):
    return (decoder.predict(examples.eeg()).class_logits.argmax(1) == examples.label).float()


@pytest.mark.parametrize("seed", range(3))
def test_evidence_adds_up_to_a_perceptron_on_the_weighted_tokens(seed):
    torch.manual_seed(seed)
    layers = [torch.nn.Linear(7, 6), torch.nn.Linear(6, 3)]
    kept, tokens, weights = torch.randperm(320)[:90].sort().values, torch.randn(4, 1, 64, 5), 2 * torch.rand(4, 64)
    read_out = ReadOut(kept, torch.randn(90, 7) / 9, torch.randn(64, 7) / 8, layers)
    hidden = (tokens[:, 0] * weights[..., None]).flatten(1)[:, kept] @ read_out.weight + weights @ read_out.bias
    for layer in layers:
        hidden = torch.nn.functional.gelu(hidden) @ layer.weight.T + layer.bias * weights.mean(1, keepdim=True)
    torch.testing.assert_close(weighted_sum(read_out(tokens, weights), weights), hidden, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_convolutional_evidence_adds_up_and_lies_where_the_signal_is(seed):
    torch.manual_seed(seed)
    read_out, sources = ConvolutionalReadOut(SIGNAL, 16, 3).eval(), torch.zeros(4, 16, 64)
    sources[:, 5, 24:31], weights = torch.randn(4, 7), 2 * torch.rand(4, 64)
    evidence, token = read_out(sources, weights), 2 * 8 + 3
    expected = read_out.answer(read_out.waveforms(sources * weights[:, token, None, None]))
    torch.testing.assert_close(weighted_sum(evidence, weights), expected)
    torch.testing.assert_close(weighted_sum(read_out(sources, weights, for_maps=False), weights), expected)
    assert (evidence != evidence[:, :1]).any(2).any(0).nonzero().tolist() == [[token]]


@pytest.mark.parametrize("seed", range(12))
def test_the_convolutional_read_out_takes_any_rate_and_window(seed):
    rng = np.random.default_rng(seed)
    signal = Signal(ch_names=("O1",), sfreq=rng.uniform(50, 300), window=(0, 0.08 * 125 ** rng.uniform()))
    read_out = ConvolutionalReadOut(signal, 8, 2).eval()
    assert read_out(torch.randn(3, 8, signal.n_times), torch.ones(3, 64)).shape == (3, 64, 2)


@pytest.mark.parametrize("seed", range(3))
def test_evidence_adds_up_to_the_likelihood_over_onset_jitter(seed):
    torch.manual_seed(seed)
    evidence, prior, weights = torch.randn(4, 5, 64, 3) / 4, -4 * torch.rand(5), 2 * torch.rand(4, 64)
    expected = ((evidence * weights[:, None, :, None]).sum(2) + prior[:, None]).logsumexp(1)
    torch.testing.assert_close(weighted_sum(over_onset_jitter(evidence, prior, weights), weights), expected)


@pytest.mark.parametrize("seed", range(3))
def test_lda_sees_through_shared_noise_almost_as_well_as_can_be(seed):
    torch.manual_seed(seed)
    means, mixing, classes = 0.5 * torch.randn(5, 64), torch.randn(2, 64), torch.arange(4000) % 5
    x = 0.5 * means[classes] + 3 * torch.randn(4000, 2) @ mixing + torch.randn(4000, 64)
    read_out = fit_lda(x[:2000], classes[:2000], 5, torch.arange(64), torch.arange(64))
    whiten = torch.linalg.cholesky(torch.linalg.inv(9 * mixing.T @ mixing + torch.eye(64)))
    ours = read_out(x[:, None, :, None], torch.ones(4000, 64)).sum(1)
    scores = ours, -torch.cdist(x, means / 2), -torch.cdist(x @ whiten, means / 2 @ whiten)
    ours, nearest, best = ((each.argmax(1) == classes)[2000:].float().mean() for each in scores)
    assert ours > nearest + 0.1 and ours > best - 0.04


def test_a_rare_class_is_found_as_often_as_a_common_one():
    waves, label = torch.stack([torch.zeros(64), torch.hann_window(64)]), (torch.arange(480) % 8 == 0).long()
    decoder = fitted(evoked(waves, label, 0.25), 2)
    recalls = correct(decoder, evoked(waves, torch.arange(1000) % 2, 0.25)).view(-1, 2).mean(0)
    assert recalls.min() > 0.65 and abs(recalls[0] - recalls[1]) < 0.2


def test_a_class_without_a_training_clip_is_never_predicted():
    waves, label = torch.randn(4, 64), torch.arange(120) % 3
    probabilities = fitted(evoked(waves, label), 4).predict(0.1 * torch.randn(50, 4, 64)).class_logits.softmax(1)
    assert probabilities[:, 3].max() == 0


@pytest.mark.slow
def test_thousands_of_classes_need_no_square_matrix():
    waves, label = torch.randn(2000, 64), torch.arange(4000) % 2000
    decoder = fitted(evoked(waves, label, 2), 2000)
    assert correct(decoder, evoked(waves, torch.arange(0, 2000, 40), 2)).mean() > 0.9
    assert max(value.numel() for value in decoder.state_dict().values()) <= 2000 * 1000


@pytest.mark.parametrize("late", [-3, 2])
def test_an_onset_that_is_off_by_a_frame_of_the_screen_is_allowed_for(late):
    waves, label = torch.randn(8, 64), torch.arange(240) % 8
    decoder, clips = fitted(evoked(waves, label), 8), evoked(waves, label, late=late)
    assert correct(decoder, clips).mean() > 0.95
    decoder.paths()["semantic"].classifiers[0].shifts = torch.tensor([0])
    assert correct(decoder, clips).mean() < 0.5


def test_classes_that_differ_only_in_timing_stay_apart():
    code, label = torch.randn(64), torch.arange(240) % 8
    waves = torch.stack([code.roll(2 * each) for each in range(8)])
    assert correct(fitted(evoked(waves, label), 8), evoked(waves, label)).mean() == 1


def test_a_stimulus_that_was_shown_repeatedly_is_recognised():
    """Each has a wave and a layout of its own, so that no linear map leads from one to the other."""
    waves, shown = torch.sin(torch.arange(64) + torch.arange(12)[:, None] * torch.pi / 6), torch.arange(600) % 12
    x, layout = evoked(waves, shown, 2).eeg(), torch.randn(12, 3)[shown]
    path = fitted(examples_of(x[:480], layout=layout[:480], stimulus=shown[:480])).paths()["structural"]
    output = path(x[480:], mask=2 * torch.rand(120, 64))
    assert (output.embedding - layout[480:]).square().mean() < 0.3 * layout.var()
    path.regressors, path.slope = torch.nn.ModuleList(), torch.ones(3)
    output = path(x[480:], mask=2 * torch.rand(120, 64))
    mixture = sum(
        share * (output.logits / each).softmax(1) for share, each in zip(path.recognition, TEMPERATURES, strict=True)
    )
    torch.testing.assert_close(output.embedding, mixture @ path.prototypes, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_the_convolutional_read_out_finds_a_response_that_is_not_linear():
    causes = torch.randn(3000, 2)
    x = (causes @ torch.randn(2, 64))[:, None] * PATTERN + torch.randn(3000, 4, 64)
    layout = torch.stack([causes[:, 0], causes[:, 1], causes.prod(1)], dim=1)
    predicted = fitted(examples_of(x[:2800], layout=layout[:2800]), effort=0.5).predict(x[2800:], even=True).layout
    assert np.corrcoef(predicted[:, 2], layout[2800:, 2])[0, 1] > 0.75  # a linear model gets 0


def test_the_gains_favour_the_time_at_which_the_response_comes():
    waves, label = torch.zeros(8, 64), torch.arange(320) % 8
    waves[:, 16:24] = torch.randn(8, 8)
    gain = fitted(evoked(waves, label), 8).paths()["semantic"].stems[0].gain[0, :, MAP_FEATURES:].norm(dim=1)
    assert gain[2] > 3 * gain[5:].max()


def test_borrowed_responses_calibrate_a_new_person_from_two_clips_a_class():
    waves, label, other_head = torch.randn(8, 64), torch.arange(320) % 8, torch.tensor([[-0.3], [1], [1], [0.2]])
    earlier = evoked(waves, label, 0.3)
    responses = EvokedResponses.fit(fitted(earlier, 8), earlier, SIGNAL, 8)
    few, test = (evoked(waves, label[:count], 0.3, pattern=other_head) for count in (16, 320))
    alone, borrowing = (correct(fitted(few, 8, responses=each), test).mean() for each in (None, responses))
    assert borrowing > alone + 0.2


def test_calibration_finds_the_true_temperature_and_ignores_a_guesser():
    logits = 2 * torch.randn(3000, 10)
    assert inverse_temperature(4 * logits, torch.multinomial(logits.softmax(1), 1)[:, 0]) == pytest.approx(
        0.25, abs=0.05
    )
    stacking = Stacking.fit(torch.stack([2 * logits, torch.randn_like(logits)], dim=-1), logits)
    assert stacking.weights.tolist() == pytest.approx([0.5, 0], abs=0.01)


@pytest.mark.parametrize("n_stimuli", [240, 70])  # 70 recur often enough to be recognised only in the final fit
def test_knowing_the_class_helps_to_tell_the_rest_of_the_layout(n_stimuli):
    """The EEG hears the sum of a background and an object, and the class tells how much of that is the object's."""
    torch.manual_seed(0)
    label, background, of_object = torch.arange(300) % 5, torch.randn(300), torch.linspace(-1.5, 1.5, 5)
    waves = torch.randn(6, 4, 64)
    x = 0.5 * (waves[label] + (background + of_object[label])[:, None, None] * waves[5]) + torch.randn(300, 4, 64)
    layout = torch.stack([background, of_object[label]], dim=1)
    clips = Examples(
        x.__getitem__, torch.arange(240), label[:240], layout=layout[:240], stimulus=torch.arange(240) % n_stimuli
    )
    person = PersonExamples(clips, torch.arange(180), torch.arange(180, 240))
    signal = Signal(ch_names=("O1", "O2", "P3", "P4"), sfreq=100, window=(0, 0.64))
    predicted = fit_decoder([person], signal, 5, PRESETS["quick"], Run(), effort=0.1).predict(x[240:])
    assert (predicted.layout - layout[240:]).square().mean() < 0.15  # from the sum alone it cannot be under 0.5
    assert (predicted.layout - predicted.class_layout)[:, 1].std() < 0.4  # without its part, the object is gone
