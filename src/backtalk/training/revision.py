"""Writing a better translation of a line than the one that was shown, guided by the votes on its words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

import torch
from rapidfuzz.distance import Indel

from backtalk.feedback.votes import Votes, words_of
from backtalk.models.decoding import Output
from backtalk.models.policy import Policy
from backtalk.models.steering import Pull, Steer
from backtalk.models.vocabulary import Vocabulary
from backtalk.text.symptoms import is_copy, is_repeating, loses_numbers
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


def steers_for(vocabulary: Vocabulary, votes: Votes) -> list[Steer]:
    def spell(*words: str) -> tuple[tuple[int, ...], ...]:
        spellings = [vocabulary.encode_target(space + word) for word in words for space in ("", " ")]
        return tuple(dict.fromkeys(tuple(tokens.ids) for tokens in spellings if tokens.ids and all(tokens.learnable)))

    usable = (word for word, vote in votes.words.items() if vote and word.isalnum() and len(word) <= _MAX_WORD_LENGTH)
    voted = [(spell(word), votes.words[word]) for word in islice(usable, _MAX_VOTED)]
    searched = sorted(word for word in votes.wanted if len(word) <= _MAX_WORD_LENGTH)
    wanted = [spell(word, word.capitalize()) for word in searched[:_MAX_WANTED]]
    return [
        Steer(
            [Pull(spellings, nats * vote) for spellings, vote in voted if nats]
            + [Pull(spellings, wanted_nats) for spellings in wanted if wanted_nats],
            temperature,
        )
        for nats, wanted_nats, temperature in PROPOSALS
    ]


def propose(
    policy: Policy,
    sentences: Sequence[str],
    steers: Sequence[Sequence[Steer]],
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
