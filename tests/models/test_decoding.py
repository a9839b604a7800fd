from collections import Counter
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from backtalk.models.batching import by_tokens, spread
from backtalk.models.decoding import (
    beam_search,
    decode_outputs,
    invert_cdf,
    most_likely,
    sample_tokens,
    sampling_chooser,
)
from backtalk.models.word_bias import DecodingBias, WordBias, biased_chooser


class Bigram:
    """Token 0 starts and ends an output."""

    def __init__(self, table, rows):
        self.table, self.logits = table, table[[0] * rows]

    def advance(self, tokens, rows):
        self.logits = self.table[tokens]


def outputs_of(table, length):
    """Return the log-probability of each output that ends within `length` tokens."""
    logp = table.log_softmax(dim=1)
    bodies = (body for n in range(length) for body in product(range(1, len(table)), repeat=n))
    return {(*body, 0): logp[[0, *body], [*body, 0]].sum().item() for body in bodies}


@pytest.mark.parametrize("copies", [1, 50])
def test_samples_follow_the_models_distribution(copies):
    table = torch.arange(9.0).sin().reshape(3, 3)
    choose = sampling_chooser(range(20_000))
    rows = 20_000 // copies
    counts = Counter(
        tuple(each.ids) for each in decode_outputs(Bigram(table, rows), [3] * rows, [0], choose, copies=copies)
    )
    for ids, logp in outputs_of(table, 3).items():
        assert counts[ids] / 20_000 == pytest.approx(torch.e**logp, abs=0.01)


def test_sampling_reaches_past_the_top_fifty_but_not_the_impossible():
    log_probs = torch.linspace(1, 0, 200).index_fill(0, torch.tensor([0, 199]), -torch.inf).log_softmax(0)
    drawn = sample_tokens(log_probs.expand(20_000, -1), generator=torch.Generator().manual_seed(0))
    assert set(drawn.tolist()) == set(range(1, 199))


@given(st.lists(st.sampled_from([0.0, 0.0, 1e-3, 1.0]), min_size=1, max_size=400).filter(any), st.floats(0, 0.999))
def test_the_search_by_blocks_finds_the_token_that_a_running_sum_does(weights, uniform):
    probs = torch.tensor([weights * 3])
    [token] = invert_cdf(probs, torch.tensor([0]), [uniform]).tolist()
    mark = (1 - uniform) * probs.sum()
    assert probs[0, token] > 0
    assert probs[0, :token].sum() - 1e-3 <= mark <= probs[0, : token + 1].sum() + 1e-3


@pytest.mark.parametrize(
    ("pull", "ids"),
    [
        (WordBias(((2, 2),), 0.1), [1, 0]),
        (WordBias(((2, 2),), 6.0), [2, 2, 0]),
        (WordBias(((1,),), -1.0), [2, 0]),
        (WordBias(((1, 2),), -9.0), [1, 0]),
    ],
    ids=["too weak", "wanted once", "unwanted", "begins as an unwanted word does"],
)
def test_steering_moves_the_search_and_leaves_the_log_probabilities_alone(pull, ids):
    table = torch.tensor([[0.01, 0.54, 0.45], [0.36, 0.32, 0.32], [0.98, 0.01, 0.01]]).log()
    [output] = decode_outputs(Bigram(table, 1), [6], [0], biased_chooser([DecodingBias([pull])], [0]))
    assert output.ids == ids
    assert sum(output.log_probs) == pytest.approx(outputs_of(table, 4)[tuple(ids)], abs=1e-5)


def test_beam_search_finds_the_output_that_greedy_search_misses():
    table = torch.tensor([[0.01, 0.54, 0.45], [0.36, 0.32, 0.32], [0.98, 0.01, 0.01]]).log()
    means = {ids: logp / len(ids) for ids, logp in outputs_of(table, 4).items()}
    assert decode_outputs(Bigram(table, 1), [4], [0], most_likely)[0].ids == [1, 0]
    assert tuple(beam_search(Bigram(table, 1), [4], [0], 3)[0].ids) == max(means, key=means.get) == (2, 0)


@given(st.lists(st.integers(1, 30)), st.integers(1, 60))
def test_batches_keep_every_sequence_and_the_token_budget(lengths, budget):
    batches = list(by_tokens(range(len(lengths)), lengths, budget))
    assert [index for batch in batches for index in batch] == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= budget for batch in batches)


@given(st.lists(st.integers(1, 30)), st.integers(1, 200), st.integers(1, 4))
def test_spreading_keeps_every_sequence_and_gives_each_worker_a_batch(lengths, budget, workers):
    lengths.sort(reverse=True)
    batches = list(by_tokens(range(len(lengths)), lengths, budget))
    divided = spread(batches, lengths, workers)
    assert sorted(index for batch in divided for index in batch) == list(range(len(lengths)))
    assert all(divided)
    assert len(batches) <= len(divided) <= max(len(batches), workers)


@pytest.mark.parametrize(
    ("lengths", "workers", "sizes"),
    [([9] * 16, 2, [8, 8]), ([9] * 16, 4, [4] * 4), ([30, 28, 26, *[10] * 13], 2, [3, 13]), ([60, 5, 5], 4, [1, 2])],
)
def test_a_worker_with_long_sequences_gets_fewer(lengths, workers, sizes):
    assert list(map(len, spread([list(range(len(lengths)))], lengths, workers))) == sizes
