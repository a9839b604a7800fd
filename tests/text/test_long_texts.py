"""Texts at or over the length limit of a field, on which an algorithm with quadratic time would take many seconds."""

import random
import unicodedata
from itertools import product

import pytest
import regex
import torch

from backtalk.feedback.queries import query_matches, query_recall
from backtalk.feedback.record import Span
from backtalk.feedback.word_votes import WordVotes
from backtalk.learning.editing.marker import _surprise_features
from backtalk.learning.methods.revise import Proposal, choose_proposals, decoding_biases
from backtalk.learning.simulation.raters import mark_by_substrings
from backtalk.learning.training.examples import ExampleBuilder, Target
from backtalk.text.edits import common_run_lengths
from backtalk.text.masking import mask_source, mask_target
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.sentences import pair_sentences
from backtalk.text.source_keys import normalise
from backtalk.text.words import GRAPHEME, find_words, mark_words

find = PlaceholderFinder()
WORDS = ["".join(letters) for letters in product("abcdefghij", repeat=4)]


@pytest.mark.parametrize(
    "unit", ["{", "{a", "<", "<a ", "<!--", "<%", "<% a", "%<a", "% ", "%(", "&", "a@", "a.", "(", "["]
)
def test_a_placeholder_is_found_after_a_long_run_of_unfinished_ones(unit):
    assert [found.text for found in find(unit * (50_000 // len(unit)) + "\n{name}")] == ["{name}"]


def test_braces_are_one_placeholder_up_to_twelve_deep():
    nested = "{" * 12 + "a" + "}" * 12
    assert [found.text for found in find(f"{nested} {{{nested}}}")] == [nested, nested]


def test_each_flag_of_a_long_run_is_one_sign():
    flags = "🇩🇪" * 50_000
    assert (
        [word[0] for word in find_words(flags, signs=True)] == [found.text for found in find(flags)] == ["🇩🇪"] * 50_000
    )


def test_graphemes_are_those_of_unicode():
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices("🇩🇪🇩🇪a\u0301\u200d\u0600😊 ", k=10))
        assert regex.findall(GRAPHEME, text) == regex.findall(r"\X", text)


def test_a_long_run_of_combining_marks_is_normalised_as_unicode_says():
    assert normalise("x" + "\u0301\u0316" * 100_000) == "x" + "\u0316" * 100_000 + "\u0301" * 100_000
    rng = random.Random(0)
    for _ in range(200):
        text = "a" + "".join(rng.choices("\u0301\u0316\u0323\u0344\u0f73\u093e\uff9e", k=40))
        assert normalise(text) == unicodedata.normalize("NFKC", text)


def test_thousands_of_ranges_mark_their_words():
    ranges = [(start, start + 1) for start in range(0, 50_000, 2)]
    assert [marked for _, marked in mark_words("!" * 50_000, ranges[::-1])] == [True, False] * 25_000


def test_an_empty_range_marks_a_word_only_from_inside():
    assert [marked for _, marked in mark_words("ab cd ef", [(0, 0), (2, 2), (4, 4)])] == [False, True, False]


def test_thousands_of_placeholders_in_another_order_get_their_tokens():
    numbers = range(20_000)
    source, text = (" ".join(f"{{{number}}}" for number in order) for order in (numbers, numbers[::-1]))
    masked = mask_source(source, 0, len(source), find(source))
    assert mask_target(text, 0, len(text), find(text), masked).text.split() == masked.text.split()[::-1]


def test_thousands_of_sentences_are_paired_one_to_one():
    pairs = pair_sentences(["a"] * 25_000, ["b"] * 25_000, 1.0, omissions=True)
    assert pairs == [(range(at, at + 1),) * 2 for at in range(25_000)]


@pytest.mark.slow
def test_a_thousand_errors_over_thousands_of_sentences_mark_each_by_the_worst(load_tiny):
    text = "Go on. " * 3000
    errors = (
        *(Span(start=0, end=len(text) - back, severity="minor") for back in range(999)),
        Span(start=7, end=21, severity="critical"),
    )
    examples = ExampleBuilder(load_tiny("t5"), ())(Target((0,), text, text, False, errors))
    assert [set(example.severity[:-1]) for example in examples] == [{0.5}, {2.0}, {2.0}, *[{0.5}] * 2997]
    assert all(set(example.span[:-1]) == {1} for example in examples)


@pytest.mark.parametrize("soft", [False, True])
def test_a_query_of_thousands_of_words_is_matched_exactly(soft):
    assert query_recall(" ".join(WORDS), " ".join(WORDS[::2]), soft=soft) == 0.5


def test_a_soft_match_is_the_first_word_that_is_near_enough():
    translation = "z " * 20_000 + "cat bicycles cart car bicycle"
    found = query_matches("car bicyle ca", translation, soft=True)
    assert [translation[start:end] for start, end in found] == ["bicycles", "cart"]


def test_common_runs_are_those_that_a_plain_search_finds():
    rng = random.Random(0)
    for _ in range(500):
        text, other = ("".join(rng.choices("aab", k=rng.randint(0, 14))) for _ in range(2))
        ends = range(1, len(text) + 1)
        expected = [max(size for size in range(end + 1) if text[end - size : end] in other) for end in ends]
        assert common_run_lengths(text, other) == expected


def test_all_but_the_longest_common_run_is_marked_in_one_repeated_word():
    assert mark_by_substrings("a " * 20_000 + "b a", "a " * 10_000) == [(40_000, 40_003)]


def test_a_word_is_wanted_once_in_thousands_of_sentences():
    plain, wanted = Proposal(None, "ein Rad", 1.0), Proposal(None, "ein Fahrrad", 0.0)
    assert choose_proposals([[plain, wanted]] * 5000, WordVotes(wanted={"fahrrad"})) == [wanted, *[plain] * 4999]


def test_thousands_of_votes_bias_a_limited_number_of_words(load_tiny):
    steers = decoding_biases(load_tiny("t5").vocabulary, WordVotes(dict.fromkeys(WORDS, 1.0), set(WORDS)))
    assert max(len(steer.word_biases) for steer in steers) == 1100


def test_each_of_thousands_of_words_gets_the_surprisal_of_its_tokens():
    words, tokens = ([(start, start + size) for start in range(0, 20_000, size)] for size in (2, 1))
    surprise = torch.tensor([[1.0], [3.0]]).repeat(10_000, 6)
    expected = torch.tensor([4.0, 4, 4, 3, 3, 3, 3, 3, 3, 2]).log1p().expand(10_000, 10)
    torch.testing.assert_close(_surprise_features(words, (tokens, -surprise)), expected)
