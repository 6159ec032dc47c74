"""The decoder's tensors in format 1, rearranged for the present decoder.

Format 1 added a network's answer to that of closed-form read-outs. That is the present decoder with every attention
weight at 1, and with further read-outs on the Transformer's tokens.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from eeg2video_core.checkpoint.info import CheckpointInfo
from eeg2video_core.decoding.evidence import TOKENS_H
from eeg2video_core.decoding.stem import N_TOKENS
from eeg2video_core.eeg.stft import GRID
from eeg2video_core.io.storage import under

State = dict[str, Tensor]


def is_format_1(state: Mapping[str, Tensor]) -> bool:
    return "encoder.stems.0.filters" in state


def _prefixed(prefix: str, state: Mapping[str, Tensor]) -> State:
    return {prefix + name: value for name, value in state.items()}


def _stem(old: State) -> State:
    """The network's stem had a Hann window, and neither per-epoch whitening nor decorrelation."""
    n_sources, n_channels = old["filters"].shape
    n_freqs, closed_form = old["gain"].shape[-1], "loudness" in old
    whitening = old.get("loudness", torch.eye(n_channels))

    def per_feature(of_map: Tensor, of_planes: Tensor) -> Tensor:
        return torch.cat([of_map.reshape(GRID, -1).repeat_interleave(GRID, 1), of_planes.reshape(GRID, -1)], 1)[:, None]

    return {
        "taper": torch.tensor(1 if closed_form else 2),
        "whitening": whitening,
        "emphasis": old.get("emphasis", torch.zeros(n_freqs)),
        "own_share": torch.tensor(0.3 * min(1, 8 / n_channels) * closed_form),
        "max_power": torch.tensor(1e30),
        "filters": old["filters"] @ old["whiten"],
        "patterns": old["filters"] @ torch.linalg.inv(old["whiten"] @ whitening).T,
        "decorrelation": old.get("cancel", torch.eye(n_sources).repeat(n_freqs, 1, 1)),
        "mean": per_feature(old["map_norm.running_mean"], old["norm.running_mean"]),
        "std": per_feature(old["map_norm.running_var"] + 1e-5, old["norm.running_var"] + 1e-4).sqrt(),
        "gain": per_feature(old["map_gain"], old["gain"]).repeat(1, GRID, 1),
    }


def _read_out(source: int, kept: Tensor, layer: State, scale: Tensor, n_outputs: int | None = None) -> State:
    kept, order = kept.sort()
    return {
        "source": torch.tensor(source),
        "kept": kept,
        "weight": layer["weight"].T[order],
        "bias": layer["bias"].repeat(N_TOKENS, 1) / N_TOKENS,
        "scale": scale * torch.ones(n_outputs or len(layer["bias"])),
        "shifts": torch.zeros(1, dtype=torch.long),
        "log_prior": torch.zeros(1),
    }


def _network_read_out(path: State, head: str, scale: Tensor) -> State:
    """`head` is a linear layer, or "mlp", which has one hidden layer."""
    first, last = under(f"{head}.1.", path), under(f"{head}.3.1.", path)
    state = _read_out(TOKENS_H, torch.arange(first["weight"].shape[1]), first, scale, len((last or first)["bias"]))
    return (
        state
        | _prefixed("layers.0.", last)
        | _prefixed("project.", under("project.", path))
        | _prefixed("attend.", under("layer.", path))
    )


def _closed_form_read_out(reader: State, name: str, scale: Tensor) -> State:
    return _read_out(1, reader["kept"], under(f"read_outs.{name}.", reader), scale)


def _semantic(path: State, person: State, sfreq: float) -> State:
    possible = person["slip_odds"] > -20
    shifts = (torch.arange(-4, 5) / 120 * sfreq).round().long()
    classifier = _closed_form_read_out(under("readers.label.", person), "classes", person["class_trust"])
    classifier |= {"shifts": shifts[possible], "log_prior": person["slip_odds"][possible]}
    return (
        _prefixed("classifiers.0.", _network_read_out(path, "classify", path["sharpness"]))
        | _prefixed("classifiers.1.", classifier)
        | _prefixed("regressors.0.", _network_read_out(path, "mlp", path["basis.scales"]))
        | {"prototypes": path["classes"]}
    )


def _structural(path: State, person: State) -> State:
    reader, scale, trust = under("readers.video.", person), path["basis.scales"] * path["trust"], person["layout_trust"]
    recognition = _closed_form_read_out(reader, "stimuli", torch.ones(())) if len(person["layouts"]) else {}
    return (
        _prefixed("regressors.0.", _network_read_out(path, "predict", scale))
        | _prefixed("regressors.1.", _network_read_out(path, "mlp", scale))
        | _prefixed("regressors.2.", _closed_form_read_out(reader, "layout", trust[0]))
        | _prefixed("classifiers.0.", recognition)
        | {"prototypes": person["layouts"], "recognition": trust[1:], "slope": path["shrink"]}
    )


def _motion(path: State, person: State) -> State:
    classifier = _closed_form_read_out(under("readers.video.", person), "motion", person["motion_trust"])
    return (
        _prefixed("classifiers.0.", _network_read_out(path, "classify", path["sharpness"]))
        | _prefixed("classifiers.1.", classifier)
        | {"prototypes": torch.zeros(2, 0)}
    )


def migrate_decoder(stored: Mapping[str, Tensor], info: CheckpointInfo) -> State:
    old = {name: value.float() if value.is_floating_point() else value for name, value in stored.items()}
    unchanged = ("encoder.embed.", "encoder.position", "encoder.layers.", "semantic.basis.", "structural.basis.")
    unchanged += ("semantic.captions", "semantic.classes", "structural.reliability")  # type: ignore[assignment]
    state = {name: value for name, value in old.items() if name.startswith(unchanged)}
    state |= {"encoder.weigh.weight": torch.zeros(1, info.architecture.width), "encoder.weigh.bias": torch.zeros(1)}
    for number in range(len(info.people)):
        person, paths = under(f"shortcuts.{number}.", old), {}
        if semantic := under("semantic.", old):
            paths["semantic"] = _semantic(semantic, person, info.signal.sfreq)
        if structural := under("structural.", old):
            paths["structural"] = _structural(structural, person)
        if motion := under("motion.", old):
            paths["motion"] = _motion(motion, person)
        for name, path in paths.items():
            n_classes, rank = path["prototypes"].shape
            reader = "label" if name == "semantic" else "video"
            defaults = {
                "known": torch.ones(n_classes, dtype=torch.bool),
                "recognition": torch.tensor([0.0, 1.0, 0.0]),
                "slope": torch.ones(rank),
            }
            stems = _prefixed("stems.0.", _stem(under(f"encoder.stems.{number}.", old)))
            stems |= _prefixed("stems.1.", _stem(under(f"readers.{reader}.stem.", person)))
            state |= _prefixed(f"people.{number}.{name}.", defaults | stems | path)
    return state
