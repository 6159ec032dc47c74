"""The generator stage: the diffusion loss, first on single frames, then on clips with the image UNet frozen."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.config import N_FRAMES, Dana
from eeg2video_core.models.backbone import Backbone
from eeg2video_core.models.basis import Basis
from eeg2video_core.models.dana import add_noise, frame_noise
from eeg2video_core.models.device import mixed_precision
from eeg2video_core.models.temporal_unet import UNKNOWN, Conditions
from eeg2video_core.training.loop import Run, fit
from eeg2video_core.training.optimiser import muon_and_adamw
from eeg2video_core.training.targets import ClipTargets

FRAMES_PER_STEP, CLIPS_PER_STEP = 32, 4  # at 128 px; larger frames get fewer
DROP = 0.1  # how often each condition is left out, which guidance and the switches rely on
EXACT = 0.04  # how often c_vis is the true latents


@dataclass(frozen=True)
class Roughness:
    """How good held-out predictions of c_vis are, and the noise that the sampler will use.

    A backbone is trained before any EEG is seen. It leaves both open, and meets a wide range of each.
    """

    basis: Basis
    reliability: Tensor | None = None
    dana: Dana | None = None

    def layout(self, latents: Tensor) -> Tensor:
        reliability = self.reliability
        if reliability is None:
            variance = self.basis.scales.square()
            noise = variance[-1] / 4 * (4 * variance[0] / variance[-1]) ** (0.9 * torch.rand(len(latents), 1))
            reliability = variance / (variance + noise) * (1 - 0.3 * torch.rand(len(latents), 1) ** 2)
        return _sometimes(EXACT, latents, self.basis.roughen(latents, reliability))

    def shared(self, motion: Tensor) -> Tensor:
        if self.dana is None:
            return _sometimes(DROP, torch.zeros(()), 0.8 * torch.rand(len(motion)))
        return _sometimes(DROP, torch.zeros(()), torch.tensor([*self.dana.shared, 0.0])[motion])


def _sometimes(chance: float, rare: Tensor, usual: Tensor) -> Tensor:
    return torch.where(torch.rand(len(usual), *[1] * (usual.ndim - 1)) < chance, rare, usual)


class DiffusionLoss(nn.Module):
    def __init__(self, backbone: Backbone, targets: ClipTargets, roughness: Roughness, temporal: bool) -> None:
        super().__init__()
        self.unet, self.schedule = backbone.unet, backbone.schedule
        self.targets, self.roughness, self.temporal = targets, roughness, temporal
        usual, cost = CLIPS_PER_STEP if temporal else FRAMES_PER_STEP, targets.latents[0, 0].numel() / 256
        self.count = 1 if backbone.is_large else max(1, round(usual / max(cost, 1)))

    def _rough_text(self, batch: ClipTargets) -> Tensor:
        """The caption, blended with a lesser share of another, as an unsure prediction is."""
        texts, count = batch.texts, len(batch)
        text = texts[batch.captions[torch.arange(count), torch.randint(batch.captions.shape[1], (count,))]]
        blend = text.lerp(texts[torch.randint(len(texts), (count,))], 0.42 * torch.rand(count, 1, 1) ** 2)
        return _sometimes(DROP, self.unet.null_text.cpu(), blend)

    def forward(self, targets: ClipTargets | None = None) -> Tensor:
        count, targets = self.count, targets or self.targets
        batch = targets.take(torch.randint(len(targets), (count,)))
        latents = batch.latents[batch.frames].float()  # (clips, 6, 4, h, w)
        layout = _sometimes(DROP, torch.zeros(()), self.roughness.layout(latents))
        if not self.temporal:
            one_frame = torch.arange(count)[:, None], torch.randint(N_FRAMES, (count, 1))
            latents, layout = latents[one_frame], layout[one_frame]
        given = Conditions(self._rough_text(batch), layout, _sometimes(DROP / 2, torch.tensor(UNKNOWN), batch.motion))

        # One timestep from each stretch of the schedule, more of them late, where a clip's content is decided.
        share = ((torch.arange(count) + torch.rand(count)) / count) ** (0.6 if self.temporal else 0.8)
        t = (share * len(self.schedule.alphas_cumprod)).long().clamp(max=len(self.schedule.alphas_cumprod) - 1)
        noise = frame_noise(latents.shape, self.roughness.shared(batch.motion))
        noisy = add_noise(latents, noise, self.schedule.alphas_cumprod[t])
        velocity = self.schedule.config.prediction_type == "v_prediction"
        target = self.schedule.get_velocity(latents, noise, t) if velocity else noise

        device = self.unet.null_text.device
        with mixed_precision(device):
            predicted = self.unet(noisy.to(device), t.to(device), given.to(device), self.temporal)
        return F.mse_loss(predicted, target.to(device))


def _fit(
    name: str, objective: DiffusionLoss, rate: float, decay: float, steps: int, run: Run, held_out: ClipTargets | None
) -> set[str]:
    """Returns the names of the UNet's weights that were trained."""

    @torch.no_grad()
    def validate() -> dict[str, float]:
        torch.manual_seed(0)  # the same clips and noise each time
        return {"validation": float(objective(held_out))}

    trained = {key for key, weight in objective.unet.named_parameters() if weight.requires_grad}
    fit(name, objective, muon_and_adamw(objective, rate, decay), steps, run, validate if held_out else None)
    return trained


def train_image_unet(
    backbone: Backbone,
    targets: ClipTargets,
    roughness: Roughness,
    steps: int,
    rate: float,
    run: Run,
    held_out: ClipTargets | None = None,
) -> set[str]:
    backbone.unet.requires_grad_(True).temporal.requires_grad_(False)
    objective = DiffusionLoss(backbone, targets, roughness, temporal=False).to(run.device)
    return _fit("image UNet", objective, rate, 0.03, steps, run, held_out)


def train_temporal_layers(
    backbone: Backbone,
    targets: ClipTargets,
    roughness: Roughness,
    steps: int,
    rate: float,
    run: Run,
    held_out: ClipTargets | None = None,
    conditioning: bool = False,
) -> set[str]:
    """The image UNet stays frozen. If it has never seen this study, `conditioning` trains the layers that feed it."""
    unet = backbone.unet.requires_grad_(False)
    lora = [weight for name, weight in unet.temporal.named_parameters() if "lora_" in name]
    for weight in lora or unet.temporal.parameters():
        weight.requires_grad_(True)
    unet.conditioning.requires_grad_(conditioning)
    objective = DiffusionLoss(backbone, targets, roughness, temporal=True).to(run.device)
    return _fit("temporal layers", objective, rate, 0.01, steps, run, held_out)
