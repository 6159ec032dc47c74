"""Average frames down to a few cells, for optical flow and for comparing layouts."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

SIDE = 32
_FRAMES_AT_ONCE = 12


@cache
def _averaging(length: int, side: int) -> Tensor:
    """(length, side). A product with it averages over the cells of torch's adaptive pooling."""
    return F.adaptive_avg_pool1d(torch.eye(length), side)


def cell_means(pixels: Tensor, side: int) -> Tensor:
    """(..., H, W) to (..., side, side)."""
    if pixels.shape[-2:] == (side, side):
        return pixels
    return _averaging(pixels.shape[-2], side).T @ (pixels @ _averaging(pixels.shape[-1], side))


def shrunk(frames: np.ndarray) -> Tensor:
    """uint8 (..., H, W, 3) to grey levels (..., 3, 32, 32)."""
    height, width = frames.shape[-3:-1]
    step = 1 if height % SIDE else height // SIDE  # the rows of a cell are added far more quickly as integers
    flat = frames.reshape(-1, height // step, step, width, 3)
    small = torch.empty(len(flat), 3, SIDE, SIDE)
    for start in range(0, len(flat), _FRAMES_AT_ONCE):
        some = slice(start, start + _FRAMES_AT_ONCE)
        rows = torch.as_tensor(flat[some].sum(2, dtype=np.uint16))
        small[some] = F.adaptive_avg_pool2d(rows.float().movedim(-1, 1), SIDE)
    return small.div_(step).unflatten(0, frames.shape[:-3])
