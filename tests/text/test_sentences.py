import pytest

from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.sentences import pair_sentences, split_sentences

find = PlaceholderFinder()


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["great.", "and the total?", "thanks!"]),
        ("en", ["Dr. Smith and mr. Lee pay $3.50 at 9 a.m. in the U.S. store."]),
        ("en", ["It is 20 EUR excl. VAT, or 24 EUR (Incl. VAT).", "Thanks."]),
        ("de", ["Es sind 20 EUR zzgl. Versand, oder 24 EUR inkl. Versand.", "Danke."]),
        ("en", ["We take max. 3 days, Mon. to Fri. only.", "Ask Max.", "It takes 5 min.", "Sit in the sun.", "ok"]),
        ("en", ["no.", "Take No. 5 instead."]),
        ("en", ['"Really?" she asked.', "Well... maybe."]),
        ("en", ['He said "go."', "We went."]),
        ("en", ["See https://example.com/a.B?c.", 'Use <a title="A. B">this</a> one.']),
        ("de", ["Am 28. November kommt z. B. Post.", "Gut."]),
        ("zh", ["你好。", "再见！"]),
    ],
)
def test_lines_split_where_a_reader_would_split_them(language, sentences):
    line = " ".join(sentences)
    assert [line[start:end] for start, end in split_sentences(line, language, find(line))] == sentences


def test_block_tags_and_line_breaks_end_a_sentence():
    line = "<li>One</li><li>Two</li>\nThree"
    assert [line[start:end] for start, end in split_sentences(line, "en", find(line))] == ["One", "Two", "Three"]


@pytest.mark.parametrize(
    "placeholder",
    [
        *"%s %1$s %(name)s %.2f %@ {0} {{a.b}} ${total} %{n} &amp; </b> <0> 👨‍👩‍👧 🇩🇪 👍🏽 1️⃣".split(),  # noqa: SIM905
        '<x id="1"/>',
        "<input disabled>",
        "{n, plural, one {# item} other {# items}}",
        "https://example.com/a_(b)?c=1&d=2",
        "www.example.com",
        "first.last+tag@mail.example.com",
    ],
)
def test_placeholders_are_found_whole(placeholder):
    assert [found.text for found in find(f"Take ({placeholder}), and {placeholder}.")] == [placeholder] * 2


@pytest.mark.parametrize("text", ["50% sure, 20%discount", "a < b and c > d", "AT&T", "I <3 it", "@ noon"])
def test_ordinary_text_holds_no_placeholder(text):
    assert find(text) == []


def paired(source, target, omissions=False):
    return [(list(left), list(right)) for left, right in pair_sentences(source, target, 1.15, omissions=omissions)]


def test_merged_and_split_sentences_are_paired_together():
    source = ["Ok.", "We will send it today.", "Would you like a receipt for the order?"]
    target = ["Ok, wir senden es heute.", "Möchten Sie einen Beleg für die Bestellung?"]
    assert paired(source, target) == [([0, 1], [0]), ([2], [1])]
    assert paired(target, source) == [([0], [0, 1]), ([1], [2])]


def test_a_sentence_that_a_model_skipped_gets_no_pair():
    source, target = ["I will book the appointment now.", "Do you need the address?"], ["Ich buche den Termin jetzt."]
    assert paired(source, target, omissions=True) == [([0], [0])]
    assert paired(source, target) == [([0, 1], [0])]


def test_sentences_that_cannot_be_paired_stay_whole():
    assert paired(["One."], ["Eins."] * 5) == [([0], [0, 1, 2, 3, 4])]
