import json
import sys
import types
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm
from scipy.signal import welch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import RidgeCV
from torch.nn import functional as F

from eeg2video_core import InputError, Plan, Settings, evaluate, score
from eeg2video_core.datasets.simulation.scenes import practice_scenes
from eeg2video_core.datasets.sources import bundled_study
from eeg2video_core.evaluation import pixels
from eeg2video_core.evaluation.clips import clip_metrics
from eeg2video_core.evaluation.evaluate import evaluate_pipeline
from eeg2video_core.evaluation.linear import LinearControl, Ridge, lda_scores, log_power
from eeg2video_core.evaluation.motion import movement
from eeg2video_core.evaluation.perceptual import extra_results, frechet_distance, n_way
from eeg2video_core.figures.evaluation_report import export_report
from eeg2video_core.io.shrinking import cell_means, shrunk
from eeg2video_core.io.video import resized, write_gif, write_mp4
from eeg2video_core.training.plan import TrainingPlan
from tests.support.toy import edited

CLIPS = np.stack([resized(scene.frames(), (48, 32)) for scene in practice_scenes(12)])


def comparison(outputs):
    return pixels.Comparison(outputs, CLIPS, {}, np.arange(len(CLIPS)))


@pytest.mark.parametrize(("seed", "size"), list(enumerate([(48, 32), (7, 7), (96, 80), (256, 144)])))
def test_ssim_and_psnr_agree_with_scikit_image(seed, size):
    true, other = resized(CLIPS[seed], size), resized(CLIPS[seed + seed % 2], size)
    other = np.clip(other + np.random.default_rng(seed).normal(0, 9, true.shape), 0, 255).astype(np.uint8)
    pair, frames = (torch.as_tensor(other).float(), torch.as_tensor(true).float()), list(zip(true, other, strict=True))
    assert float(pixels.ssim(*pair)) == pytest.approx(
        np.mean([structural_similarity(*each, channel_axis=-1, data_range=255) for each in frames]), abs=1e-4
    )
    assert float(pixels.psnr(*pair)) == pytest.approx(
        np.mean([peak_signal_noise_ratio(*each) for each in frames]), abs=1e-3
    )


@pytest.mark.parametrize("shape", [(13, 128, 128), (2, 3, 288, 512), (5, 50, 64), (1, 64, 20), (3, 32, 32)])
def test_shrinking_is_torchs_adaptive_pooling(shape):
    frames = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    planes = torch.as_tensor(frames).flatten(0, -4).movedim(-1, 1).float()
    torch.testing.assert_close(shrunk(frames).flatten(0, -4), F.adaptive_avg_pool2d(planes, 32))
    torch.testing.assert_close(cell_means(planes, 8), F.adaptive_avg_pool2d(planes, 8))


@pytest.mark.parametrize(("sfreq", "n_times"), [(200, 400), (125, 333), (250, 25), (240.4, 700)])
def test_the_linear_controls_log_power_is_welchs(sfreq, n_times):
    x = np.random.default_rng(0).normal(3, 1, (20, 3, n_times)).astype(np.float32)
    freqs, power = welch(x, sfreq, nperseg=min(round(sfreq), n_times))
    power[..., 0] *= 2  # SciPy doubles every bin but this one. The controls centre each feature
    np.testing.assert_allclose(np.exp(log_power(x, sfreq)), power[..., freqs <= 50].reshape(20, -1), 1e-3, 1e-7)


def test_pixel_r_follows_its_definition_and_constant_output_scores_0():
    outputs = CLIPS // 2 + CLIPS[::-1] // 3
    expected = np.corrcoef(*((each - each.mean(axis=(0, 1))).ravel() for each in (outputs, CLIPS)))[0, 1]
    assert pixels.pixel_correlation(comparison(outputs)).score()["value"] == pytest.approx(expected, abs=1e-4)
    assert pixels.pixel_correlation(comparison(np.broadcast_to(CLIPS[0, 0], CLIPS.shape).copy())).score()["value"] == 0


@pytest.mark.parametrize("n", [2, 40])
def test_n_way_equals_its_random_trials_and_guessing_scores_3_in_n_plus_2(n):
    torch.manual_seed(0)
    generated, true = torch.randn(2, 4000, 100)
    assert float(n_way(n)(generated, true)) == pytest.approx(3 / (n + 2), abs=0.015)
    generated, top, rng = generated[0] + true[0], true[0].topk(3).indices, np.random.default_rng(0)
    others = np.setdiff1d(np.arange(100), top)
    wins = [generated[top].max() > generated[rng.choice(others, n - 1, replace=False)].max() for _ in range(2000)]
    assert float(n_way(n)(generated[None], true[:1])) == pytest.approx(np.mean(wins), abs=0.03)


def test_the_frechet_distance_follows_its_formula():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(50, 6)), 1 + rng.normal(size=(40, 6)) @ rng.normal(size=(6, 6))
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(
        np.cov(a.T) + np.cov(b.T) - 2 * sqrtm(np.cov(a.T) @ np.cov(b.T)).real
    )
    assert frechet_distance(a, b) == pytest.approx(expected)


