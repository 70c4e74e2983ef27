import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from tests.gpu import GPU, needs_gpu
from zslengine.methods.gan.critic import Critic

sizes = st.integers(1, 9)


def compare_with_autograd(critic, rows, penalty_weight, tolerance, batches=1):
    like = {"dtype": critic.bias.dtype, "device": critic.bias.device}
    real, fake = torch.randn(2, batches * rows, critic.feature_weight.shape[1], **like)
    prototypes, mix = torch.randn(batches * rows, critic.prototype_weight.shape[1], **like), torch.rand(rows, 1, **like)
    copies = [parameter.clone().requires_grad_() for parameter in critic.parameters()]

    def score(features):
        feature_weight, prototype_weight, bias, output_weight = copies
        hidden = features @ feature_weight.T + prototypes[: len(features)] @ prototype_weight.T + bias
        return functional.leaky_relu(hidden, 0.2) @ output_weight

    between = (mix * real[:rows] + (1 - mix) * fake[:rows]).requires_grad_()
    (slope,) = torch.autograd.grad(score(between).sum(), between, create_graph=True)
    penalty, distance = (slope.norm(dim=1) - 1).square().mean(), batches * (score(real) - score(fake)).mean()
    (penalty_weight * penalty - distance).backward()

    close = {"rtol": tolerance, "atol": tolerance}
    losses = critic.set_gradients(real, fake, prototypes, mix, penalty_weight)
    torch.testing.assert_close(losses, (distance, penalty), **close)
    torch.testing.assert_close(
        [parameter.grad for parameter in critic.parameters()], [copy.grad for copy in copies], **close
    )
    torch.testing.assert_close(critic(real, prototypes), score(real), **close)


def random_critic(features, attributes, hidden, deviation, seed=0):
    torch.manual_seed(seed)
    critic = Critic(features, attributes, hidden)
    for parameter in critic.parameters():
        parameter.normal_(std=deviation)
    return critic


@given(sizes, sizes, sizes, sizes, st.sampled_from([0.0, 1.0, 10.0]), st.integers(0, 1000), st.integers(1, 2))
def test_gradients_equal_autograds(features, attributes, hidden, rows, penalty_weight, seed, batches):
    critic = random_critic(features, attributes, hidden, 1.0, seed).double()
    compare_with_autograd(critic, rows, penalty_weight, 1e-9, batches)


def test_gradients_equal_autograds_in_single_precision():
    compare_with_autograd(random_critic(256, 85, 512, 0.02), 64, 10.0, 1e-5)


def test_a_unit_whose_output_weight_is_zero_still_gets_its_gradient():
    critic = random_critic(16, 5, 32, 0.3)
    critic.output_weight[::3] = 0
    compare_with_autograd(critic, 16, 10.0, 1e-4)


@needs_gpu
def test_gradients_equal_autograds_on_cuda():
    compare_with_autograd(random_critic(256, 85, 512, 0.02).double().to(GPU), 64, 10.0, 1e-9)
