"""Layers in 8-bit integers, which an x86 processor computes two to four times as fast as float32.

The layers keep their float weights, so training and saving are unchanged. They use int8 only inside `in_int8`
or `fast_inference`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import cast
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.device import is_x86, mixed_precision

MIN_CHANNELS = 16  # a narrower layer reads or writes latents. It costs little, and its errors would count most
MIN_FEATURES = 512  # a narrower linear layer gains less than the rounding of its input costs
MAX_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which 2 × 63 × 255 just fits
_IS_ON = ContextVar("int8", default=False)


@dataclass(frozen=True)
class _Packed:
    """A layer's weights as integers, in the order in which oneDNN reads them."""

    version: tuple[int, int]  # tells whether the float weights have changed since
    weight: Tensor
    scales: Tensor  # one for each output channel
    sums: Tensor  # of each output channel's weights, as they were rounded


_PACKED: WeakKeyDictionary[nn.Module, _Packed] = WeakKeyDictionary()  # beside the layers, since it cannot be copied


def to_uint8(values: Tensor) -> Tensor:
    """Values from 0 to under 256, rounded down. By way of int16, torch does that three times as fast as directly."""
    return values.short().byte()


def _rounded(kernels: Tensor) -> Tensor:
    """Each tap's rounding error is passed on to the next, so that the errors cancel where the input is smooth."""
    if kernels.ndim == 2:
        return kernels.round().to(torch.int8)
    sums = kernels.reshape(*kernels.shape[:2], -1).cumsum(2).round()
    return sums.diff(prepend=torch.zeros_like(sums[..., :1])).view(kernels.shape).to(torch.int8)


def _packed(layer: nn.Conv2d | nn.Linear, pack: Callable[[Tensor, Tensor], Tensor]) -> _Packed:
    """`pack` takes the weights as integers, and their scales."""
    version = layer.weight.data_ptr(), 0 if layer.weight.is_inference() else layer.weight._version
    if (packed := _PACKED.get(layer)) is None or packed.version != version:
        scales = layer.weight.abs().flatten(1).amax(1).clamp(min=1e-12) / MAX_WEIGHT
        integers = _rounded(layer.weight / scales.view(-1, *[1] * (layer.weight.ndim - 1)))
        _PACKED[layer] = packed = _Packed(version, pack(integers, scales), scales, scales * integers.flatten(1).sum(1))
    return packed


def _quantised(x: Tensor) -> tuple[Tensor, float, int]:
    """Images (n, channels, h, w) as integers, with the size of their step and the integer that stands for 0."""
    least, most = x.movedim(1, -1).aminmax()  # in the order of the memory, or it would make a copy
    low, high = min(float(least), 0.0), max(float(most), 1e-12)
    scale = (high - low) / 254
    zero_point = round(-low / scale)
    return to_uint8(torch.add(torch.tensor(zero_point + 0.5), x, alpha=1 / scale)), scale, zero_point


class Int8Conv2d(nn.Conv2d):
    """Dynamic quantisation: each call spreads the 256 integers over the range of its own input."""

    def forward(self, x: Tensor) -> Tensor:
        if not _IS_ON.get():
            _PACKED.pop(self, None)  # a fused optimiser may change the weights without counting a version
            return super().forward(x)
        integers, scale, zero_point = _quantised(x)
        rows, columns = padding = cast(tuple[int, int], self.padding)
        if zero_point:  # oneDNN is a fifth slower with one, so it goes into the padding and the bias
            integers, padding = F.pad(integers, (columns, columns, rows, rows), value=zero_point), (0, 0)
        geometry = self.stride, padding, self.dilation, self.groups

        def pack(kernels: Tensor, scales: Tensor) -> Tensor:
            return torch.ops.onednn.qconv_prepack(kernels, scales, 1.0, 0, *geometry, integers.shape)

        packed = _packed(self, pack)
        bias = (0 if self.bias is None else self.bias) - scale * zero_point * packed.sums
        inputs = integers, scale, 0, packed.weight, packed.scales, torch.zeros(1, dtype=torch.long), bias
        return torch.ops.onednn.qconv_pointwise(*inputs, *geometry, 1.0, 0, torch.float32, "none", [], "")


class Int8Linear(nn.Linear):
    """Each token has a scale of its own, so an epoch's result does not depend on the others in its batch."""

    def forward(self, x: Tensor) -> Tensor:
        if not _IS_ON.get():
            _PACKED.pop(self, None)
            return super().forward(x)
        scales = x.abs().amax(-1, keepdim=True).clamp(min=1e-12) / 127
        integers = to_uint8(torch.addcdiv(torch.tensor(128.5), x, scales))
        packed = _packed(self, lambda weight, _: torch.ops.onednn.qlinear_prepack(weight, x.shape))
        inputs = integers, 1.0, 128, packed.weight, packed.scales, torch.zeros(1, dtype=torch.long), None
        product = torch.ops.onednn.qlinear_pointwise(*inputs, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(self.bias, product, scales, out=product)


def allow_int8(*models: nn.Module) -> None:
    """Let the models' wide layers compute in int8. It is meant for networks on which that has been measured."""
    for layer in nn.ModuleList(models).modules():
        if type(layer) is nn.Conv2d and min(layer.in_channels, layer.out_channels) >= MIN_CHANNELS:
            layer.__class__ = Int8Conv2d
        if type(layer) is nn.Linear and min(layer.in_features, layer.out_features) >= MIN_FEATURES:
            layer.__class__ = Int8Linear


def uses_int8(model: nn.Module, device: torch.device) -> bool:
    """Whether this model can compute in int8 on this device."""
    return is_x86(device) and any(isinstance(layer, Int8Conv2d | Int8Linear) for layer in model.modules())


@contextmanager
def in_int8(model: nn.Module, wanted: bool = True) -> Iterator[bool]:
    """If the model allows it and no gradient is needed. It gives whether that is so."""
    int8 = wanted and not torch.is_grad_enabled() and uses_int8(model, next(model.parameters()).device)
    token = _IS_ON.set(int8)
    try:
        yield int8
    finally:
        _IS_ON.reset(token)


@contextmanager
def fast_inference(model: nn.Module, wanted: bool = True) -> Iterator[None]:
    """In int8 if it can be. Otherwise in bfloat16 where the processor has it."""
    weight = next(model.parameters())
    may_round = wanted and weight.dtype == torch.float32
    with in_int8(model, wanted) as int8, mixed_precision(weight.device, may_round and not int8):
        yield
