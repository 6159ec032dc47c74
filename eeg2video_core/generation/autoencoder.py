"""Frames to latents and back, through the backbone's VAE."""

import math
from collections.abc import Callable

import numpy as np
import torch
from diffusers import AutoencoderTiny, ModelMixin
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.int8 import allow_int8, fast_inference, to_uint8
from eeg2video_core.io.blur import blurred

PIXELS_PER_BATCH = (24 * 128 * 128, 150 * 128 * 128)  # on a CPU, on a GPU


def compact_vae(width: int = 96) -> AutoencoderTiny:
    """It reads 4 × 4 pixel blocks as 48 channels: no layer runs at full size, so each can be three times as wide."""
    return AutoencoderTiny(
        in_channels=48,
        out_channels=48,
        encoder_block_out_channels=(width, width),
        decoder_block_out_channels=(width, width),
        num_encoder_blocks=(1, 2),
        num_decoder_blocks=(4, 2),
    )


def to_pixels(frames: np.ndarray | Tensor) -> Tensor:
    """uint8 (n, H, W, 3) to float (n, 3, H, W) in [-1, 1]."""
    return torch.as_tensor(frames).movedim(-1, 1) / 127.5 - 1


def to_frames(pixels: Tensor) -> np.ndarray:
    """The inverse of `to_pixels`."""
    return to_uint8((pixels * 127.5 + 128).clamp(0, 255)).movedim(1, -1).contiguous().cpu().numpy()


class Autoencoder(nn.Module):
    """A diffusers VAE with its scaling applied. Latents are an eighth of the frame's size, with about unit variance."""

    def __init__(self, vae: ModelMixin) -> None:
        super().__init__()
        self.vae = vae.to(memory_format=torch.channels_last)
        self.block = math.isqrt(vae.config.in_channels // 3)  # 1 for Stable Diffusion
        if self.block > 1:  # the compact VAE. Its last layer writes the pixels, and stays exact
            allow_int8(self.vae.encoder, self.vae.decoder.layers[:-1])
        self.blurs = False  # whether `encode` keeps only coarse colours, for a checkpoint that borrows its detail
        self.screen: Callable[[np.ndarray], np.ndarray] | None = None  # a safety checker, through which all frames pass

    def _frames_at_once(self, pixels: int) -> int:
        return max(1, PIXELS_PER_BATCH[self.vae.device.type == "cuda"] // pixels)

    def to_latents(self, pixels: Tensor) -> Tensor:
        with fast_inference(self.vae):
            encoded = self.vae.encode(F.pixel_unshuffle(pixels, self.block), return_dict=False)[0]
        return (encoded if isinstance(encoded, Tensor) else encoded.mode()).float() * self.vae.config.scaling_factor

    def from_latents(self, latents: Tensor, fast: bool = True) -> Tensor:
        latents = latents.contiguous(memory_format=torch.channels_last) / self.vae.config.scaling_factor
        with fast_inference(self.vae, fast):
            return F.pixel_shuffle(self.vae.decode(latents).sample, self.block).float()

    @torch.no_grad()
    def encode(self, frames: np.ndarray, distilled: nn.Module | None = None) -> Tensor:
        """uint8 (..., H, W, 3) to (..., 4, H/8, W/8). `distilled` takes the place of the VAE's encoder."""
        to_latents = distilled or self.to_latents
        flat = torch.as_tensor(frames).reshape(-1, *frames.shape[-3:])
        batches = flat.split(self._frames_at_once(flat[0, ..., 0].numel()))
        pixels = (to_pixels(batch.to(self.vae.device)) for batch in batches)
        latents = torch.cat([to_latents(blurred(each) if self.blurs else each).cpu() for each in pixels])
        return latents.reshape(*frames.shape[:-3], *latents.shape[1:])

    @torch.no_grad()
    def decode(self, latents: Tensor, fast: bool = True) -> np.ndarray:
        """(..., 4, h, w) to uint8 (..., 8h, 8w, 3). `fast` allows int8 or bfloat16."""
        flat = latents.reshape(-1, *latents.shape[-3:]).to(self.vae.device)
        batches = flat.split(self._frames_at_once(64 * flat[0, 0].numel()))
        pictures = np.concatenate([to_frames(self.from_latents(batch, fast)) for batch in batches])
        return (self.screen(pictures) if self.screen else pictures).reshape(*latents.shape[:-3], *pictures.shape[1:])
