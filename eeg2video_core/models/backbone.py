"""A backbone: the VAE, image UNet, noise schedule and text encoder, as a folder or Hub id in diffusers' layout."""

import hashlib
import json
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from pathlib import Path

import diffusers
import torch
from diffusers import AutoencoderTiny, DDIMScheduler, UNet2DConditionModel
from safetensors.torch import load_file

from eeg2video_core.errors import InputError, reading
from eeg2video_core.models.autoencoder import Autoencoder, compact_vae
from eeg2video_core.models.device import BUILDING
from eeg2video_core.models.temporal_unet import TemporalUNet, compact_unet
from eeg2video_core.models.text import TextEncoder
from eeg2video_core.storage import locate, save_tensors

COMPACT = "compact"
TAESD = "madebyollin/taesd"
_ADDITIONS = "additions.safetensors"  # our conditioning and temporal layers; an image model has none
_CAPTIONS = "captions.safetensors"  # embeddings by caption, so that known captions need no text encoder
_WEIGHTS = "diffusion_pytorch_model.safetensors"
_HUB_FILES = ["*.json", "tokenizer/*", "text_encoder/model.safetensors", f"*/{_WEIGHTS}", _ADDITIONS, _CAPTIONS]


@dataclass
class Backbone:
    autoencoder: Autoencoder
    unet: TemporalUNet
    schedule: DDIMScheduler
    text: TextEncoder
    source: str = ""  # a bundled name, a Hub id or a folder; empty until it has been saved
    fingerprint: str = field(default="", repr=False)

    @classmethod
    def untrained(cls, text: TextEncoder) -> "Backbone":
        """The compact architecture, with random weights."""
        null_text = text([""])[0]
        schedule = DDIMScheduler(
            beta_schedule="squaredcos_cap_v2",
            prediction_type="v_prediction",
            clip_sample=False,
            timestep_spacing="trailing",
        )
        return cls(
            Autoencoder(compact_vae()), TemporalUNet(compact_unet(null_text.shape[-1]), null_text), schedule, text
        )

    @classmethod
    def load(cls, source: str | Path = COMPACT) -> "Backbone":
        folder = locate(source, "backbone", "model_index.json", _HUB_FILES)
        with BUILDING, reading(f"The backbone {source}", "a folder in diffusers' layout"):
            index = json.loads((folder / "model_index.json").read_text(encoding="utf-8"))
            if index["vae"][1] not in ("AutoencoderKL", "AutoencoderTiny"):
                raise InputError(
                    f"The backbone {source} has a {index['vae'][1]}; only AutoencoderKL and Tiny are read."
                )
            options = {"use_safetensors": True, "torch_dtype": torch.float32}
            vae = getattr(diffusers, index["vae"][1]).from_pretrained(folder / "vae", **options)
            spatial = UNet2DConditionModel.from_pretrained(folder / "unet", **options)
            known = load_file(folder / _CAPTIONS) if (folder / _CAPTIONS).exists() else {}
            text = TextEncoder(index.get("text_model", str(folder)), known)
            unet = TemporalUNet(spatial, text([""])[0])
            if (folder / _ADDITIONS).exists():
                unet.load_state_dict(unet.state_dict() | load_file(folder / _ADDITIONS))
            schedule = DDIMScheduler.from_pretrained(folder / "scheduler", clip_sample=False)
        name = str(folder.resolve()) if Path(source).is_dir() else str(source)
        autoencoder = Autoencoder(vae).requires_grad_(False).eval()
        return cls(autoencoder, unet.requires_grad_(False).eval(), schedule, text, name, _fingerprint(folder))

    def save(self, folder: Path) -> None:
        """Write it in half precision."""
        for name, model in (("vae", self.autoencoder.vae), ("unet", self.unet.spatial)):
            half = deepcopy(model).half().to(memory_format=torch.contiguous_format)
            half.save_pretrained(folder / name)
            accepted = {"_class_name", *signature(type(model).__init__).parameters}  # and so no path of this machine
            config = {key: value for key, value in json.loads(half.to_json_string()).items() if key in accepted}
            (folder / name / "config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
        self.schedule.save_pretrained(folder / "scheduler")
        state = self.unet.state_dict()
        save_tensors({key: state[key].half() for key in state if not key.startswith("spatial.")}, folder / _ADDITIONS)
        save_tensors({caption: value.half() for caption, value in self.text.known.items()}, folder / _CAPTIONS)
        parts = {"vae": self.autoencoder.vae, "unet": self.unet.spatial, "scheduler": self.schedule}
        index = {name: ["diffusers", type(part).__name__] for name, part in parts.items()}
        text = json.dumps(index | {"text_model": self.text.source}, indent=2)
        (folder / "model_index.json").write_text(text + "\n", encoding="utf-8")

    @cached_property
    def tiny_autoencoder(self) -> Autoencoder:
        """A distilled stand-in for Stable Diffusion's VAE: the backbone's own `tiny_vae` folder, or else TAESD."""
        if isinstance(self.autoencoder.vae, AutoencoderTiny):
            return self.autoencoder
        own = Path(self.text.source) / "tiny_vae"
        folder = locate(own if own.is_dir() else TAESD, "tiny decoder", "config.json", ["config.json", _WEIGHTS])
        with BUILDING, reading("The tiny decoder", "an AutoencoderTiny in diffusers' layout"):
            tiny = Autoencoder(AutoencoderTiny.from_pretrained(folder, use_safetensors=True, torch_dtype=torch.float32))
        tiny.screen = self.autoencoder.screen
        return tiny.requires_grad_(False).eval().to(self.autoencoder.vae.device)

    @cached_property
    def is_large(self) -> bool:
        """Like Stable Diffusion: its spatial weights stay frozen, and a step takes one clip."""
        return self.unet.spatial.num_parameters() > 100e6

    @property
    def is_ours(self) -> bool:
        """Whether it is of the compact kind, which may be fine-tuned whole."""
        return not self.text.is_clip

    def to(self, device: torch.device) -> "Backbone":
        self.autoencoder.to(device)
        self.unet.to(device)
        return self


def _fingerprint(folder: Path) -> str:
    digests = []
    for path in sorted(
        [*folder.glob("unet/*.safetensors"), *folder.glob("vae/*.safetensors"), *folder.glob(_ADDITIONS)]
    ):
        with path.open("rb") as weights:
            digests.append(hashlib.file_digest(weights, "sha256").digest())
    return hashlib.sha256(b"".join(digests)).hexdigest()
