"""The Stable Diffusion path, on a small random model in the same layout."""

import json
import shutil
from hashlib import sha256

import numpy as np
import pytest
import torch
from diffusers import AnimateDiffPipeline, AutoencoderTiny, DDIMScheduler
from safetensors.torch import load_file

from eeg2video_core import InputError, Pipeline, Recipe, Settings, read_epochs, train
from eeg2video_core.datasets.sources import open_studies
from eeg2video_core.generation.backbone import Backbone, fingerprint_of
from eeg2video_core.generation.conditioning import Conditioning
from eeg2video_core.generation.motion_adapter import attach_motion_adapter
from eeg2video_core.generation.safety import load_safety_checker
from eeg2video_core.generation.sampler import Sampler, schedule_from
from eeg2video_core.generation.temporal_unet import Conditions
from eeg2video_core.training.loop import Run
from eeg2video_core.training.plan import TrainingPlan
from eeg2video_core.training.stages import fit_stages
from tests.support.stable_diffusion import add_safety_checker, tiny_adapter, write_backbone

pytestmark = pytest.mark.xdist_group("stable-diffusion")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_backbone(tmp_path_factory.mktemp("tiny-sd"))
    tiny_adapter().save_pretrained(folder / "adapter")
    return folder


@pytest.mark.parametrize("pretrained", [False, True])
def test_with_our_additions_at_zero_the_frames_are_animatediffs(folder, pretrained):
    backbone, adapter = Backbone.load(folder), tiny_adapter()
    if pretrained:
        attach_motion_adapter(backbone.unet, str(folder / "adapter"))
    for name, weight in () if pretrained else adapter.named_parameters():
        if "proj_out" in name:
            weight.data.zero_()
    stock = AnimateDiffPipeline.from_pretrained(folder, motion_adapter=adapter)
    stock.scheduler = DDIMScheduler.from_config(stock.scheduler.config, timestep_spacing="trailing")
    stock.set_progress_bar_config(disable=True)
    stock.unet.eval()
    start = torch.randn(1, 6, 4, 4, 8, generator=torch.Generator().manual_seed(0))
    expected = stock(
        "a cat",
        num_frames=6,
        height=32,
        width=64,
        num_inference_steps=5,
        guidance_scale=3,
        latents=start.transpose(1, 2),
        output_type="np",
    ).frames[0]

    given = Conditions(backbone.text(["a cat"]), torch.randn_like(start), torch.tensor([1]))
    assert given.text.shape == (1, 77, 32)
    latents, _ = Sampler(backbone.unet, exact=True)(schedule_from(backbone.schedule, 5), start, given, 3)
    assert expected.std() > 0.02
    np.testing.assert_allclose(backbone.autoencoder.decode(latents[0], fast=False), 255 * expected, atol=1.01)


@pytest.mark.parametrize("adapter", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_training_lowers_the_loss_and_leaves_frozen_weights_bit_identical(
    folder, table, tmp_path, adapter, monkeypatch
):
    monkeypatch.setattr("eeg2video_core.training.stages.LARGE_RATE", 8e-3)
    recipe = Recipe(
        backbone=str(folder),
        effort=0.1,
        size=(32, 32),
        checkpointing=adapter,
        motion_adapter=str(folder / "adapter") if adapter else None,
    )
    backbone, checkpoint = fit_stages(TrainingPlan.plan(open_studies(table), recipe), Run(folder=tmp_path))
    torch.testing.assert_close(
        backbone.unet.spatial.state_dict(),
        load_file(folder / "unet/diffusion_pytorch_model.safetensors"),
        rtol=0,
        atol=0,
    )
    losses = [
        record["validation"]
        for record in map(json.loads, (tmp_path / "log.jsonl").open())
        if record["stage"] == "temporal layers"
    ]
    assert losses[-1] < 0.95 * losses[0]
    assert all(
        name.startswith("conditioning.") or ("lora_" in name if adapter else name.startswith("temporal."))
        for name in checkpoint.tuned
    )
    checkpoint.save(tmp_path)
    loaded = Pipeline.load(tmp_path, exact=True).backbone
    torch.testing.assert_close(loaded.unet.state_dict(), backbone.unet.state_dict(), rtol=0, atol=0)
    given, settings = Conditioning(backbone.text(["cat"])[0]), Settings(steps=2, guidance=1)
    served, exact = (Pipeline.load(tmp_path, exact=each).generate(given, settings).frames for each in (False, True))
    assert np.abs(served.astype(int) - exact).mean() < 0.2 * exact.std()
    for schedule in (backbone.schedule, loaded.schedule):
        assert torch.allclose(schedule.betas, torch.linspace(0.00085, 0.012, 1000)) == adapter


def test_it_has_its_own_size_guidance_and_steps(folder, table, tmp_path):
    shutil.copytree(folder, copy := tmp_path / "copy")
    config = copy / "unet/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"sample_size": 64}))  # as in SD 1.5
    assert TrainingPlan.plan(open_studies(table), Recipe(backbone=str(copy))).size == (512, 512)

    _, checkpoint = fit_stages(
        TrainingPlan.plan(open_studies(table), Recipe(backbone=str(folder), stages=("eeg",), effort=0.01)), Run()
    )
    batches = []
    checkpoint.backbone.unet.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0])))
    made = Pipeline(checkpoint).generate(Conditioning(checkpoint.backbone.text(["cat"])[0]), Settings())
    assert made.guidance == 7.5 and batches == [2] * 20 and made.trace.timesteps[0] == 999


