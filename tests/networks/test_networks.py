"""The compiled fast paths against plain PyTorch."""

import copy
import sys

import numpy as np
import pytest
import torch
from helpers import ENVIRONMENT, run
from hypothesis import given
from hypothesis import strategies as st

from hfo_marl.agents.acting.hfo_encoders import Encoder
from hfo_marl.networks.attention import PlayerAttention
from hfo_marl.networks.compiled import bfloat16
from hfo_marl.networks.compiled.passes import BLOCK_ROWS, LEAK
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


class RoundedProduct(torch.autograd.Function):
    """The definition of --precision bfloat16: in both passes, each product's factors are rounded."""

    @staticmethod
    def forward(ctx, left, right, bias):
        ctx.factors = left.bfloat16().float(), right.bfloat16().float()
        return ctx.factors[0] @ ctx.factors[1] + bias

    @staticmethod
    def backward(ctx, gradient):
        (left, right), rounded = ctx.factors, gradient.bfloat16().float()
        return rounded @ right.T, left.T @ rounded, rounded.sum(dim=0)


def gap(ours, theirs):
    return float((ours - theirs).detach().norm() / theirs.detach().norm())


@pytest.mark.parametrize(("sizes", "rows"), [((7, 3), 1), ((71, 20, 64, 5), 13), ((122, 128, 80, 15), BLOCK_ROWS + 7)])
def test_bfloat16_rounds_the_factors_and_nothing_else(sizes, rows):
    network = Mlp(sizes).initialized(np.random.default_rng(0))
    inputs = torch.randn(rows, sizes[0], generator=torch.Generator().manual_seed(0), requires_grad=True)

    def with_gradients(outputs):
        return outputs, *torch.autograd.grad(outputs.sin().sum(), [network.weights, inputs])

    values = inputs
    for index, (matrix, bias) in enumerate(network.layers(network.weights)):
        values = RoundedProduct.apply(
            torch.nn.functional.leaky_relu(values, LEAK) if index else values, matrix[0], bias[0]
        )
    wanted, exact = with_gradients(values), with_gradients(network(inputs[:, :0], inputs)[0])
    network.in_bfloat16 = True
    found = with_gradients(network(inputs[:, :0], inputs)[0])
    assert all(
        gap(ours, theirs) < 0.1 * gap(ours, other) for ours, theirs, other in zip(found, wanted, exact, strict=True)
    )
    np.testing.assert_array_equal(network.frozen_copy().evaluate(inputs.detach().numpy())[0], found[0].detach())
    network.compiled = False
    assert gap(network(inputs)[0], wanted[0]) < 0.02


@pytest.mark.starts_processes
def test_bfloat16_is_emulated_where_the_processor_lacks_it():
    test = f"{__file__}::test_bfloat16_rounds_the_factors_and_nothing_else"
    run([sys.executable, "-m", "pytest", "-q", test], env=ENVIRONMENT | {"NUMBA_CPU_NAME": "generic"})


def test_a_number_is_rounded_as_torch_rounds_it():
    numbers = np.float32([[1 + 2**-8, 1 + 3 * 2**-8, -1 - 2**-8 - 2**-20, 3.4e38, -np.inf, 0, 1e-30]])
    wanted = torch.from_numpy(numbers).bfloat16().view(torch.uint16).numpy()
    np.testing.assert_array_equal(bfloat16.rounded(numbers, np.arange(1)), np.c_[wanted, 0])
    np.testing.assert_array_equal(bfloat16.paired_rows(numbers), wanted)
    assert np.isnan((bfloat16.paired_rows(np.float32([[np.nan, -np.nan]])) << 16).view(np.float32)).all()


@pytest.mark.parametrize(("rows", "opponents", "width", "heads"), [(1, 0, 32, 1), (230, 3, 128, 4), (9, 1, 96, 3)])
@pytest.mark.parametrize("in_bfloat16", [False, True])
def test_compiled_attention_has_torchs_outputs_and_gradients(rows, opponents, width, heads, in_bfloat16):
    torch.manual_seed(0)
    encoder = Encoder("compact", 2, opponents)
    attention, inputs = PlayerAttention(encoder.players, width, heads), 3 * torch.randn(rows, encoder.size)
    inputs[:, encoder.own_size :: encoder.players.player_size] = (torch.rand(rows, 2 + opponents) < 0.8).float()
    results = []
    for attention.compiled in (True, False):
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bfloat16 and attention.compiled):
            outputs = attention(inputs)
        results.append((outputs, *torch.autograd.grad(outputs.square().sum(), list(attention.parameters()))))
    least, most = (1e-4, 0.15) if in_bfloat16 else (0, 1e-4)
    assert all(least <= gap(*pair) < most for pair in zip(*results, strict=True))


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
