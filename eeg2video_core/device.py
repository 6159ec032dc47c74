"""Which processor to use, the fastest number format that it has, and CUDA graphs."""

import os
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from threading import Lock, RLock

import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

ON_ZERO_GPU = bool(os.environ.get("SPACES_ZERO_GPU"))  # there torch reports a GPU that only some calls may use
BUILDING = RLock()
"""Held while a model is built: `from_pretrained` patches torch for the whole process, so two threads would clash."""


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() and not ON_ZERO_GPU else "cpu")


def device_note(device: torch.device) -> str:
    """Where training runs and, on the CPU, why."""
    if device.type == "cuda":
        return f"Training on the GPU {torch.cuda.get_device_name(device)} ({device})."
    if device.type != "cpu":
        return f"Training on {device}."
    if torch.version.cuda is None:
        return "Training on the CPU. This build of torch has no CUDA; the README says how to get one that has."
    return "Training on the CPU. No CUDA GPU is in use; if you have one, check its driver and CUDA_VISIBLE_DEVICES."


def is_x86(device: torch.device) -> bool:
    """With AVX2 or better, for which torch has oneDNN's kernels."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:  # the processor must have it, and oneDNN must be allowed to use it
        native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if native else torch.float32


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


def one_numpy_thread() -> AbstractContextManager[object]:
    """After a product NumPy's other threads spin for a tenth of a second, on the cores that torch needs next."""
    return _thread_pools().limit(limits=1)


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and fast_dtype(device) == torch.bfloat16)


def replayed[Result](work: Callable[[], Result]) -> Callable[[], Result]:
    """`work` as a CUDA graph, which costs one launch. It must read and write the same tensors every time."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(2):  # the libraries choose their kernels and allocate their workspaces
            work()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        result = work()

    def replay() -> Result:
        graph.replay()
        return result

    return replay


class Replays:
    """Runs a function of CUDA tensors through a graph, of which there is one for each `key` and set of shapes."""

    def __init__(self) -> None:
        self._graphs: dict[Hashable, tuple[list[Tensor], Callable[[], list[Tensor]]]] = {}
        self._lock = Lock()

    def run(self, function: Callable[..., list[Tensor]], key: Hashable, inputs: Sequence[Tensor]) -> list[Tensor]:
        key = key, *(each.shape for each in inputs)
        with self._lock:
            if key not in self._graphs:
                fixed = [each.clone() for each in inputs]
                self._graphs[key] = fixed, replayed(lambda: function(*fixed))
            places, replay = self._graphs[key]
            for place, each in zip(places, inputs, strict=True):
                place.copy_(each)
            return [output.clone() for output in replay()]
