import numpy as np
import pytest
import torch

from adaptbench.methods.common.networks import SetEncoder, StackedMLP
from adaptbench.methods.common.normalizers import RewardNormalizer, RunningMeanStd


def test_network_has_correct_outputs_and_derivatives():
    network = StackedMLP([2, 3, 3, 2], np.random.default_rng(0).spawn(2)).double()
    x = torch.linspace(-2, 2, 12, dtype=torch.float64).view(2, 2, 3)
    w0, b0, w1, b1, w2, b2 = weights = network.weights
    torch.testing.assert_close(network(x), w2 @ (w1 @ (w0 @ x + b0).tanh() + b1).tanh() + b2)
    assert torch.autograd.gradcheck(lambda x, *_: network(x), (x.requires_grad_(), *weights))


def test_running_statistics_match_those_of_the_concatenated_data():
    data = np.random.default_rng(0).normal([[[50.0]], [[-3.0]]], 4, (2, 3, 100)).astype("f4")
    normalizer = RunningMeanStd(2, 3)
    for chunk in np.split(data, [10, 70], axis=2):
        normalizer.update_statistics(torch.tensor(chunk))
    np.testing.assert_allclose(normalizer.mean[..., 0], data.mean(2), rtol=1e-5)
    np.testing.assert_allclose(normalizer.std[..., 0], data.std(2), rtol=1e-4)


def test_reward_normalization_is_scale_invariant():
    rng = np.random.default_rng(0)
    rewards, done = rng.random((20, 1, 3)), rng.random((20, 1, 3)) < 0.2
    tiny, expected = (RewardNormalizer(0.9)(rewards * size, done) for size in (1e-9, 1))
    np.testing.assert_allclose(tiny, expected)


@pytest.mark.parametrize("in_cone", [False, True])
def test_set_encoder_is_permutation_invariant(in_cone):
    torch.manual_seed(0)
    encoder, sets = SetEncoder(5, 8, in_cone), 3 * torch.randn(200, 6, 5)
    z = encoder(sets)
    torch.testing.assert_close(encoder(sets[:, [3, 0, 5, 1, 4, 2]]), z)
    torch.testing.assert_close(z.norm(dim=1), torch.ones(200))
    assert (encoder(sets[:, :5]) - z).abs().max() > 0.01
    assert bool((z @ z.T >= 0).all()) == in_cone
