import pytest
import torch

from backtalk.learning.objectives.likelihood import likelihood_loss

TOKENS = torch.tensor([[0, 2, 1], [1, 1, 0]])
MASK = torch.tensor([[True, True, True], [True, False, False]])


@pytest.mark.parametrize("weight", [None, torch.tensor([[1.0, -0.5, 0.0], [0.5, 9.0, 9.0]], dtype=torch.float64)])
def test_gradient_is_the_weighted_difference_from_the_target(weight):
    logits = torch.arange(18, dtype=torch.float64).sin().reshape(2, 3, 3).requires_grad_()
    likelihood_loss(logits.log_softmax(2).gather(2, TOKENS[..., None])[..., 0], MASK, weight).backward()
    scale = MASK * (1 if weight is None else weight) / 4
    exact = scale[..., None] * (logits.softmax(2) - torch.nn.functional.one_hot(TOKENS, 3))
    torch.testing.assert_close(logits.grad, exact, rtol=0, atol=1e-12)


def test_weights_get_no_gradient_and_masked_infinities_no_say():
    logp, weight = torch.full((2, 3), -torch.inf, requires_grad=True), torch.ones(2, 3, requires_grad=True)
    loss = likelihood_loss(logp, torch.zeros(2, 3, dtype=torch.bool), weight)
    loss.backward()
    assert (loss.item(), logp.grad.abs().sum().item(), weight.grad) == (0, 0, None)


def test_shapes_must_match():
    with pytest.raises(ValueError, match="need equal"):
        likelihood_loss(torch.zeros(2, 3), MASK, torch.ones(2))