@pytest.mark.parametrize("width", [20, 80])
def test_lda_equals_the_textbook_one_under_ledoit_wolf(width):
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    x = rng.normal(size=(60, width)) @ rng.normal(size=(width, width)) + labels[:, None]
    means = np.stack([x[labels == each].mean(0) for each in range(3)])
    scale = (x - means[labels]).std(0)
    weights = means / scale @ LedoitWolf(assume_centered=True).fit((x - means[labels]) / scale).precision_
    np.testing.assert_allclose(
        lda_scores(x, labels, x, 3), x / scale @ weights.T - 0.5 * (weights * means / scale).sum(1), atol=1e-6
    )


@pytest.mark.parametrize("width", [20, 80])
def test_ridge_agrees_with_scikit_learn(width):
    rng = np.random.default_rng(0)
    x, test = rng.normal(size=(2, 60, width))
    targets = x[:, :3] + rng.normal(size=(60, 3))
    ridge, reference = Ridge(x), RidgeCV(np.logspace(0, 6, 13)).fit(x, targets)
    error, penalty = ridge.best_penalty(targets)
    assert (error, penalty) == pytest.approx((-reference.best_score_, reference.alpha_))
    np.testing.assert_allclose(ridge.predict(targets, penalty, test), reference.predict(test), atol=1e-6)


@pytest.mark.parametrize("kind", ["waveform", "power", "covariance"])
def test_the_linear_control_finds_the_features_that_carry_the_class(kind):
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    x, times = rng.normal(size=(200, 4, 100)), np.arange(100) / 100
    if kind == "covariance":
        x[:, 1] = 0.8 * x[:, 1] + 0.6 * x[:, 0] * (2 * labels[:, None] - 1)
    else:
        phases = rng.uniform(0, 2 * np.pi, (200, 1)) if kind == "power" else np.pi * labels[:, None]
        x[:, 0] += np.sin(2 * np.pi * (10 + 10 * labels[:, None] * (kind == "power")) * times + phases)
    control = LinearControl(x[:150].astype(np.float32), x[150:].astype(np.float32), 100)
    assert (control.probabilities(labels[:150], 2).argmax(1) == labels[150:]).mean() > 0.9
    assert np.corrcoef(control.predictions(labels[:150, None].astype(float))[:, 0], labels[150:])[0, 1] > 0.8


@pytest.mark.parametrize("width", [20, 88])
def test_optical_flow_reads_the_direction_of_an_object_over_a_still_background(width):
    scenes = [replace(scene, width=width) for scene in practice_scenes(16)]
    found, travel = movement(np.stack([scene.frames() for scene in scenes])), np.array([each.travel for each in scenes])
    assert np.abs(np.angle((found[:, 1:] @ [1, 1j]) / (travel @ [1, 1j]))).max() < np.pi / 4
    assert np.corrcoef(found[:, 0], np.hypot(*travel.T))[0, 1] > 0.8


def test_optical_flow_measures_a_pan():
    picture = resized(np.random.default_rng(0).integers(256, size=(1, 16, 16, 3), dtype=np.uint8), (200, 200))[0]
    pan = np.stack([picture[4 * frame :, 10 * frame :][:128, :128] for frame in range(6)])
    np.testing.assert_allclose(128 * movement(pan[None])[0, 1:], [-10, -4], rtol=0.2)


def test_clips_played_backwards_move_as_much_but_the_wrong_way_and_still_clips_have_no_motion_score():
    right, backwards = (clip_metrics(comparison(each))[0] for each in (CLIPS, CLIPS[:, ::-1].copy()))
    assert (right["motion_direction"].value, backwards["motion_direction"].value) == (1, 0)
    assert backwards["motion_amount_r"].value > 0.9 > 0.4 > backwards["motion_amount_r"].score()["shuffled"]
    still = CLIPS[:, [0] * 6]
    assert "motion_direction" in clip_metrics(pixels.Comparison(CLIPS, still, {}, np.arange(len(still))))[1]


def test_clips_that_only_name_their_class_are_told_from_clips_that_know_more():
    classes = np.arange(24) % 3
    truth = CLIPS[classes] // 2 + np.concatenate([CLIPS, CLIPS[:, :, ::-1]]) // 2
    verdicts = [
        pixels.pixel_correlation(pixels.Comparison(outputs, truth, {}, np.arange(24), classes)).score()["verdict"]
        for outputs in (CLIPS[classes], truth)
    ]
    assert verdicts == [
        "Better than shuffled EEG. No sign that it knows more than the class.",
        "Better than shuffled EEG. Knows more than the class.",
    ]


