"""Where bundled files lie, and how tensors are written: safetensors only, and never half a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

_PACKAGE = Path(__file__).parent
_BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent  # a wheel, or the checkout
ASSETS = _BUNDLE / "assets"
CHECKPOINTS = _BUNDLE / "checkpoints"


def save_tensors(tensors: Mapping[str, "Tensor"], path: Path) -> None:
    """Write beside `path` and rename, so that a crash leaves the previous file whole."""
    from safetensors.torch import save

    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}))
    partial.replace(path)
