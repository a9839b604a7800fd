"""The score whose change after each batch rewards a regulator. It must be cheap, and smooth enough to show one step."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice

import torch

from backtalk.models.policy import Policy
from backtalk.settings import OnlineSettings
from backtalk.training.examples import Example, ExampleBuilder, Target, Unusable
from backtalk.training.selection import chrf_on
from backtalk.training.step import Step


class Validation:
    """`probability` is the mean chance of a reference's next token: one forward pass, and no decoding."""

    def __init__(self, policy: Policy, references: Mapping[str, Sequence[str]], settings: OnlineSettings):
        self._policy, self._decodes = policy, settings.validation == "chrf"
        self._lines = dict(islice(references.items(), settings.validation_lines))
        builder = ExampleBuilder(policy, ())
        self._examples: list[Example] = []
        for source, texts in self._lines.items():
            with suppress(Unusable):
                self._examples += builder(Target((), source, texts[0], by_model=False))

    @torch.no_grad()
    def __call__(self) -> float:
        """Return a score from 0 to 100."""
        if self._decodes or not self._examples:
            return chrf_on(self._policy, self._lines)
        outputs = [example.output for example in self._examples]
        logp = Step(self._policy).sentences([example.prompt for example in self._examples], outputs)
        padding = logp.numel() - sum(map(len, outputs))
        return 100 * (logp.exp().sum().item() - padding) / sum(map(len, outputs))
