"""The compiled fast paths against plain PyTorch."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import Adam


@given(st.lists(st.integers(2, 90), min_size=2, max_size=4), st.integers(1, 40), st.integers(1, 2))
def test_the_compiled_network_has_torchs_outputs_and_gradients(sizes, rows, copies):
    inputs = torch.from_numpy(np.random.default_rng(1).standard_normal((rows, sizes[0]), dtype=np.float32))
    results = []
    for compiled in (True, False):
        network = Mlp(sizes, copies, compiled).initialized(np.random.default_rng(0))
        actions = inputs[:, sizes[0] // 2 :].clone().requires_grad_()
        outputs = network(inputs[:, : sizes[0] // 2], actions)
        np.testing.assert_allclose(network.evaluate(inputs.numpy()), outputs.detach(), atol=1e-5)
        results.append((outputs, *torch.autograd.grad(outputs.sin().sum(), [network.weights, actions])))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("compiled", [True, False])
def test_adam_steps_as_torchs_does(compiled):
    ours, theirs = (Mlp([5, 16, 2], compiled=flag).initialized(np.random.default_rng(0)) for flag in (compiled, False))
    optimizer, reference = Adam(ours, 0.02, max_norm=0.5), torch.optim.Adam(theirs.parameters(), 0.01)
    for inputs in torch.randn(10, 8, 5, generator=torch.Generator().manual_seed(0)):
        optimizer.minimize(ours(inputs).square().mean(), pace=0.5)
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    torch.testing.assert_close(ours.weights, theirs.weights, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_nan_loss_is_refused_before_it_reaches_the_weights(compiled):
    network = Mlp([2, 16, 1], compiled=compiled).initialized(np.random.default_rng(0))
    before = network.weights.detach().clone()
    with pytest.raises(FloatingPointError):
        Adam(network, 0.01, 10).minimize(network(torch.ones(3, 2)).mean() * torch.nan)
    assert torch.equal(network.weights, before)


@pytest.mark.parametrize("way", ["a copy", "assigned", "a vector"])
def test_a_used_network_follows_its_new_weights(way):
    network, other = (Mlp([2, 16, 1]).initialized(np.random.default_rng(seed)) for seed in range(2))
    inputs = np.ones((1, 2), dtype=np.float32)
    network.evaluate(inputs)
    if way == "a vector":
        torch.nn.utils.vector_to_parameters(other.weights.detach().flatten(), network.parameters())
    else:
        network = copy.deepcopy(network) if way == "a copy" else network
        network.load_state_dict(other.state_dict(), assign=way == "assigned")
    assert network.evaluate(inputs) == other.evaluate(inputs)


def test_a_copied_optimizer_trains_the_copied_network():
    network = Mlp([2, 16, 1]).initialized(np.random.default_rng(0))
    optimizer = Adam(network, 0.01, 10)
    optimizer.minimize(network(torch.ones(3, 2)).mean())
    twin, its_optimizer = copy.deepcopy((network, optimizer))
    its_optimizer.minimize(twin(torch.ones(3, 2)).mean())
    assert (int(optimizer.steps), int(its_optimizer.steps)) == (1, 2)
    optimizer.minimize(network(torch.ones(3, 2)).mean())
    assert torch.equal(twin.weights, network.weights)
