"""Train a researcher's own network, such as a braindecode model, to stand in front of the paths."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eeg2video_core.decoding.stem import NetworkStem
from eeg2video_core.errors import InputError
from eeg2video_core.training.decoder.examples import Examples
from eeg2video_core.training.loop import Run, fit

STEPS, BATCH, RATE = 600, 32, 3e-3


class SupervisedLoss(nn.Module):
    """A linear head for each target. The heads are dropped afterwards, and the paths are fitted in their place."""

    def __init__(self, stem: NetworkStem, examples: Examples) -> None:
        super().__init__()
        self.stem, self.examples = stem, examples
        x = examples.take(torch.arange(2)).eeg()
        try:
            width = stem.eval().features(x).shape[1]
        except (RuntimeError, AttributeError) as error:
            raise InputError(f"The encoder must map epochs of shape {tuple(x.shape)} to a tensor: {error}") from error
        targets = {name: getattr(examples, name) for name in ("label", "fast", "text", "layout")}
        self.targets = {name: target for name, target in targets.items() if target is not None}
        sizes = {name: each.shape[1] if each.ndim > 1 else int(each.max()) + 1 for name, each in self.targets.items()}
        self.heads = nn.ModuleDict({name: nn.Linear(width, size) for name, size in sizes.items()})
        self.sizes = {name: each.std() for name, each in self.targets.items() if each.ndim > 1}

    def forward(self) -> Tensor:
        clips, device = torch.randint(len(self.examples), (BATCH,)), next(self.heads.parameters()).device
        features = self.stem.features(self.examples.take(clips).eeg().to(device))
        losses = []
        for name, head in self.heads.items():
            predicted, truth = head(features), self.targets[name][clips].to(device)
            if name in self.sizes:
                losses.append(F.mse_loss(predicted, truth / self.sizes[name]))
            else:
                losses.append(F.cross_entropy(predicted, truth))
        return torch.stack(losses).sum()


def fit_network(name: str, network: nn.Module, examples: Examples, run: Run, effort: float) -> NetworkStem:
    torch.manual_seed(run.seed)
    objective = SupervisedLoss(NetworkStem(network).cpu(), examples).to(run.device)
    fit(name, objective, [torch.optim.AdamW(objective.parameters(), RATE)], math.ceil(STEPS * effort), run)
    return objective.stem.cpu()
