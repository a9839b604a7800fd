"""The second round of `auto`: the model translates each line again, guided by the feedback, and learns the result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any

import torch
from rapidfuzz.distance import Indel
from torch import Tensor

from backtalk.feedback.record import Kind
from backtalk.feedback.rewards import RewardContext
from backtalk.feedback.word_votes import Votes, count_votes, words_of
from backtalk.learning.methods.lines import DistillationItem, LineTarget, by_source, own_output_loss, split_line
from backtalk.learning.training.examples import ExampleBuilder
from backtalk.learning.training.method import Feedback, Method, MethodData
from backtalk.learning.training.step import Step
from backtalk.models.decoding import Output
from backtalk.models.policy import Policy
from backtalk.models.vocabulary import Vocabulary
from backtalk.models.word_bias import DecodingBias, WordBias
from backtalk.text.casing import Casing
from backtalk.text.defects import is_copy, is_repeating, loses_numbers
from backtalk.text.words import distinct_words

# Each proposal's nats for a vote of 1, its nats for a word that was searched for, and its temperature.
PROPOSALS = [(0.0, 0.0, 0.0), (1.5, 4.0, 0.0), (4.0, 8.0, 0.0), (1.0, 3.0, 0.8), (1.0, 3.0, 0.8), (1.0, 3.0, 0.8)]

# What a proposal's merits are worth, in nats.
VOTE, WANTED, CONSENSUS, LENGTH, FAULT = 4.0, 15.0, 10.0, 10.0, 20.0

# Steering costs time for each word at every token. No ordinary line or query comes near these limits.
_MAX_VOTED, _MAX_WANTED, _MAX_WORD_LENGTH = 1000, 100, 100


@dataclass(frozen=True)
class Proposal:
    """One translation of a sentence. `merit` is all that speaks for it apart from the votes."""

    output: Output
    text: str
    merit: float


def steers_for(vocabulary: Vocabulary, votes: Votes) -> list[DecodingBias]:
    def spell(*words: str) -> tuple[tuple[int, ...], ...]:
        spellings = [vocabulary.encode_target(space + word) for word in words for space in ("", " ")]
        return tuple(dict.fromkeys(tuple(tokens.ids) for tokens in spellings if tokens.ids and all(tokens.learnable)))

    usable = (word for word, vote in votes.words.items() if vote and word.isalnum() and len(word) <= _MAX_WORD_LENGTH)
    voted = [(spell(word), votes.words[word]) for word in islice(usable, _MAX_VOTED)]
    searched = sorted(word for word in votes.wanted if len(word) <= _MAX_WORD_LENGTH)
    wanted = [spell(word, word.capitalize()) for word in searched[:_MAX_WANTED]]
    return [
        DecodingBias(
            [WordBias(spellings, nats * vote) for spellings, vote in voted if nats]
            + [WordBias(spellings, wanted_nats) for spellings in wanted if wanted_nats],
            temperature,
        )
        for nats, wanted_nats, temperature in PROPOSALS
    ]


def propose(
    policy: Policy,
    sentences: Sequence[str],
    steers: Sequence[Sequence[DecodingBias]],
    ratio: float,
    generator: torch.Generator,
) -> list[list[Proposal]]:
    """Return the distinct proposals for each sentence. `ratio` is a translation's usual length, to its source's."""
    proposals = []
    for sentence, outputs in zip(
        sentences, policy.steer(list(map(policy.prompt, sentences)), steers, generator), strict=True
    ):
        texts = [policy.text_of(sentence, output.ids) for output in outputs]
        distinct = dict(zip(texts, outputs, strict=True))
        proposals.append(
            [
                Proposal(output, text, _merit(policy, sentence, output, text, texts, ratio))
                for text, output in distinct.items()
            ]
        )
    return proposals


def _merit(policy: Policy, sentence: str, output: Output, text: str, others: Sequence[str], ratio: float) -> float:
    consensus = fmean(Indel.normalized_similarity(text, other) for other in others)
    expected = ratio * len(sentence)
    misfit = abs(len(text) - expected) / (expected + 10)
    ended = output.ids[-1] in policy.end_ids
    broken = not ended or is_copy(sentence, text) or is_repeating(sentence, text) or loses_numbers(sentence, text)
    return sum(output.log_probs) + CONSENSUS * consensus - LENGTH * misfit - FAULT * broken


def choose(proposals: Sequence[Sequence[Proposal]], votes: Votes) -> list[Proposal]:
    """Return one proposal for each sentence of a line. A word's vote counts once, whichever sentence holds it."""
    line = [max(own, key=lambda proposal: proposal.merit) for own in proposals]
    # For each word, how many of the line's other sentences hold it.
    written = Counter(word for proposal in line for word in words_of(proposal.text))
    found = Counter(word for proposal in line for word in distinct_words(proposal.text))

    def worth(proposal: Proposal) -> float:
        voted = sum(votes.words.get(word, 0.0) for word in sorted(words_of(proposal.text)) if not written[word])
        wanted = sum(not found[word] for word in votes.wanted & distinct_words(proposal.text))
        return proposal.merit + VOTE * voted + WANTED * wanted

    for index, own in enumerate(proposals):
        written.subtract(words_of(line[index].text))
        found.subtract(distinct_words(line[index].text))
        line[index] = max(own, key=worth)
        written.update(words_of(line[index].text))
        found.update(distinct_words(line[index].text))
    return line


