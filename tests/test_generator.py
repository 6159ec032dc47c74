import numpy as np
import pytest
import torch
from skimage import data

from eeg2video_core.config import Dana
from eeg2video_core.datasets.simulation.simulator import scene
from eeg2video_core.decoding.basis import Basis
from eeg2video_core.evaluation.pixels import frame_error, psnr
from eeg2video_core.generation.conditioning import Conditioning
from eeg2video_core.generation.dana import add_noise, aligned, flow_at_speed, frame_noise, move
from eeg2video_core.generation.sampler import schedule_from
from eeg2video_core.generation.temporal_unet import FAST, SLOW, Conditions, TemporalUNet, compact_unet
from eeg2video_core.io.flow import optical_flow
from eeg2video_core.io.shrinking import shrunk
from eeg2video_core.io.video import resized
from eeg2video_core.training.clip_targets import ClipTargets


@pytest.mark.parametrize("shared", [0, 0.2, 0.5, 1])
def test_dana_noise_has_unit_variance_and_the_stated_correlation(shared):
    noise = frame_noise((1, 6, 4, 64, 64), shared, torch.Generator().manual_seed(0))[0].flatten(1)
    np.testing.assert_allclose(torch.cov(noise), shared + (1 - shared) * np.eye(6), atol=0.04)


def test_dana_noises_as_the_scheduler_does(simulated):
    schedule, (latents, noise), t = (
        simulated.backbone.schedule,
        torch.randn(2, 3, 6, 4, 4, 4),
        torch.tensor([10, 500, 900]),
    )
    torch.testing.assert_close(
        add_noise(latents, noise, schedule.alphas_cumprod[t]), schedule.add_noise(latents, noise, t)
    )


@pytest.mark.parametrize("steps", [1, 2, 7, 20, 100])
@pytest.mark.parametrize("start", [0.3, 0.65, 1.0])
def test_the_sampler_takes_the_stated_steps_from_near_the_start(simulated, steps, start):
    timesteps = schedule_from(simulated.backbone.schedule, steps, start).timesteps
    assert len(timesteps) == steps and timesteps[0] / 1000 == pytest.approx(start, abs=0.25 / steps + 0.002)
    assert timesteps[-1] <= 1.1 * timesteps[0] / steps


