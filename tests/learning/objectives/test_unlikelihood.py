from itertools import product

import torch

from backtalk.learning.objectives.likelihood import unlikelihood_loss


def test_gradient_raises_the_summed_probability_of_every_other_span():
    # A bigram model wrote 1 2 0 1. The first two tokens are one error, and the last another of half the weight.
    logits = torch.arange(9, dtype=torch.float64).sin().reshape(3, 3).requires_grad_()
    table = logits.log_softmax(dim=1)
    logp = table[[0, 1, 2, 0, 1], [1, 2, 0, 1, 1]][None]
    mask = torch.tensor([[True, True, True, True, False]])
    loss = unlikelihood_loss(logp, mask, torch.tensor([[1, 1, 0, 2, 2]]), torch.tensor([[1, 1, 0, 0.5, 0.5]]))

    other_pairs = sum((table[0, a] + table[a, b]).exp() for a, b in product(range(3), repeat=2) if (a, b) != (1, 2))
    other_tokens = table[0, [0, 2]].exp().sum()
    (exact,) = torch.autograd.grad(-(other_pairs.log() + 0.5 * other_tokens.log()) / 4, logits, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(loss, logits)[0], exact, rtol=1e-5, atol=1e-7)


def test_the_penalty_is_finite_for_a_certain_error_and_fades_for_an_unlikely_one():
    logp = torch.tensor([[0.0], [-50.0]], requires_grad=True)
    ones = torch.ones(2, 1)
    loss = unlikelihood_loss(logp, ones.bool(), ones.long(), ones)
    loss.backward()
    assert loss.isfinite()
    assert 0 <= logp.grad[1] < 1e-12 < logp.grad[0] < torch.inf
