"""Plain text is not searched for placeholders, and that must never change what is found."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from backtalk.text.markup_patterns import NOT_PLAIN
from backtalk.text.placeholders import PlaceholderFinder

PARTS = [*"aZéж中ℹ1 ,!?'’.:-", " ", "www", "txt", "C", "http", "--"]
# A control token that is plain text turns the shortcut off.
QUICK, THOROUGH = PlaceholderFinder(), PlaceholderFinder(["</s>", "qqq"])


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PARTS), max_size=6).map("".join))
@example("-v")
@example("- a")
@example("a :b")
@example("a.txt")
@example("ℹ")
def test_the_shortcut_finds_the_same_placeholders(text):
    assert QUICK(text) == THOROUGH(text)


def test_ordinary_sentences_take_the_shortcut():
    assert not NOT_PLAIN.search(" Note: it’s a well-known café, isn't it? We open at 9.")


def test_a_control_token_of_letters_is_found_in_plain_text():
    assert [each.text for each in THOROUGH("say qqq now")] == ["qqq"]