@pytest.mark.parametrize("pan", [(2, 0), (-2, 2), (0, -4)])
def test_a_pan_over_a_photograph_is_measured_and_made_again(pan):
    photo, (right, down) = data.astronaut()[::2, ::2], pan
    clip = np.stack([np.roll(photo, (n * down, n * right), (0, 1))[64:192, 64:192] for n in range(6)])
    flow = optical_flow(shrunk(clip[None]))[0].mean(0)
    np.testing.assert_allclose(128 * flow.mean((1, 2)), pan, atol=0.7)
    middle = torch.as_tensor(np.roll(photo, (5 * down // 2, 5 * right // 2), (0, 1))[64:192, 64:192])
    still = middle.movedim(-1, 0).float().expand(6, -1, -1, -1)
    moved = move(still, torch.tensor(pan).view(2, 1, 1).expand(2, 16, 16) / 128).movedim(1, -1)
    np.testing.assert_allclose(moved[:, 12:-12, 12:-12], clip[:, 12:-12, 12:-12], atol=0.1)


@pytest.mark.parametrize("shift", [(0.5, 0.0), (-0.3, 0.6), (0.0, 0.0)])
def test_a_draft_is_shifted_onto_the_faint_blur_in_the_layout(shift):
    def blob(right, down):
        x, y = torch.arange(24.0) - 12 - right, torch.arange(16.0)[:, None] - 8 - down
        return 4 * torch.exp(-(x**2 + y**2) / 12).expand(6, 4, 16, 24)

    torch.testing.assert_close(aligned(blob(0, 0), 0.5 * blob(*shift)), blob(*shift), atol=0.2, rtol=0)


def test_shared_noise_travels_along_the_flow_and_keeps_its_variance():
    flow = torch.tensor([2 / 64, 0.0]).view(2, 1, 1).expand(2, 16, 16)
    noise = frame_noise((1, 6, 4, 64, 64), 1.0, torch.Generator().manual_seed(0), flow)[0]
    assert torch.equal(noise[1:, :, :, 10:50], noise[:-1, :, :, 8:48]) and noise.var() == pytest.approx(1, abs=0.05)


def test_the_flow_keeps_its_direction_and_takes_the_speed_of_its_class():
    flow, dana = torch.tensor([3e-4, -4e-4]).view(2, 1, 1).expand(2, 16, 16), Dana(speed=(0.005, 0.05))
    torch.testing.assert_close(flow_at_speed(flow, dana, SLOW), 10 * flow)
    torch.testing.assert_close(flow_at_speed(flow, dana, FAST), 100 * flow)
    assert not flow_at_speed(0 * flow, dana, FAST).any()
    assert Conditioning(flow=flow).direction == pytest.approx(53.13, abs=0.01)


def test_the_upscaler_beats_lanczos_and_adds_no_flicker(simulated):
    autoencoder, scenes, scores = simulated.backbone.autoencoder, [scene(6, clip) for clip in range(0, 200, 34)], []
    for each in scenes:
        small, true = autoencoder.decode(autoencoder.encode(each.frames())), torch.tensor(each.frames(scale=2)).float()
        enlarged = [torch.tensor(frames).float() for frames in (simulated.upscale(small), resized(small, (256, 256)))]
        scores.append([[float(score(frames, true)) for frames in enlarged] for score in (psnr, frame_error)])
    decibels, flicker = np.mean(scores, axis=0)
    assert decibels[0] > decibels[1] + 1.8 and flicker[0] < flicker[1]


def test_fresh_additions_leave_the_image_model_unchanged():
    torch.manual_seed(0)
    unet = TemporalUNet(compact_unet(8, (16, 32)), torch.zeros(1, 8)).eval()
    (z, layout), text, t = torch.randn(2, 2, 6, 4, 6, 10), torch.randn(2, 1, 8), torch.tensor([3, 700])
    expected = unet.spatial(z.flatten(0, 1), t.repeat_interleave(6), text.repeat_interleave(6, 0)).sample
    torch.testing.assert_close(
        unet(z, t, Conditions(text, layout, torch.tensor([0, 1]))).flatten(0, 1), expected, atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("temporal", [True, False])
def test_frames_affect_each_other_only_through_temporal_attention(simulated, temporal):
    unet, z = simulated.backbone.unet, torch.randn(1, 6, 4, 16, 16)
    given, other = Conditions(unet.null_text[None], torch.zeros_like(z), torch.tensor([0])), z.clone()
    other[:, 5] += 1
    first, second = (unet(each, torch.tensor([500]), given, temporal)[:, 0] for each in (z, other))
    assert torch.equal(first, second) != temporal


def test_faint_change_keeps_its_own_components():
    torch.manual_seed(0)
    latents = torch.randn(300, 1, 4, 8, 8) + 0.05 * torch.randn(300, 1, 1, 1, 1) * torch.arange(6).view(6, 1, 1, 1)
    frames, nothing = torch.arange(1800).view(300, 6), torch.zeros(300)
    basis = ClipTargets(latents.flatten(0, 1), frames, nothing, nothing, nothing).layout_basis()
    torch.testing.assert_close(basis.components @ basis.components.T, torch.eye(len(basis.scales)), atol=1e-3, rtol=0)
    torch.testing.assert_close(basis.expand(basis.project(latents)).diff(dim=1), latents.diff(dim=1), atol=1e-3, rtol=0)


@pytest.mark.parametrize("reliability", [0.1, 0.5, 0.9])
def test_rough_conditions_explain_the_stated_share(reliability):
    torch.manual_seed(0)
    examples = torch.randn(4000, 3) @ torch.randn(3, 20)
    basis = Basis.fit(examples, 8)
    assert len(basis.scales) == 3
    error = basis.with_noise(examples, torch.full((3,), reliability)) - examples
    assert 1 - error.var(0).sum() / examples.var(0).sum() == pytest.approx(reliability, abs=0.04)
