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
from backtalk.feedback.teachers import RewardContext
from backtalk.feedback.word_votes import WordVotes, count_votes, words_of
from backtalk.learning.methods.lines import LineItem, LineTarget, by_source, distillation_loss, split_line
from backtalk.learning.methods.lookahead import DecodingMethod
from backtalk.learning.training.examples import ExampleBuilder
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.learning.training.step import Step
from backtalk.models.decoding import Output
from backtalk.models.policy import Policy
from backtalk.models.tokenizer import Vocabulary
from backtalk.models.word_bias import DecodingBias, WordBias
from backtalk.text.defects import is_copy, is_repeating, loses_numbers
from backtalk.text.words import distinct_words

# How each proposal is decoded: the bias in nats for a word with a vote of 1, that for a query word, and a temperature.
_PROPOSALS = [(0.0, 0.0, 0.0), (1.5, 4.0, 0.0), (4.0, 8.0, 0.0), (1.0, 3.0, 0.8), (1.0, 3.0, 0.8), (1.0, 3.0, 0.8)]

# The weights of the terms of a proposal's score, in nats.
_VOTE_BONUS, _QUERY_BONUS, _CONSENSUS_BONUS, _LENGTH_PENALTY, _DEFECT_PENALTY = 4.0, 15.0, 10.0, 10.0, 20.0

# Each biased word costs time at every decoding step. No ordinary line or query comes near these limits.
_MAX_VOTED, _MAX_QUERY_WORDS, _MAX_WORD_LENGTH = 1000, 100, 100


@dataclass(frozen=True)
class Proposal:
    """A candidate translation of a sentence. `score` does not yet include the votes and the query words."""

    output: Output
    text: str
    score: float


def decoding_biases(vocabulary: Vocabulary, votes: WordVotes) -> list[DecodingBias]:
    """Return the decoding bias of each proposal for a line, given the feedback's votes on words."""

    def tokenise(*words: str) -> tuple[tuple[int, ...], ...]:
        encoded = [vocabulary.encode_target(space + word) for word in words for space in ("", " ")]
        return tuple(dict.fromkeys(tuple(tokens.ids) for tokens in encoded if tokens.ids and all(tokens.learnable)))

    usable = (word for word, vote in votes.words.items() if vote and word.isalnum() and len(word) <= _MAX_WORD_LENGTH)
    voted = [(tokenise(word), votes.words[word]) for word in islice(usable, _MAX_VOTED)]
    searched = sorted(word for word in votes.wanted if len(word) <= _MAX_WORD_LENGTH)
    wanted = [tokenise(word, word.capitalize()) for word in searched[:_MAX_QUERY_WORDS]]
    return [
        DecodingBias(
            [WordBias(tokenisations, nats * vote) for tokenisations, vote in voted if nats]
            + [WordBias(tokenisations, query_nats) for tokenisations in wanted if query_nats],
            temperature,
        )
        for nats, query_nats, temperature in _PROPOSALS
    ]


def propose(
    policy: Policy,
    sentences: Sequence[str],
    biases: Sequence[Sequence[DecodingBias]],
    ratio: float,
    generator: torch.Generator,
) -> list[list[Proposal]]:
    """Return the distinct proposals for each sentence. `ratio` is the usual ratio of target to source length."""
    proposals, prompts = [], list(map(policy.prompt, sentences))
    for sentence, outputs in zip(sentences, policy.decode_with_biases(prompts, biases, generator), strict=True):
        texts = [policy.text_of(sentence, output.ids) for output in outputs]
        distinct = dict(zip(texts, outputs, strict=True))
        scores = [_score(policy, sentence, output, text, texts, ratio) for text, output in distinct.items()]
        proposals.append(list(map(Proposal, distinct.values(), distinct, scores)))
    return proposals


