"""The repository as a Hugging Face Space."""

import pickle
import tomllib
from pathlib import Path

import numpy as np
from gradio_client import Client
from packaging.requirements import Requirement

from eeg2video_core import Settings, read_epochs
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


def test_on_zero_gpu_it_declares_a_function_and_decodes_without_touching_cuda(tmp_path):
    (tmp_path / "spaces.py").write_text(SPACES)
    variables = {"SPACES_ZERO_GPU": "true", "EEG2VIDEO_PUBLIC": "1", "PYTHONPATH": str(tmp_path)}
    with serving(tmp_path, [ROOT / "app.py"], **variables) as (url, _):
        client = Client(url, verbose=False, download_files=tmp_path, analytics_enabled=False)
        assert client.predict(api_name="/decode")[1]["simulated"]
        assert "cuda:0" not in str(client.config)  # no job is offered a GPU
    assert "declared" in (tmp_path / "server.log").read_text()


def test_a_borrowed_gpu_is_sent_and_returns_only_what_can_be_pickled(flicker, monkeypatch):
    from eeg2video_app import zero_gpu

    def sent(value):
        return pickle.loads(pickle.dumps(value))

    lent = zero_gpu._generate
    monkeypatch.setattr(zero_gpu, "_generate", lambda *arguments: sent(lent(*sent(arguments))))
    epoch, settings = read_epochs("flicker", flicker)[0], Settings(steps=2)
    there, here = (
        each.reconstruct(epoch, settings).frames for each in (zero_gpu.Borrowing(flicker, "flicker"), flicker)
    )
    np.testing.assert_array_equal(there, here)
