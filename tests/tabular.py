"""A policy so small that all of its outputs can be listed: up to two words, each "a" or "b", and then the end token."""

from contextlib import nullcontext
from itertools import product

import torch

from backtalk.feedback.teachers import RewardContext
from backtalk.learning.methods.lines import LineItem
from backtalk.learning.training.examples import Example
from backtalk.models.decoding import Output
from backtalk.models.policy import Policy
from backtalk.models.tokenizer import Vocabulary
from backtalk.text.masking import mask_source
from backtalk.text.segments import SplitLine

BODIES = [body for length in range(3) for body in product((1, 2), repeat=length)]
OUTPUTS = [(*body, 0) for body in BODIES]


class Words:
    locate = Vocabulary.locate

    def decode(self, ids):
        return " ".join("_ab"[token] for token in ids if token)

    decode_with_gaps = decode


TEXTS = [Words().decode(ids) for ids in OUTPUTS]


class Tabular(Policy):
    """`table` has the next-token logits after each prefix. Sampling returns the outputs indexed by `drawn`."""

    device, target_language = torch.device("cpu"), "de"
    prompt = prompt_template = start = generation_settings = None

    def __init__(self, phase=0.0):
        self.table = (torch.arange(9, dtype=torch.float64) + phase).sin().reshape(3, 3).requires_grad_()
        self.vocabulary, self.end_ids, self.pad_id = Words(), [0], 0
        self.prompt, self.drawn = lambda sentence: [1], []

    def forced_logits(self, prompts, outputs):
        rows = torch.cat([self.table, torch.tensor([[0.0, -torch.inf, -torch.inf]])])
        return rows[[min(3, BODIES.index(tuple(ids[:at]))) for ids in outputs for at in range(len(ids))]]

    def sample(self, prompts, generator, *, temperature=1.0, copies=1):
        return [Output(list(OUTPUTS[index]), []) for index in self.drawn]

    def best(self, prompts):
        return self.sample(prompts, None)

    def attention_dropout(self, rate):
        return nullcontext()

    def token_log_probs(self, index, temperature=1.0):
        """Compute the log-probabilities directly from the table, independently of the code under test."""
        logp, ids = (self.table / temperature).log_softmax(dim=1), OUTPUTS[index]
        return [logp[ids[0] if at else 0, token] for at, token in enumerate(ids[:2])]

    def log_probs(self, temperature=1.0):
        return torch.stack([sum(self.token_log_probs(index, temperature)) for index in range(len(OUTPUTS))])

    def gradient(self, value):
        return torch.autograd.grad(value, self.table)[0]


def sentences(index):
    size = len(OUTPUTS[index])
    return [Example((1,), [1], list(OUTPUTS[index]), [True] * size, [0] * size, [0.0] * size)]


def line(examples=(), queries=()):
    split = SplitLine("x", {(0, 1): mask_source("x", 0, 1, [])}, split=False, spaced=True)
    return LineItem((1,), RewardContext("x", queries=queries), split, [[1]], examples)