@pytest.mark.parametrize("repeats", [1, 8])
def test_score_pairs_frames_by_time(tmp_path, repeats):
    """A GIF stores equal neighbours as one longer frame."""
    for folder in ("ours", "true"):
        (tmp_path / folder).mkdir()
    for number, held in enumerate([[0, 0, 0, 0, 4, 5], [0, 1, 5, 5, 5, 5], [2] * 6, [0, 0, 3, 3, 3, 5]]):
        clip = np.stack([CLIPS[3 * frame % 11, number] for frame in held])
        write_gif(tmp_path / "ours" / f"{number}.gif", clip, 3)
        write_mp4(tmp_path / "true" / f"{number}.mp4", clip.repeat(repeats, axis=0), 3 * repeats)
    report = score(tmp_path / "ours", tmp_path / "true")
    assert "Compared 6 frames" in report.notes[0] and report.metrics["pixel_r"]["value"] > 0.97
    assert report.metrics["pixel_r"]["verdict"].startswith("Too few to tell")


def test_lpips_and_fid_get_their_inputs_as_their_library_wants_them(monkeypatch):
    def lpips(a, b):
        assert a.shape == (6, 3, 32, 48) and -1 <= a.min() < 0 < a.max() <= 1
        return (a - b).abs().mean()

    def inception(frames):
        assert frames.dtype == torch.uint8 and frames.shape == (6, 3, 32, 48)
        return frames.float().mean((2, 3))

    fid = types.SimpleNamespace(inception=inception)
    fid.to = lambda device: fid
    monkeypatch.setitem(
        sys.modules,
        "torchmetrics.image.lpip",
        types.SimpleNamespace(LearnedPerceptualImagePatchSimilarity=lambda net: lpips),
    )
    monkeypatch.setitem(
        sys.modules, "torchmetrics.image.fid", types.SimpleNamespace(FrechetInceptionDistance=lambda size: fid)
    )
    results, skipped = extra_results(comparison(CLIPS), ["lpips", "fid"])
    assert not skipped and results["fid"]["value"] == pytest.approx(0, abs=1e-3)
    assert results["lpips"].score()["value"] == 0 < results["lpips"].score()["shuffled"]


def test_a_metric_that_cannot_run_says_why_and_the_rest_go_on(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchmetrics.image.lpip", None)
    for folder in ("ours", "true"):
        (tmp_path / folder).mkdir()
    for number, clip in enumerate(CLIPS):
        write_mp4(tmp_path / "ours" / f"{number}.mp4", resized(clip, (96, 64)), 3)
        write_gif(tmp_path / "true" / f"{number}.gif", clip, 3)
    report = score(tmp_path / "ours", tmp_path / "true", ["lpips"])
    assert "optional extra" in report.skipped["lpips"] and "48 × 32" in report.notes[0]
    assert report.metrics["pixel_r"]["value"] > 0.95 and report.metrics["pixel_r"]["shuffled"] < 0.2
    (tmp_path / "ours/3.mp4").unlink()
    with pytest.raises(InputError, match="3 is only in"):
        score(tmp_path / "ours", tmp_path / "true")


@pytest.mark.xdist_group("training")
def test_clips_that_were_trained_on_are_refused_under_any_name(trained, table):
    table.with_name("renamed_raw.fif").write_bytes(table.with_name("run1_raw.fif").read_bytes())
    disguised = edited(
        table,
        lambda rows: rows[(rows.group == 1) & (rows.onset < 20)].assign(
            recording="renamed_raw.fif", group="new", onset=lambda rows: rows.onset + 0.25
        ),
    )
    with pytest.raises(InputError, match="trained on 20 of the 20 clips"):
        evaluate(trained[0], disguised)


@pytest.mark.xdist_group("training")
def test_cross_validation_holds_out_each_group_in_turn(trained, table, monkeypatch):
    efforts, plan = [], TrainingPlan.plan
    monkeypatch.setattr(
        TrainingPlan,
        "plan",
        lambda studies, recipe: (
            efforts.append(recipe.effort) or plan(studies, recipe.model_copy(update={"effort": 0.05}))
        ),
    )
    report = evaluate(trained[0], table, Plan(clips=0, linear=False), cross_validate=True)
    assert list(report.parts) == [f"trials.csv, group {group}" for group in "123"] and efforts == [0.25] * 3
    assert (
        report.metrics["top1"]["n_clips"] == report.confusion.to_numpy().sum() == 72
        and report.metrics["top1"]["value"] > 0.7
    )


@pytest.mark.slow
def test_the_bundled_flicker_reads_its_person_and_exports(flicker, tmp_path):
    study = bundled_study("flicker").take(slice(None, None, 23))
    report = evaluate_pipeline(
        flicker, [study], Plan(clips=12, settings=Settings(steps=2), ablations=True, linear=False)
    )
    assert report.metrics["structure_r"]["value"] > 0.3 > 0.15 > abs(report.metrics["structure_r"]["shuffled"])
    assert list(report.ablations) == ["full", "no DANA", "no ViT", "no temporal attention"]
    assert report.ablations["no ViT"]["pixel_r"]["value"] < 0.3 < report.ablations["full"]["pixel_r"]["value"]
    report.gallery.captions[0] = "<script>label</script>"
    as_json, as_csv, as_html = (path.read_text() for path in export_report(report, tmp_path))
    assert json.loads(as_json)["metrics"] == report.metrics and "no DANA,ssim" in as_csv
    assert "&lt;script&gt;label" in as_html and as_html.count("<figure>") == 12