def _score(policy: Policy, sentence: str, output: Output, text: str, others: Sequence[str], ratio: float) -> float:
    consensus = fmean(Indel.normalized_similarity(text, other) for other in others)
    expected = ratio * len(sentence)
    length_error = abs(len(text) - expected) / (expected + 10)
    ended = output.ids[-1] in policy.end_ids
    defective = not ended or is_copy(sentence, text) or is_repeating(sentence, text) or loses_numbers(sentence, text)
    score = sum(output.log_probs) + _CONSENSUS_BONUS * consensus
    return score - _LENGTH_PENALTY * length_error - _DEFECT_PENALTY * defective


def choose_proposals(proposals: Sequence[Sequence[Proposal]], votes: WordVotes) -> list[Proposal]:
    """Return one proposal for each sentence of a line. A word's vote counts once, whichever sentence holds it."""
    line = [max(candidates, key=lambda proposal: proposal.score) for candidates in proposals]
    # For each word, the number of the line's other sentences that contain it.
    written = Counter(word for proposal in line for word in words_of(proposal.text))
    found = Counter(word for proposal in line for word in distinct_words(proposal.text))

    def total_score(proposal: Proposal) -> float:
        voted = sum(votes.words.get(word, 0.0) for word in sorted(words_of(proposal.text)) if not written[word])
        wanted = sum(not found[word] for word in votes.wanted & distinct_words(proposal.text))
        return proposal.score + _VOTE_BONUS * voted + _QUERY_BONUS * wanted

    for index, candidates in enumerate(proposals):
        written.subtract(words_of(line[index].text))
        found.subtract(distinct_words(line[index].text))
        line[index] = max(candidates, key=total_score)
        written.update(words_of(line[index].text))
        found.update(distinct_words(line[index].text))
    return line


class Revise(DecodingMethod):
    name = "revise"
    kinds = ("query",)
    rate_factor = 0.6

    _frozen_teacher: Policy | None = None
    _teacher_weights: dict[str, Tensor] | None = None

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[LineTarget]:
        self._votes = count_votes(feedback, self.settings.normalise_ratings)
        targets = [LineTarget(records, RewardContext(source)) for source, records in by_source(feedback).items()]
        why = "in a second round the model translates anew, towards the words searched for, and learns the result"
        return MethodData(self, "source", why, targets)

    def prepare(self, builder: ExampleBuilder, target: LineTarget) -> list[LineItem]:
        self._ratio = builder.ratio
        return [split_line(builder, target.records, target.context)]

    def loss(self, step: Step, batch: Sequence[LineItem]) -> Tensor:
        return distillation_loss(step, batch, self.decoded(step, batch))

    def decode(self, step: Step, batch: Sequence[LineItem]) -> list[list[list[int]]]:
        """Return the best of several proposals for each sentence."""
        teacher = self._teacher(step.policy)
        votes = [self._votes[item.context.source] for item in batch]
        by_line = [decoding_biases(teacher.vocabulary, line_votes) for line_votes in votes]
        sentences = [sentence for item in batch for sentence in item.split.sentences]
        biases = [line_biases for item, line_biases in zip(batch, by_line, strict=True) for _ in item.split.sentences]
        proposals = iter(propose(teacher, sentences, biases, self._ratio, step.generator))
        chosen, changed = [], []
        for item, line_votes in zip(batch, votes, strict=True):
            candidates = list(islice(proposals, len(item.split.sentences)))
            line = choose_proposals(candidates, line_votes)
            chosen.append([proposal.output.ids for proposal in line])
            changed += [proposal is not options[0] for proposal, options in zip(line, candidates, strict=True)]
        step.log("Share of sentences revised", torch.tensor(changed))
        return chosen

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"teacher": self._teacher_weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._teacher_weights = state["teacher"]

    def _teacher(self, policy: Policy) -> Policy:
        """Return the model as it was when the round began. A model that learns from its latest outputs drifts."""
        if self._frozen_teacher is None:
            self._frozen_teacher = policy.frozen_copy()
            weights = dict(self._frozen_teacher.model.named_parameters())
            for name, value in (self._teacher_weights or {}).items():
                weights[name].copy_(value)
            trained = (name for name, weight in policy.model.named_parameters() if weight.requires_grad)
            self._teacher_weights = {name: weights[name] for name in trained}
        return self._frozen_teacher
