"""Which files in an output folder EEG2Video wrote. No other file there is ever replaced or removed."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from eeg2video_core.checkpoint.card import model_card
from eeg2video_core.checkpoint.info import INCLUDED_CLIPS, INFO, CheckpointInfo
from eeg2video_core.errors import InputError
from eeg2video_core.generation.distilled_encoder import WEIGHTS as DISTILLED
from eeg2video_core.generation.upscaler import WEIGHTS as UPSCALER
from eeg2video_core.io.storage import file_digest, write_text
from eeg2video_core.training.decoder.attention import WEIGHTS as ATTENTION

STATE = "training"  # inside the output folder: the run's records and, until the end, each stage's state
RECIPE, SAMPLES, MANIFEST, UNFINISHED, STAGED = (
    "recipe.json",
    "samples.png",
    "files.json",  # the name and SHA-256 of each file of the model
    "unfinished.txt",
    "staged",  # a folder, in which a model is written before it is moved into place
)
CARD, BACKBONE_INDEX = "README.md", "model_index.json"
_CHECKPOINT_FILES = [INFO, *(f"{part}.safetensors" for part in ("people", "encoder", "paths", "generator"))]
_SINGLE_FILES = {  # models that are one file, with some of the tensors that it holds
    DISTILLED: {"teacher", "first.weight", "last.weight"},
    UPSCALER: {"first.weight", "blocks.0.0.weight", "last.weight"},
    ATTENTION: {"embed.weight", "position", "weigh.weight"},
}
MARKERS = (INFO, BACKBONE_INDEX, *_SINGLE_FILES)  # written last: with one of them the folder is a whole model
_BACKBONE_FILES = [
    BACKBONE_INDEX,
    "additions.safetensors",
    "captions.safetensors",
    "scheduler/scheduler_config.json",
    *(f"{part}/{name}" for part in ("unet", "vae") for name in ("config.json", "diffusion_pytorch_model.safetensors")),
]


def json_with(path: Path, *keys: str) -> dict[str, Any]:
    """The JSON object in `path` if it has all of `keys`, which tell ours from another program's. Otherwise nothing."""
    with suppress(OSError, ValueError):
        values = json.loads(path.read_bytes())
        if isinstance(values, dict) and set(keys) <= values.keys():
            return values
    return {}


def _is_format_1_card(text: str, info: dict[str, Any]) -> bool:
    """Whether each line is one that the card of this checkpoint had in format version 1."""

    def literal(words: Iterable[str]) -> str:
        return "(" + "|".join(re.escape(" ".join(word.replace("\\", "").split())) for word in words) + ")"

    people = info["people"]
    groups = literal(", ".join(person["trained_groups"]) for person in people)
    lines = [
        r"|---|library_name: eeg2video|tags: \[eeg\]",
        f"# EEG2Video checkpoint: {literal([info['study']])}",
        r"\*\*This EEG is simulated\. Its scores say nothing about real brains, and the generator knows only these 40 "
        r"objects\.\*\*",
        r"It reads only the people it was trained on\. Given other EEG, it still draws a clip, and that clip is its "
        r"invention\.",
        r"- EEG: \d+ channels at \S+ Hz, from \S+ to \S+ s after a clip's onset\.",
        r"- Clips: six frames of \d+ × \d+ px, over \S+ s\.",
        r"- Encoder: \d+ layers, \d+ wide\. The linear shortcut's share in each path: (\w+ \d+%(, )?)*\.",
        rf"- Backbone: {literal([info['backbone']])} \(`\w*`\); the generator was (not )?trained for this study\.",
        rf"- The \w+ path is off: {literal(info['paths_off'].values())}\.",
        rf"- {literal(person['name'] for person in people)}: [\d,]+ training clips from groups {groups}; "
        rf"group {literal(person['test_group'] for person in people)} is held out\.",
        rf"- Seed: \d+\.|    {literal([info['command']])}",
        r"\| Held-out score \| Value \| 95% interval \| With shuffled EEG \||(\|---)+\||\| `\w+` (\|[-\d. to]*)+",
    ]
    pattern = re.compile("|".join(lines))
    return all(map(pattern.fullmatch, text.replace("\\", "").splitlines()))


def _card_is_unedited(out: Path, info: dict[str, Any]) -> bool:
    with suppress(OSError, UnicodeError, KeyError, InputError):
        text = (out / CARD).read_text(encoding="utf-8")
        if info["format_version"] == 1 and _is_format_1_card(text, info):
            return True
        return text == model_card(CheckpointInfo.read(out))
    return False


def _recognised(out: Path) -> list[str]:
    """A model's files by its own description, since one that was downloaded or is of format 1 has no manifest."""
    names = list(_BACKBONE_FILES) if json_with(out / BACKBONE_INDEX, "text_model", "unet", "vae") else []
    if info := json_with(out / INFO, "format_version", "signal", "backbone", "backbone_hash"):
        names += _CHECKPOINT_FILES
        if info.get("clips_included"):
            names.append(INCLUDED_CLIPS)
        if info["backbone"] == "backbone":
            names += [f"backbone/{name}" for name in _BACKBONE_FILES]
        if _card_is_unedited(out, info):
            names.append(CARD)
    for name, keys in _SINGLE_FILES.items():
        with suppress(OSError, SafetensorError), safe_open(out / name, "numpy") as tensors:
            names += [name] * (keys <= set(tensors.keys()))
    return names


def files_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def digests(folder: Path, names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, file_digest(folder / name).hex()) for name in sorted(names)]


def write_manifest(out: Path, entries: list[tuple[str, str]]) -> None:
    write_text(out / STATE / MANIFEST, json.dumps({"sha256": entries}, indent=1))


def _present(out: Path, names: Iterable[str]) -> set[str]:
    """Those that are files in `out` itself, and not behind a link to another folder."""
    inside = (name for name in names if (out / name).parent.resolve().is_relative_to(out.resolve()))
    return {name for name in inside if (out / name).is_file()}


def model_files(out: Path) -> set[str]:
    """The files of the model in `out`, by their paths from there. One that the user has edited is theirs."""
    listed = {tuple(entry) for entry in json_with(out / STATE / MANIFEST, "sha256").get("sha256", ())}
    unchanged = listed.intersection(digests(out, _present(out, (name for name, _ in listed))))
    return {name for name, _ in unchanged} | _present(out, _recognised(out))


def saved_states(out: Path) -> list[Path]:
    """The files from which stages resume, known by the tensors that they hold."""
    states = []
    for path in (out / STATE).glob("*.safetensors"):
        with suppress(OSError, SafetensorError), safe_open(path, "numpy") as tensors:
            names = tensors.keys()
            if "step" in names and any(name.startswith("model/") for name in names):
                states.append(path)
    return states


def is_unfinished(out: Path) -> bool:
    return (out / STATE / UNFINISHED).exists() or bool(saved_states(out))
