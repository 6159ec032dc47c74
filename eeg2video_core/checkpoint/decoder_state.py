"""Build a decoder from its stored tensors. Their names and shapes say which parts it has."""

from collections.abc import Sequence
from itertools import count, takewhile

from torch import Tensor, nn

from eeg2video_core.checkpoint.format_1 import State, is_format_1, migrate_decoder
from eeg2video_core.checkpoint.info import CheckpointInfo
from eeg2video_core.decoding.basis import Basis
from eeg2video_core.decoding.convolution import ConvolutionalReadOut
from eeg2video_core.decoding.decoder import Decoder, FlowSpace, LayoutSpace, TextSpace
from eeg2video_core.decoding.encoder import Encoder, TransformerLayer
from eeg2video_core.decoding.evidence import ReadOut
from eeg2video_core.decoding.paths import PATHS, Path
from eeg2video_core.decoding.stem import NetworkStem, Stem
from eeg2video_core.errors import InputError
from eeg2video_core.io.storage import under


def round_to_stored(state: State) -> State:
    """Half precision, except for the stems. They are small, and hold variances that it would round to zero."""
    return {
        name: value.half() if value.is_floating_point() and ".stems." not in name else value
        for name, value in state.items()
    }


def _numbered(prefix: str, state: State) -> list[State]:
    return list(takewhile(bool, (under(f"{prefix}.{number}.", state) for number in count())))


def _linear(weight: Tensor) -> nn.Linear:
    return nn.Linear(weight.shape[1], weight.shape[0])


def _read_out(state: State) -> ReadOut:
    layers = [_linear(layer["weight"]) for layer in _numbered("layers", state)]
    read_out = ReadOut(state["kept"].clone(), state["weight"].float(), state["bias"].float(), layers)
    read_out.shifts, read_out.log_prior = state["shifts"].clone(), state["log_prior"].float()
    if "project.weight" in state:
        read_out.project = _linear(state["project.weight"])
    if "attend.hidden_out.weight" in state:
        width, feed_forward = state["attend.hidden_out.weight"].shape
        read_out.attend = TransformerLayer(width, heads=2, feed_forward=feed_forward)
    return read_out


def _path(state: State, info: CheckpointInfo, network: nn.Module | None) -> Path:
    stems: Sequence[nn.Module] = (
        [Stem(info.signal, int(stem["taper"])) for stem in _numbered("stems", state)]
        if network is None
        else [NetworkStem(network)]
    )
    classifiers, regressors = (list(map(_read_out, _numbered(kind, state))) for kind in ("classifiers", "regressors"))
    class_layouts = state["class_layouts"].float() if "class_layouts" in state else None
    convolutions = [
        ConvolutionalReadOut(info.signal, len(each["std"]), len(each["scale"]))
        for each in _numbered("convolutions", state)
    ]
    return Path(stems, classifiers, regressors, state["prototypes"].float(), class_layouts, convolutions)


def _basis(state: State) -> Basis:
    return Basis(tuple(state["basis.mean"].shape), len(state["basis.scales"]))


def _encoder(state: State, info: CheckpointInfo) -> Encoder:
    size = info.architecture
    if state["position"].shape[1] != size.width or len(_numbered("layers", state)) != size.layers:
        raise ValueError("its weights are not of the size that it states")
    return Encoder(size, state["embed.weight"].shape[1])


def decoder_from(state: State, info: CheckpointInfo, network: nn.Module | None = None) -> Decoder:
    """`network` is a researcher's own encoder, of the kind that the checkpoint was trained with."""
    if (info.own_encoder is None) != (network is None):
        raise InputError(
            f"This checkpoint was trained with its own encoder, {info.own_encoder}, whose code it does not hold. Load "
            "it in Python with `Pipeline.load(folder, encoder=...)`."
            if info.own_encoder
            else "This checkpoint has the built-in encoder, so load it without `encoder`."
        )
    state = migrate_decoder(state, info) if is_format_1(state) else state
    people = [
        {name: _path(under(f"{name}.", person), info, network) for name in PATHS if name not in info.paths_off}
        for person in (under(f"people.{number}.", state) for number in range(len(info.people)))
    ]
    semantic, structural, motion = (under(f"{name}.", state) for name in PATHS)
    decoder = Decoder(
        _encoder(under("encoder.", state), info) if network is None else None,
        people,
        TextSpace(_basis(semantic), semantic["captions"].float(), semantic["classes"].float()) if semantic else None,
        LayoutSpace(_basis(structural)) if structural else None,
        FlowSpace(_basis(motion)) if motion else None,
    )
    decoder.load_state_dict(state)
    return decoder.requires_grad_(False).eval()
