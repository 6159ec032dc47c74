"""int8 and packed layers give what the plain ones give."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

from eeg2video_core import Pipeline, Settings, read_epochs
from eeg2video_core.device import is_x86
from eeg2video_core.generation.packing import pack_on_first_use
from eeg2video_core.int8 import allow_int8, fast_inference

pytestmark = pytest.mark.skipif(not is_x86(torch.device("cpu")), reason="these layers are only used on x86")


@pytest.fixture(scope="module")
def exact():
    return Pipeline.load("simulated", exact=True)


def in_int8(layer, x):
    with torch.no_grad(), fast_inference(layer):
        return layer(x)


@pytest.mark.parametrize("seed", range(8))
def test_int8_is_close_to_float_for_any_range_and_shape(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    inputs, outputs, height, width = rng.integers(16, 40, 4).tolist()
    kernel = int(rng.choice([1, 3]))
    layer = nn.Conv2d(inputs, outputs, kernel, stride=int(rng.choice([1, 2])), padding=kernel // 2, bias=False)
    x = 10 ** rng.uniform(-3, 3) * (torch.rand(2, inputs, height, width) - rng.choice([0, 0.3, 1]))
    expected = layer(x).detach()
    allow_int8(layer)
    assert 0 < (in_int8(layer, x) - expected).norm() < 0.04 * expected.norm()
    assert (in_int8(layer, x.abs()) - layer(x.abs())).norm() < 0.04 * layer(x.abs()).norm()  # with no zero point
    assert not in_int8(layer, 0 * x).any()
    assert torch.equal(layer(x), expected)


@pytest.mark.parametrize("seed", range(4))
def test_a_linear_layer_in_int8_reads_each_token_on_its_own(seed):
    torch.manual_seed(seed)
    layer = nn.Linear(512 + seed, 600)
    nn.init.zeros_(layer.bias)
    x = torch.randn(3, 5, layer.in_features) * 10 ** torch.empty(3, 5, 1).uniform_(-3, 3)
    expected = layer(x).detach()
    allow_int8(layer)
    errors = (in_int8(layer, x) - expected).norm(dim=-1) / expected.norm(dim=-1)
    assert errors.min() > 0 and errors.max() < 0.02
    assert torch.equal(in_int8(layer, x)[1], in_int8(layer, x[1]))
    assert not in_int8(layer, 0 * x).any()


def test_the_largest_products_do_not_saturate():
    layer = nn.Conv2d(32, 32, 3, bias=False)
    nn.init.ones_(layer.weight)
    allow_int8(layer)
    torch.testing.assert_close(in_int8(layer, torch.ones(1, 32, 3, 3)), torch.full((1, 32, 1, 1), 288.0))


def test_int8_follows_the_weights_through_training_loading_and_copying():
    layer, x = nn.Conv2d(16, 16, 3), torch.rand(1, 16, 8, 8)
    allow_int8(layer)
    in_int8(layer, x)
    layer(x).sum().backward()
    torch.optim.AdamW(layer.parameters(), 1.0, fused=True).step()
    torch.testing.assert_close(in_int8(layer, x), layer(x), rtol=0.03, atol=0)
    trained = in_int8(layer, x)
    layer.load_state_dict({name: -value for name, value in layer.state_dict().items()})
    for each in (layer, deepcopy(layer)):
        torch.testing.assert_close(in_int8(each, x), -trained, rtol=0.03, atol=0)


@torch.inference_mode()
def test_int8_takes_a_layer_that_was_made_in_inference_mode():
    layer, x = nn.Conv2d(16, 16, 3), torch.rand(1, 16, 8, 8)
    allow_int8(layer)
    torch.testing.assert_close(in_int8(layer, x), layer(x), rtol=0, atol=0.03)


@pytest.mark.parametrize("disturbance", ["none", "burst"])
def test_weights_and_clips_in_int8_are_close_to_exact_ones(simulated, exact, disturbance):
    epoch, settings = read_epochs("simulated", simulated)[1200], Settings(disturbance=disturbance)
    ours, theirs = (pipeline.reconstruct(epoch, settings) for pipeline in (simulated, exact))
    assert 0 < np.abs(ours.decoding.paths["semantic"].weights - theirs.decoding.paths["semantic"].weights).max() < 0.02
    assert 0 < np.abs(ours.frames - theirs.frames.astype(int)).mean() < 2


@torch.inference_mode()
def test_packed_layers_compute_the_same_for_any_size():
    model = nn.Sequential(nn.Conv2d(5, 7, 3, stride=2, padding=1), nn.Conv2d(7, 3, 1, bias=False), nn.Linear(4, 6))
    packed = deepcopy(model)
    pack_on_first_use(packed)
    for x in (torch.randn(2, 5, 8, 8), torch.randn(5, 5, 3, 8)):
        torch.testing.assert_close(packed(x), model(x))
    assert all(layer.weight.is_mkldnn for layer in packed)
