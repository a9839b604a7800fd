import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtalk.models.converted.converting import convert
from backtalk.models.converted.decoder import ConvertedTranslator
from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions
from backtalk.models.translator import Translator


class Scripted(Translator):
    """Applies a function where a model would translate."""

    def __init__(self, vocabulary, rewrite, language="de"):
        super().__init__(vocabulary, "en", language, 60)
        self.rewrite, self.seen = rewrite, []

    def decode_sentences(self, sentences, beam, advance):
        self.seen += sentences
        return [(self.rewrite(sentence), True) for sentence in sentences]

    def __call__(self, line):
        return self.translate([line])[0]


@pytest.fixture(scope="module")
def vocabulary(tiny_folder):
    return load_policy(str(tiny_folder("t5")), LoadOptions("en", "de")).vocabulary


def test_eight_sentences_on_a_line_are_each_translated(vocabulary):
    sentences = [f"You see car {letter * 2}!" for letter in "abcdefgh"]
    translator = Scripted(vocabulary, str.upper)
    assert translator("  ".join(sentences)).text == "  ".join(sentences).upper()
    assert translator.seen == sentences


@pytest.mark.parametrize("line", [" ".join(f"word{n}" for n in range(400)), "ab" * 900, "the car, " * 200 + "%s end"])
def test_an_endless_sentence_is_split_aloud_and_nothing_is_cut(vocabulary, line):
    translator = Scripted(vocabulary, lambda text: text)
    translation = translator(line)
    assert translation.split
    assert translation.text.replace(" ", "") == line.replace(" ", "")
    assert all(map(translator.fits, translator.seen))


PIECES = [
    "car",
    "Red",
    " ",
    "  ",
    ". ",
    "? ",
    ",",
    "\t",
    "<b>",
    "</b>",
    "<br>",
    "%s",
    "{n}",
    "😊",
    "ñ",
    "5",
    "X1",
    "</s>",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_model_that_copies_gives_back_the_line(vocabulary, line):
    translation = Scripted(vocabulary, lambda text: text)(line)
    assert (translation.text, translation.repaired) == (line, False)


@given(st.text(max_size=40))
def test_any_text_keeps_its_characters(vocabulary, line):
    assert Scripted(vocabulary, lambda text: text)(line).text.replace(" ", "") == line.replace(" ", "")


@pytest.mark.parametrize(
    ("line", "output", "expected", "repaired"),
    [
        ("Send {a} to {b} now", "An X2 geht X1", "An {b} geht {a}", False),
        ("Send {a} to {b} now", "Sende an X2 jetzt", "Sende {a} an {b} jetzt", True),
        ("Send {a} now", "X1 X1 jetzt", "{a} jetzt", True),
        ("Go <b>{a}</b> or <i>{b}</i> now", "X2 oder X1 nun", "<i>{b}</i> oder <b>{a}</b> nun", False),
        ("The X1 costs %d", "Der X1 kostet X2", "Der X1 kostet %d", False),
        ("<p>Hello 😊</p>", "Hallo", "<p>Hallo 😊</p>", False),
    ],
)
def test_placeholders_are_put_back_where_they_belong(vocabulary, line, output, expected, repaired):
    translation = Scripted(vocabulary, lambda text: output)(line)
    assert (translation.text, translation.repaired) == (expected, repaired)


def test_sentences_are_joined_as_the_target_language_joins_them(vocabulary):
    assert Scripted(vocabulary, lambda text: "好。", "zh")("Good. Fine.").text == "好。好。"


@pytest.mark.parametrize("unit", ["{", "a%s", "Go %s. ", "word ", "🇩🇪"])
def test_a_line_of_50_000_characters_is_tokenised_a_few_times_and_comes_back_whole(vocabulary, unit, monkeypatch):
    line, lengths, encode = "a " + unit * (50_000 // len(unit)), [], vocabulary.encode_source
    monkeypatch.setattr(vocabulary, "encode_source", lambda text: lengths.append(len(text)) or encode(text))
    translator = Scripted(vocabulary, lambda text: text)
    assert translator(line).text.replace(" ", "") == line.replace(" ", "")
    assert sum(lengths) < 20 * len(line)
    assert all(map(translator.fits, translator.seen))


def test_a_very_long_tag_is_put_back(vocabulary):
    line = f"Go <{'a' * 100_000}/> on"
    assert Scripted(vocabulary, lambda text: text)(line).text == line


@pytest.mark.parametrize("family", ["t5", "marian", "llama"])
def test_no_line_spoils_its_batch(family, load_tiny, tmp_path):
    policy = load_tiny(family)
    policy.max_target_tokens = 12
    convert(policy, tmp_path, "float32")
    wordless = ["", " \n\t", "%s {a}<b>", "\ue000\ue001", "\ud800", "\0", "\u200b", policy.vocabulary.control_tokens[0]]
    odd = [*(f"a{text}b %s" for text in wordless), "\u3164", "a" + "\u0301" * 900, "a" + " " * 3000 + "b"]
    for translator in policy, ConvertedTranslator(tmp_path):
        translations = translator.translate([*wordless, *odd])
        assert [translation.text for translation in translations[: len(wordless)]] == wordless
        assert all(
            "%s" in each.text for line, each in zip(odd, translations[len(wordless) :], strict=True) if "%s" in line
        )
