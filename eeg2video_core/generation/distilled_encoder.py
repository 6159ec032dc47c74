"""A small network that imitates the compact VAE's encoder, since a study has thousands of frames to encode."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.device import BUILDING
from eeg2video_core.errors import reading
from eeg2video_core.int8 import allow_int8, fast_inference
from eeg2video_core.io.files import check_fetched
from eeg2video_core.io.storage import CHECKPOINTS, load_tensors, save_tensors

WEIGHTS = "distilled.safetensors"
WIDTH, N_BLOCKS = 64, 4
BLOCK = 4  # the first layer reads blocks of 4 × 4 pixels


class DistilledEncoder(nn.Module):
    """All its layers run at the size of the latents, so it needs an eighth of the encoder's arithmetic."""

    teacher: Tensor  # the fingerprint of the backbone whose latents it gives, as bytes

    def __init__(self, teacher: bytes) -> None:
        super().__init__()
        self.register_buffer("teacher", torch.tensor(list(teacher), dtype=torch.uint8))
        self.first = nn.Conv2d(3 * BLOCK**2, WIDTH, 4, stride=2, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.ReLU(inplace=True), nn.Conv2d(WIDTH, WIDTH, 1))
            for _ in range(N_BLOCKS)
        )
        self.last = nn.Conv2d(WIDTH, 4, 1)
        allow_int8(self.first, self.blocks)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pixels: Tensor) -> Tensor:
        """From pixels (n, 3, H, W) in [-1, 1] to latents (n, 4, H/8, W/8)."""
        with fast_inference(self):
            x = self.first(F.pixel_unshuffle(pixels, BLOCK))
            for block in self.blocks:
                x = block(x).add_(x)
            return self.last(x).float()

    def save(self, folder: Path) -> None:
        weights = {name: value.half() for name, value in self.named_parameters()}
        save_tensors(weights | {"teacher": self.teacher}, folder / WEIGHTS)


@cache
def distilled_encoder_of(fingerprint: str) -> DistilledEncoder | None:
    """The bundled one, if it was distilled from the backbone with this fingerprint."""
    check_fetched(path := CHECKPOINTS / "distilled" / WEIGHTS)
    with BUILDING, reading("The bundled distilled encoder", "a trained model"), torch.random.fork_rng([]):
        state = load_tensors(path)
        if (teacher := bytes(state["teacher"].tolist())).hex() != fingerprint:
            return None
        encoder = DistilledEncoder(teacher)
        encoder.load_state_dict(state)
    return encoder.requires_grad_(False).eval()
