import numpy as np
import pytest
import torch
from sklearn.linear_model import RidgeCV

from eeg2video_core.config import Signal
from eeg2video_core.models.shortcut import NEGLIGIBLE, SLIPS
from eeg2video_core.training.calibration import logit_weights, slip_odds
from eeg2video_core.training.decoder_loss import Examples
from eeg2video_core.training.shortcut import PENALTIES, ridge, solve_shortcut, templates

SIGNAL = Signal(ch_names=("O1", "O2", "P3", "P4"), sfreq=128, window=(0, 0.5))


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
def test_ridge_agrees_with_scikit_learn(shape):
    torch.manual_seed(0)
    x = torch.randn(shape).double() + 2
    y = x[:, :3] * torch.tensor([2, 0.5, 0.2]) + torch.randn(len(x), 3) + 1
    weights, biases = ridge(x, y)
    expected = RidgeCV((PENALTIES * x.var(0, correction=0).sum()).numpy(), alpha_per_target=True).fit(x, y)
    np.testing.assert_allclose(x @ weights.T + biases, expected.predict(x), atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_templates_see_through_shared_noise_almost_as_well_as_can_be(seed):
    torch.manual_seed(seed)
    means, mixing, kinds = 0.5 * torch.randn(5, 12), torch.randn(2, 12), torch.arange(4000) % 5
    x = means[kinds] + 3 * torch.randn(4000, 2) @ mixing + torch.randn(4000, 12)
    x -= x.mean(0)
    weights, biases = templates(x[:2000], kinds[:2000], 5)
    whiten = torch.linalg.cholesky(torch.linalg.inv(9 * mixing.T @ mixing + torch.eye(12)))
    scores = x @ weights.T + biases, -torch.cdist(x, means), -torch.cdist(x @ whiten, (means - means.mean(0)) @ whiten)
    ours, nearest, best = ((each.argmax(1) == kinds)[2000:].float().mean() for each in scores)
    assert ours > nearest + 0.1 and ours > best - 0.03


def repeated_stimuli(seed):
    """Twelve stimuli, each with a wave and a layout of its own, so that no linear map leads from one to the other."""
    torch.manual_seed(seed)
    angles, shown = torch.arange(12) * torch.pi / 6, torch.arange(480) % 12
    waves = torch.sin(torch.arange(64) + angles[:, None])
    x = 2 * waves[shown, None] * torch.randn(4, 1) + torch.randn(480, 4, 64)
    layout = torch.randn(12, 3)[shown]
    return Examples(lambda rows: x[rows], torch.arange(480), torch.eye(12)[shown], None, None, layout, None, shown)


def test_a_stimulus_that_was_shown_repeatedly_is_recognised():
    train, test = (repeated_stimuli(0).take(rows) for rows in torch.arange(480).split(360))
    errors = (
        (solve_shortcut(SIGNAL, train, 0).read(test.eeg())["layout"] - test.layout[..., None]).square().mean((0, 1))
    )
    assert errors[1:].min() < 0.3 * errors[0]


def test_a_burst_in_one_epoch_is_turned_down():
    examples = repeated_stimuli(1)
    stem, x = solve_shortcut(SIGNAL, examples, 0).readers["video"].stem, examples.eeg()[:20]
    burst = 20 * torch.randn(20, 4, 1) * torch.randn(20, 1, 64)
    assert stem.steadied(x + burst).std() < 1.5 * stem.steadied(x).std() < 0.3 * (stem.loudness @ (x + burst)).std()


def calibrated(waves):
    """A shortcut for classes that evoke these waves, and a function that makes 200 epochs which come late."""

    def clips(late=0):
        label = torch.arange(200) % len(waves)
        x = waves.roll(late, -1)[label, None] * torch.tensor([[1], [0.5], [0], [-1]]) + torch.randn(200, 4, 64)
        return Examples(lambda rows: x[rows], torch.arange(200), torch.eye(len(waves))[label], label, *[None] * 4)

    shortcut = solve_shortcut(SIGNAL, clips(), len(waves))
    shortcut.slip_odds = slip_odds(shortcut, clips())
    return shortcut, clips


def accuracy(shortcut, clips):
    return (shortcut.read(clips.eeg())["classes"].argmax(1) == clips.label).float().mean()


@pytest.mark.parametrize("late", [-3, 2])
def test_an_onset_that_is_off_by_a_frame_of_the_screen_is_forgiven(late):
    torch.manual_seed(0)
    shortcut, clips = calibrated(torch.randn(8, 64))
    assert accuracy(shortcut, clips(late)) > 0.95
    shortcut.slip_odds[SLIPS != 0] = NEGLIGIBLE
    assert accuracy(shortcut, clips(late)) < 0.5


def test_classes_that_differ_only_in_timing_stay_apart():
    torch.manual_seed(0)
    code = torch.randn(64)
    shortcut, clips = calibrated(torch.stack([code.roll(2 * each) for each in range(8)]))
    assert accuracy(shortcut, clips()) == 1


def test_calibration_finds_the_true_temperature_and_ignores_a_guesser():
    torch.manual_seed(0)
    logits = 2 * torch.randn(3000, 10)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    weights = logit_weights(torch.stack([4 * logits, torch.randn_like(logits)], dim=-1), labels)
    assert weights.tolist() == pytest.approx([0.25, 0], abs=0.05)
