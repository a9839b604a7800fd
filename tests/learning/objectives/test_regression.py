import pytest
import torch

from backtalk.learning.objectives.judgements import bradley_terry_loss, inverse_frequency, regression_loss


def test_each_tenth_of_the_scale_pulls_equally_under_inverse_frequency():
    estimate, reward = torch.full((4,), 0.5, requires_grad=True), torch.tensor([1.0, 0.95, 1.0, 0.0])
    regression_loss(estimate, reward, inverse_frequency(reward)).backward()
    assert estimate.grad.tolist() == pytest.approx([-0.5 / 3, -0.45 / 3, -0.5 / 3, 0.5])


def test_bradley_terry_pulls_the_predicted_share_towards_the_observed():
    first, second = torch.tensor([1.0], requires_grad=True), torch.tensor([0.0], requires_grad=True)
    bradley_terry_loss(first, second, torch.tensor([0.9])).backward()
    assert first.grad.item() == pytest.approx(1 / (1 + torch.e**-1) - 0.9) == -second.grad.item()


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(ValueError, match="need equal"):
        regression_loss(torch.zeros(3), torch.zeros(3, 1))