@pytest.mark.parametrize("size", [(256, 256), (512, 288)])
def test_larger_frames(folder, table, tmp_path, size, monkeypatch):
    monkeypatch.setattr("eeg2video_core.training.train.SCORED_CLIPS", {"quick": 0})
    train(table, tmp_path / "out", Recipe(backbone=str(folder), stages=("eeg",), effort=0.01, size=size))
    pipeline = Pipeline.load(tmp_path / "out")
    assert pipeline.reconstruct(read_epochs(table, pipeline)[0], Settings(steps=1, guidance=1)).frames.shape == (
        6,
        size[1],
        size[0],
        3,
    )


def test_the_fast_preset_takes_fewer_steps_and_the_tiny_decoder(folder, table, tmp_path):
    shutil.copytree(folder, copy := tmp_path / "copy")
    train(table, tmp_path / "out", Recipe(backbone=str(copy), stages=("eeg",), effort=0.01, size=(32, 32)))
    pipeline = Pipeline.load(tmp_path / "out")
    epoch = read_epochs(table, pipeline)[0]
    with pytest.raises(InputError, match="hf download madebyollin/taesd"):  # the tests run offline
        pipeline.reconstruct(epoch, Settings().fast())
    (tiny := AutoencoderTiny()).save_pretrained(copy / "tiny_vae")
    made = pipeline.reconstruct(epoch, Settings().fast()).generation
    assert len(made.trace.timesteps) == 6 and pipeline.with_defaults(Settings()).steps == 20
    np.testing.assert_allclose(
        made.frames, 127.5 * (tiny.decode(made.latents).sample.detach().movedim(1, -1) + 1).clamp(0, 2), atol=3
    )


@pytest.mark.parametrize("strict", [True, False])
def test_the_safety_checker_blacks_out_what_it_objects_to(folder, tmp_path, strict):
    shutil.copytree(folder, copy := tmp_path / "copy")
    with pytest.raises(InputError, match="no safety checker"):
        load_safety_checker(str(copy))
    add_safety_checker(copy, strict)
    frames = np.full((6, 32, 32, 3), 200, np.uint8)
    np.testing.assert_array_equal(load_safety_checker(str(copy))(frames), frames * (not strict))


def test_weights_that_are_not_loaded_do_not_change_which_backbone_it_is(folder, tmp_path):
    shutil.copytree(folder, copy := tmp_path / "copy")
    (copy / "unet/diffusion_pytorch_model.fp16.safetensors").write_bytes(b"half")
    weights = sorted([*copy.glob("unet/*.safetensors"), *copy.glob("vae/*.safetensors")])
    format_1 = sha256(b"".join(sha256(path.read_bytes()).digest() for path in weights)).hexdigest()
    (copy / "unet/diffusion_pytorch_model.non_ema.safetensors").write_bytes(b"downloaded since")
    backbone = Backbone.load(copy)
    assert backbone.fingerprint == fingerprint_of(folder) and backbone.matches(format_1)
    backbone.unet.spatial.conv_in.bias += 1
    backbone.unet.spatial.save_pretrained(copy / "unet", max_shard_size="300KB")
    changed = Backbone.load(copy)
    assert not changed.matches(format_1) and not changed.matches(backbone.fingerprint)


def test_a_failed_download_says_how_to_give_a_local_folder():
    with pytest.raises(InputError, match="--local-dir FOLDER`, and give that local folder"):
        Backbone.load("nobody/no-such-backbone")  # the tests run offline
