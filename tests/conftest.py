"""Tests need no network and write nothing outside their own folders.

This file imports no large library at its top, since the process that starts the workers reads it too.
"""

import gc
import os
import tempfile
from pathlib import Path

import pytest

import eeg2video_core

_HOME = tempfile.TemporaryDirectory(prefix="eeg2video-tests-")
os.environ["EEG2VIDEO_AHEAD"] = "0"  # tests keep the cores busy enough
os.environ.update(
    EEG2VIDEO_HOME=_HOME.name, HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", GRADIO_TEMP_DIR=f"{_HOME.name}/gradio"
)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collection imports the libraries, whose objects stay for good. A search for garbage among them takes long."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture
def two_threads():
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("EEG2VIDEO_TEST_DATA"):
        pytest.skip("EEG2VIDEO_TEST_DATA does not name a folder of real recordings")
    return Path(os.environ["EEG2VIDEO_TEST_DATA"])


@pytest.fixture(scope="session")
def simulated():
    return eeg2video_core.Pipeline.load("simulated")


@pytest.fixture(scope="session")
def flicker():
    return eeg2video_core.Pipeline.load("flicker")


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    from tests.support import toy

    return toy.write_study(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def trained(table, tmp_path_factory):
    """A checkpoint of the toy study with all three paths, and its report."""
    out = tmp_path_factory.mktemp("trained") / "checkpoint"
    return out, eeg2video_core.train(table, out, eeg2video_core.Recipe(stages=("eeg",), effort=0.25, size=(32, 32)))
