"""A random model in Stable Diffusion 1.5's layout: tiny by default, or at the real size."""

import json
import string

import torch
from diffusers import AutoencoderKL, DDIMScheduler, MotionAdapter, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

WIDTHS = (32, 32)


def write_backbone(folder, full_size=False):
    torch.manual_seed(0)
    dim = 768 if full_size else 32
    if full_size:
        unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=dim)
        vae_size = {"block_out_channels": (128, 256, 512, 512), "layers_per_block": 2}
        text_size = {"intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
    else:
        blocks = {
            "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
            "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
        }
        unet = UNet2DConditionModel(
            sample_size=4,
            block_out_channels=WIDTHS,
            layers_per_block=1,
            cross_attention_dim=dim,
            norm_num_groups=8,
            **blocks,
        )
        vae_size = {"block_out_channels": (8, 8, 8, 8), "norm_num_groups": 4}
        text_size = {"intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4, up_block_types=("UpDecoderBlock2D",) * 4, **vae_size
    )
    letters = string.ascii_lowercase + string.digits
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    tokenizer = CLIPTokenizer(vocab={word: number for number, word in enumerate(words)}, merges=[], model_max_length=77)
    text = CLIPTextModel(
        CLIPTextConfig(vocab_size=len(words), hidden_size=dim, bos_token_id=0, eos_token_id=1, **text_size)
    )
    scheduler = DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        clip_sample=False,
        set_alpha_to_one=False,
        steps_offset=1,
    )
    parts = {"unet": unet, "vae": vae, "text_encoder": text, "tokenizer": tokenizer, "scheduler": scheduler}
    for name, part in parts.items():
        part.save_pretrained(folder / name)
    index = {name: [type(part).__module__.split(".")[0], type(part).__name__] for name, part in parts.items()}
    (folder / "model_index.json").write_text(json.dumps({"_class_name": "StableDiffusionPipeline", **index}))
    return folder


def tiny_adapter():
    torch.manual_seed(1)
    return MotionAdapter(
        block_out_channels=WIDTHS, motion_layers_per_block=1, motion_norm_num_groups=8, motion_num_attention_heads=2
    )


def add_safety_checker(folder, strict):
    """A strict one objects to everything, the other to nothing."""
    from diffusers.pipelines.stable_diffusion.safety_checker import StableDiffusionSafetyChecker
    from transformers import CLIPConfig

    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    checker = StableDiffusionSafetyChecker(
        CLIPConfig(text_config=size, vision_config=size | {"image_size": 32, "patch_size": 16}, projection_dim=8)
    )
    checker.concept_embeds_weights.data.fill_(-2 if strict else 2)
    checker.save_pretrained(folder / "safety_checker")
