"""A low-rank basis. EEG tells only a few numbers about a clip or a caption, so the paths predict only a few."""

import torch
from torch import Tensor, nn


class Basis(nn.Module):
    """The mean and leading principal components of some tensors of one shape."""

    mean: Tensor
    components: Tensor
    scales: Tensor  # each component's standard deviation
    rest: Tensor  # the standard deviation that the components leave out

    def __init__(self, shape: tuple[int, ...], rank: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("components", torch.zeros(rank, self.mean.numel()))
        self.register_buffer("scales", torch.zeros(rank))
        self.register_buffer("rest", torch.zeros(()))

    @classmethod
    def fit(cls, examples: Tensor, max_rank: int) -> "Basis":
        mean = examples.mean(0)
        centred = (examples - mean).flatten(1)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            _, singular, directions = torch.svd_lowrank(centred, q=min(max_rank + 16, *centred.shape), niter=4)
        rank = max(1, min(max_rank, int((singular > 0.01 * singular[0]).sum())))
        basis = cls(mean.shape, rank)
        basis.mean, basis.components = mean, directions.T[:rank].contiguous()
        basis.scales = (singular[:rank] / len(examples) ** 0.5).clamp(min=1e-4)
        basis.rest = (centred.square().sum(1).mean() - basis.scales.square().sum()).clamp(min=0).sqrt()
        return basis

    def project(self, examples: Tensor) -> Tensor:
        """(n, *shape) to coefficients (n, rank)."""
        return (examples - self.mean).flatten(1) @ self.components.T

    def expand(self, coefficients: Tensor) -> Tensor:
        return self.mean + (coefficients @ self.components).reshape(-1, *self.mean.shape)

    def roughen(self, examples: Tensor, reliability: Tensor) -> Tensor:
        """What a calibrated predictor would say, if it explained this share of each component's variance."""
        exact = self.project(examples)
        error = (reliability * (1 - reliability)).sqrt() * self.scales * torch.randn_like(exact)
        return self.expand(reliability * exact + error)
