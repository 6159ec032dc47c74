"""Coarse optical flow, by the pyramidal method of Lucas and Kanade."""

import torch
from torch import Tensor
from torch.nn import functional as F

from eeg2video_core.io.shrinking import SIDE, cell_means

GRIDS = (8, 16, SIDE)  # the pyramid's sides, coarsest first
ITERATIONS = 2
WINDOW = 5
DAMPING = 4.0  # in squared grey levels a cell. It keeps the flow at 0 where there is no texture
_CLIPS_AT_ONCE = 16  # more would not stay in the processor's cache


def warped(frames: Tensor, flow: Tensor, mode: str = "bilinear", padding: str = "border") -> Tensor:
    """`frames` read at each cell plus its flow."""
    identity = F.affine_grid(torch.eye(2, 3)[None], [1, 1, *flow.shape[2:]], align_corners=False)
    return F.grid_sample(frames, identity + 2 * flow.permute(0, 2, 3, 1), mode, padding, align_corners=False)


def flow_speed(flow: Tensor) -> Tensor:
    """The mean length of flow fields (..., 2, h, w)."""
    return flow.norm(dim=-3).mean((-2, -1))


def _window_means(x: Tensor) -> Tensor:
    """As a product with a band matrix on each side, which is much faster than pooling."""
    cells = torch.arange(x.shape[-1])
    band = F.normalize(((cells[:, None] - cells).abs() <= WINDOW // 2).float(), p=1)
    return band @ x @ band.T


def _refined(before: Tensor, after: Tensor, flow: Tensor) -> Tensor:
    """One least-squares step in each window. Frames are (pairs, 3, side, side), and the flow (pairs, 2, side, side)."""
    side = before.shape[-1]
    moved = warped(after, flow)
    dy, dx = torch.gradient((before + moved) / 2, dim=(2, 3))
    change = before - moved + side * (dx * flow[:, :1] + dy * flow[:, 1:])
    products = [(a * b).mean(1) for a, b in ((dx, dx), (dx, dy), (dy, dy), (dx, change), (dy, change))]
    xx, xy, yy, xt, yt = _window_means(torch.stack(products))
    xx, yy = xx + DAMPING, yy + DAMPING
    return torch.stack([yy * xt - xy * yt, xx * yt - xy * xt], dim=1) / (xx * yy - xy**2)[:, None] / side


def _flow_of_pairs(small: Tensor) -> Tensor:
    """The flow between the frames of some small clips, for one pair after another."""
    flow = torch.zeros(len(small) * (small.shape[1] - 1), 2, 1, 1)
    for side in GRIDS:
        level = cell_means(small, side)
        before, after = level[:, :-1].flatten(0, 1), level[:, 1:].flatten(0, 1)
        flow = F.interpolate(flow, side, mode="bilinear")
        for _ in range(ITERATIONS):
            flow = _refined(before, after, flow)
    # A flash or a cut also changes the pixels. It is motion only as far as the flow explains the change.
    still, moved = (_window_means((before - each).square().mean(1)) for each in (after, warped(after, flow)))
    return flow * (moved < 0.5 * still)[:, None]


def optical_flow(small: Tensor) -> Tensor:
    """From each frame of clips to the next: (n, frames − 1, 2, 32, 32). The clips are as `shrunk` gives them.

    The two values are the movement right and down, as shares of the frame's width and height.
    """
    flows = [_flow_of_pairs(some) for some in small.split(_CLIPS_AT_ONCE)]
    return torch.cat(flows).unflatten(0, (len(small), -1))
