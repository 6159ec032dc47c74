"""Cascaded super-resolution: a small convolutional network that doubles the width and height of finished frames."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.device import BUILDING
from eeg2video_core.errors import InputError, reading
from eeg2video_core.generation.autoencoder import to_pixels
from eeg2video_core.int8 import allow_int8, fast_inference, to_uint8
from eeg2video_core.io.files import check_fetched
from eeg2video_core.io.storage import CHECKPOINTS, load_tensors, save_tensors

SCALE = 2
WEIGHTS = "upscaler.safetensors"
WIDTH, N_BLOCKS = 48, 5
BLOCK = 2  # the layers read blocks of 2 × 2 pixels, which makes them four times as cheap
CELL = 8 // BLOCK  # blocks along one latent pixel
SHARPENING = 8.0
GREY_LEVELS = 12.0  # for each unit of the last layer's output


def _sharpened_blocks(pixels: Tensor) -> Tensor:
    """(n, 12, H/2, W/2). Edges are faint beside the colours, so an unsharp mask brings them out for the network."""
    blocks = F.pixel_unshuffle(pixels, BLOCK)
    smooth = F.avg_pool2d(F.avg_pool2d(pixels, BLOCK), 3, stride=1, padding=1, count_include_pad=False)
    return blocks + SHARPENING * (blocks - smooth.repeat_interleave(BLOCK**2, dim=1))


def bicubic(frames: np.ndarray) -> Tensor:
    """uint8 (n, H, W, 3) to (n, 2H, 2W, 3). torch interpolates uint8 ten times as fast as floats."""
    return F.interpolate(torch.as_tensor(frames).movedim(-1, 1), scale_factor=SCALE, mode="bicubic").movedim(1, -1)


class Upscaler(nn.Module):
    """It adds a learned correction to bicubic interpolation. It draws no noise, so equal frames stay equal."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3 * BLOCK**2, WIDTH, 3, padding=1)
        # The VAE's errors depend on the place within a latent pixel, so each place has a bias of its own.
        self.place = nn.Parameter(torch.zeros(CELL, CELL, WIDTH))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.ReLU(inplace=True), nn.Conv2d(WIDTH, WIDTH, 1))
            for _ in range(N_BLOCKS)
        )
        self.last = nn.Conv2d(WIDTH, 3 * (SCALE * BLOCK) ** 2, 1)
        allow_int8(self.blocks, self.last)
        for weight in self.last.parameters():
            nn.init.zeros_(weight)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pixels: Tensor, fast: bool = True) -> Tensor:
        """From pixels (n, 3, H, W) in [-1, 1] to the correction (n, 2H, 2W, 3), in grey levels.

        `fast` allows int8 or bfloat16.
        """
        with fast_inference(self, fast):
            x = self.first(_sharpened_blocks(pixels).contiguous(memory_format=torch.channels_last))
            rows, columns = (torch.arange(length, device=x.device) % CELL for length in x.shape[2:])
            x = x + self.place[rows[:, None], columns].movedim(-1, 0)
            for block in self.blocks:
                x = block(x).add_(x)
            blocks = GREY_LEVELS * self.last(x).float()
        # A block's channels are its lines of pixels, which are far quicker to put in place than pixel_shuffle's order.
        lines = blocks.movedim(1, -1).unflatten(-1, (SCALE * BLOCK, -1)).transpose(2, 3)
        return lines.reshape(len(pixels), SCALE * pixels.shape[2], -1, 3)

    @torch.no_grad()
    def upscale(self, frames: np.ndarray, fast: bool = True) -> np.ndarray:
        """uint8 (n, H, W, 3) to (n, 2H, 2W, 3). One frame at a time keeps the activations in the processor's cache."""
        frames = np.ascontiguousarray(frames)
        if frames.dtype != np.uint8 or frames.shape[3:] != (3,) or any(side % BLOCK for side in frames.shape[1:3]):
            raise InputError(
                f"The upscaler takes uint8 frames (n, H, W, 3) with an even H and W, and was given {frames.dtype} "
                f"{frames.shape}."
            )
        enlarged = bicubic(frames)
        for small, large in zip(frames, enlarged, strict=True):
            large.copy_(to_uint8(self(to_pixels(small[None]), fast)[0].add_(large).round_().clamp_(0, 255)))
        return enlarged.contiguous().numpy()

    def save(self, folder: Path) -> None:
        save_tensors({name: value.half() for name, value in self.state_dict().items()}, folder / WEIGHTS)


@cache
def bundled_upscaler() -> Upscaler:
    """It reads frames and not latents, so one serves every checkpoint and backbone."""
    path = CHECKPOINTS / "upscaler" / WEIGHTS
    check_fetched(path)
    with BUILDING, reading("The bundled upscaler", "a trained model"), torch.random.fork_rng([]):
        upscaler = Upscaler()
        upscaler.load_state_dict(load_tensors(path))
    return upscaler.requires_grad_(False).eval()
