import pytest

from backtalk.text.defects import find_defect, loses_numbers
from backtalk.text.edits import word_edits
from backtalk.text.languages import find_tag
from backtalk.text.source_keys import source_key

SOURCE = "Where is the parcel that I ordered last week?"


@pytest.mark.parametrize(
    ("suggestion", "reason"),
    [
        ("aaaaaa", "repeats itself"),
        ("sehr gut, sehr gut, sehr gut, sehr gut", "repeats itself"),
        (SOURCE.upper(), "is a copy of the source"),
        ("Où est le colis que j'ai commandé la semaine dernière ?", "is in the wrong language"),
        ("...", "is empty"),
        ("Wo", "is far too short or long for its source"),
        ("Wo ist das Paket, das ich letzte Woche bestellt habe?", None),
    ],
)
def test_junk_is_named(suggestion, reason):
    assert find_defect(SOURCE, suggestion, "de") == reason


@pytest.mark.parametrize(
    ("source", "text"), [("iPhone 15 Pro Max", "iPhone 15 Pro Max"), ("OK", "OK"), ("1000000 boats", "1000000 Boote")]
)
def test_names_and_numbers_are_not_junk(source, text):
    assert find_defect(source, text, "de") is None


@pytest.mark.parametrize(
    ("source", "text", "lost"),
    [
        ("It costs $1,250.50", "Es kostet 1.250,50 $", False),
        ("2 seats at 9:00 pm", "zwei Plätze um 21 Uhr", False),
        ("Room ٣٤٥", "Zimmer 345", False),
        ("It costs $89", "Es kostet 98 $", True),
    ],
)
def test_numbers_may_change_their_form_but_not_their_value(source, text, lost):
    assert loses_numbers(source, text) == lost


def test_case_punctuation_and_spacing_do_not_change_the_source_key():
    assert source_key("Café  open?") == source_key("cafe\u0301 OPEN") != source_key("café opens")
    assert source_key("Hello, world!") == "b94d27b9934d3e08a52e52d7da7dabfa"


@pytest.mark.parametrize(
    ("code", "tag"),
    [
        ("de", "deu_Latn"),
        ("de-CH", "deu_Latn"),
        ("zh", "zho_Hans"),
        ("zh-TW", "zho_Hant"),
        ("ar", "arb_Arab"),
        ("fi", None),
    ],
)
def test_codes_map_to_a_models_tags(code, tag):
    assert find_tag(code, ["deu_Latn", "zho_Hant", "zho_Hans", "arb_Latn", "arb_Arab"]) == tag


def test_word_edits_give_both_sides():
    before, after = "Sie sehen das Rad.", "du siehst das rote Rad."
    edits = [(before[slice(*old)], after[slice(*new)]) for old, new in word_edits(before, after)]
    assert edits == [("Sie sehen", "du siehst"), ("", "rote")]
