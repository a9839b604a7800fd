"""`auto`'s second round: the model translates anew, towards the words that were searched for, and learns the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from backtalk.feedback.record import Kind
from backtalk.feedback.rewards import Goal
from backtalk.feedback.votes import Votes, count_votes
from backtalk.models.policy import Policy
from backtalk.training import revision
from backtalk.training.examples import ExampleBuilder
from backtalk.training.lines import Line, Task, by_source, own_output_loss, split_line
from backtalk.training.method import Feedback, Lesson, Method
from backtalk.training.step import Step


@dataclass(frozen=True)
class Voted:
    line: Line
    votes: Votes

    @property
    def records(self) -> tuple[int, ...]:
        return self.line.records

    def __len__(self) -> int:
        return len(self.line)


class Revise(Method[Task, Voted]):
    name = "revise"
    kinds = ("query",)
    rate_factor = 0.6
    single_pass = True

    _frozen: Policy | None = None
    _saved: dict[str, Tensor] | None = None

    def select(self, kind: Kind, feedback: Feedback) -> Lesson[Task]:
        self._votes = count_votes(feedback, self.settings.normalise_ratings)
        tasks = [Task(records, Goal(source)) for source, records in by_source(feedback).items()]
        why = "in a second round the model translates anew, towards the words searched for, and learns the best"
        return Lesson(self, kind, why, tasks)

    def prepare(self, builder: ExampleBuilder, target: Task) -> list[Voted]:
        self._ratio = builder.ratio
        return [Voted(split_line(builder, target.records, target.goal), self._votes[target.goal.source])]

    def loss(self, step: Step, batch: Sequence[Voted]) -> Tensor:
        policy = self._teacher(step.policy)
        sentences = [sentence for item in batch for sentence in item.line.split.sentences]
        by_line = [revision.steers_for(policy.vocabulary, item.votes) for item in batch]
        steers = [own for item, own in zip(batch, by_line, strict=True) for _ in item.line.prompts]
        proposals = iter(revision.propose(policy, sentences, steers, self._ratio, step.generator))
        chosen, changed = [], []
        for item in batch:
            own = list(islice(proposals, len(item.line.prompts)))
            line = revision.choose(own, item.votes)
            chosen += [proposal.output.ids for proposal in line]
            changed += [proposal is not options[0] for proposal, options in zip(line, own, strict=True)]
        step.log("Share of sentences revised", torch.tensor(changed))
        return own_output_loss(step, [item.line for item in batch], chosen)

    def state_dict(self) -> dict[str, Any]:
        return {"teacher": self._frozen.model.state_dict() if self._frozen else self._saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._saved = state["teacher"]

    def _teacher(self, policy: Policy) -> Policy:
        """Return the model as the round found it. One that learned from its own latest outputs would drift."""
        if self._frozen is None:
            self._frozen = policy.frozen_copy()
            if self._saved:
                self._frozen.model.load_state_dict(self._saved)
                self._saved = None
        return self._frozen