class Revise(Method[LineTarget, DistillationItem]):
    name = "revise"
    kinds = ("query",)
    rate_factor = 0.6
    single_pass = True

    _frozen: Policy | None = None
    _saved: dict[str, Tensor] | None = None

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[LineTarget]:
        self._votes = count_votes(feedback, self.settings.normalise_ratings)
        tasks = [LineTarget(records, RewardContext(source)) for source, records in by_source(feedback).items()]
        helps = ["towards the words searched for"] * any(votes.wanted for votes in self._votes.values())
        helps += ["with capitals restored"] * bool(self.settings.even_case and Casing(self._votes).share)
        why = f"in a second round the model translates anew, {' and '.join(helps)}, and learns the result"
        return MethodData(self, "source", why, tasks)

    def prepare(self, builder: ExampleBuilder, target: LineTarget) -> list[DistillationItem]:
        self._ratio = builder.ratio
        line = split_line(builder, target.records, target.goal)
        restore = builder.casing.restore if self.settings.even_case else str
        return [DistillationItem(line, list(map(restore, line.split.sentences)), line.prompts)]

    def in_lower_case(self, item: DistillationItem) -> DistillationItem:
        return item.in_lower_case()

    def loss(self, step: Step, batch: Sequence[DistillationItem]) -> Tensor:
        teacher = self._teacher(step.policy)
        steered = [item for item in batch if self._votes[item.line.goal.source].wanted]
        plain = [item for item in batch if not self._votes[item.line.goal.source].wanted]
        outputs = self._steer(step, teacher, steered) if steered else []
        outputs += teacher.best([teacher.prompt(sentence) for item in plain for sentence in item.sentences])
        return own_output_loss(step, steered + plain, [output.ids for output in outputs])

    def _steer(self, step: Step, teacher: Policy, batch: Sequence[DistillationItem]) -> list[Output]:
        """Return the best of several proposals for each sentence."""
        votes = [self._votes[item.line.goal.source] for item in batch]
        by_line = [steers_for(teacher.vocabulary, own) for own in votes]
        sentences = [sentence for item in batch for sentence in item.sentences]
        steers = [own for item, own in zip(batch, by_line, strict=True) for _ in item.sentences]
        proposals = iter(propose(teacher, sentences, steers, self._ratio, step.generator))
        chosen, changed = [], []
        for item, own_votes in zip(batch, votes, strict=True):
            own = list(islice(proposals, len(item.sentences)))
            line = choose(own, own_votes)
            chosen += [proposal.output for proposal in line]
            changed += [proposal is not options[0] for proposal, options in zip(line, own, strict=True)]
        step.log("Share of sentences revised", torch.tensor(changed))
        return chosen

    def state_dict(self) -> dict[str, Any]:
        return {"teacher": self._saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._saved = state["teacher"]

    def _teacher(self, policy: Policy) -> Policy:
        """Return the model as the round found it. One that learned from its own latest outputs would drift."""
        if self._frozen is None:
            self._frozen = policy.frozen_copy()
            weights = dict(self._frozen.model.named_parameters())
            for name, value in (self._saved or {}).items():
                weights[name].copy_(value)
            trained = (name for name, weight in policy.model.named_parameters() if weight.requires_grad)
            self._saved = {name: weights[name] for name in trained}
        return self._frozen
