"""The repository as a Hugging Face Space."""

import pickle
import tomllib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from gradio_client import Client
from packaging.requirements import Requirement

from eeg2video_core import Settings, read_epochs
from eeg2video_core.generation.backbone import Backbone
from tests.support.server import serving

ROOT = Path(__file__).parent.parent
# On ZeroGPU, `spaces` makes torch report a GPU. The real package then needs a CUDA build, so this stands in for it.
SPACES = """
import sys
assert "torch" not in sys.modules
import torch
torch.cuda.is_available, torch.cuda.device_count = lambda: True, lambda: 1

def GPU(duration):
    print("declared")
    return lambda function: None

def gradio_auto_wrap(function):
    return function
"""


def test_the_pins_match_the_project():
    wanted = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    pins = dict(line.split("==") for line in (ROOT / "requirements.txt").read_text().splitlines()[1:])
    assert {each.name: pins.get(each.name, "0") in each.specifier for each in wanted} == dict.fromkeys(pins, True)
    assert f"sdk_version: {pins['gradio']}\n" in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_on_zero_gpu_it_declares_a_function_and_decodes_without_touching_cuda(tmp_path):
    (tmp_path / "spaces.py").write_text(SPACES)
    variables = {"SPACES_ZERO_GPU": "true", "EEG2VIDEO_PUBLIC": "1", "PYTHONPATH": str(tmp_path)}
    with serving(tmp_path, [ROOT / "app.py"], **variables) as (url, _):
        client = Client(url, verbose=False, download_files=tmp_path, analytics_enabled=False)
        assert client.predict(api_name="/decode")[1]["simulated"]
        assert "cuda:0" not in str(client.config)  # no job is offered a GPU
    assert "declared" in (tmp_path / "server.log").read_text()


def test_a_lent_gpu_is_asked_for_briefly_reads_no_weights_and_gets_only_what_can_be_pickled(flicker, monkeypatch):
    from eeg2video_app import zero_gpu

    durations, screened, lent = [], [], []

    def sent(value):
        return pickle.loads(pickle.dumps(value))

    def lending(duration):
        def call(function, *arguments):
            lent.append(True)
            result = sent(function(*sent(arguments)))
            lent.clear()
            return result

        durations.append(duration)
        return lambda function: partial(call, function)

    def screen(frames):
        screened.append(bool(lent))
        return 255 - frames

    epoch, settings = read_epochs("flicker", flicker)[0], Settings(steps=2)
    here = flicker.reconstruct(epoch, settings).frames
    monkeypatch.setattr(zero_gpu.spaces, "GPU", lending)
    monkeypatch.setattr(flicker.backbone.autoencoder, "screen", screen)
    monkeypatch.setattr(Backbone, "load", None)
    np.testing.assert_array_equal(zero_gpu.Borrowing(flicker).reconstruct(epoch, settings).frames, 255 - here)
    assert screened == [False]
    assert 1.5 * durations[0] < 120 / 2  # the quota of a visitor without an account, with room for further clips
