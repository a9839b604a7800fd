import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtalk.text.icu import icu_warning, split_icu
from backtalk.text.icu_syntax import Argument, Count, Quoted, parse
from backtalk.text.plurals import plural_rule

FILES = "We moved {n, plural, one {# file} other {# files}} today."


def sentences(text):
    """Return the pieces, without those that have a sample number."""
    return [piece for piece in split_icu(text, "en", "de").pieces if not re.search(r"\b\d", piece)]


def translated(text, translate, target="de"):
    split = split_icu(text, "en", target)
    function = translate if callable(translate) else lambda piece: translate.get(piece, piece)
    return split.join([function(piece) for piece in split.pieces])


def formatted(message, values, language):
    """Return what a user would see."""
    parts = []
    for node in message:
        if isinstance(node, str | Quoted):
            parts.append(getattr(node, "text", node))
        elif isinstance(node, Argument | Count):
            parts.append(str(values[node.name] - node.offset if isinstance(node, Count) else values[node.name]))
        else:
            value = values[node.name]
            keys = [value] if node.kind == "select" else [f"={value}", plural_rule(language)(abs(value - node.offset))]
            branch = next(node.branches[key] for key in [*keys, "other"] if key in node.branches)
            parts.append(formatted(branch, values, language))
    return "".join(parts)


@pytest.mark.parametrize("text", ["Hello {name}", "{total, number} left", "plural, select, {"])
def test_a_text_without_a_choice_is_not_split(text):
    assert split_icu(text, "en", "de") is None
    assert icu_warning(text, "en", "de") is None


def test_each_branch_is_a_whole_sentence_and_common_words_move_out_again():
    german = {
        "We moved 1 file today.": "Wir haben heute 1 Datei verschoben.",
        "We moved 13 files today.": "Wir haben heute 13 Dateien verschoben.",
    }
    assert split_icu(FILES, "en", "de").pieces[1::2] == list(german)
    assert translated(FILES, german) == "Wir haben heute {n, plural, one {# Datei} other {# Dateien}} verschoben."


def test_whole_sentences_stay_in_their_branches_with_their_layout():
    text = "{n, plural,\n  =0 {We sold none.}\n  one {We sold # hat.}\n  other {We sold # hats.}\n}"
    assert translated(text, lambda piece: piece.replace("sold", "lost")) == text.replace("sold", "lost")


def test_the_target_languages_forms_are_made_from_sample_numbers():
    russian = {"1 file": "1 файл", "22 files": "22 файла", "13 files": "13 файлов", "2.5 files": "2,5 файла"}
    assert translated("{n, plural, one {# file} other {# files}}", russian, "ru") == (
        "{n, plural, one {# файл} few {# файла} many {# файлов} other {# файла}}"
    )


def test_a_sample_that_is_spelled_out_gives_way_to_the_variable():
    russian = {"1 file": "один файл", "{n} file": "{n} файл"}
    assert "one {# файл}" in translated("{n, plural, one {# file} other {# files}}", russian, "ru")


def test_a_sample_is_never_a_number_that_the_text_has():
    result = translated("{n, plural, one {# of 22} other {# of 22}}", lambda piece: piece.replace("of", "из"), "ru")
    assert "few {# из 22}" in result


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("de", "one {A HAT} other {# HATS}"),
        ("ja", "=1 {A HAT} other {# HATS}"),
        ("fr", "=1 {A HAT} one {# HATS} many {# HATS} other {# HATS}"),
        ("ru", "=1 {A HAT} one {# HATS} few {# HATS} many {# HATS} other {# HATS}"),
    ],
)
def test_wording_for_exactly_one_is_not_used_for_other_numbers(target, expected):
    def capitals(piece):
        return piece.upper().replace("{N}", "{n}")

    assert translated("{n, plural, one {a hat} other {# hats}}", capitals, target) == f"{{n, plural, {expected}}}"


def test_ordinals_get_the_target_languages_categories():
    text = "Your {n, selectordinal, one {#st} two {#nd} few {#rd} other {#th}} visit"
    assert translated(text, {"Your 13th visit": "Ihr 13. Besuch"}) == "{n, selectordinal, other {Ihr #. Besuch}}"


def test_two_choices_on_one_variable_agree():
    text = "There {n, plural, one {is} other {are}} {n, plural, =0 {no seats} one {# seat} other {# seats}}."
    assert sentences(text) == ["There are no seats.", "There is {n} seat.", "There are {n} seats."]


def test_apostrophes_and_signs_of_a_translation_are_escaped():
    french = {"1 tool of {who}": "l'outil #1 d'{who}", "13 tools of {who}": "13 } outils d'{who} l'"}
    assert translated("{n, plural, one {# tool of {who}} other {# tools of {who}}}", french) == (
        "{n, plural, one {l'outil '#'# d''{who}} other {# '}' outils d''{who} l''}}"
    )


def test_each_branch_closes_the_tags_that_it_opens():
    german = {"<b>1 day</b> left": "Noch <b>1 Tag</b> frei", "<b>13 days</b> left": "Noch <b>13 Tage frei</b>"}
    assert translated("<b>{n, plural, one {# day} other {# days}}</b> left", german) == (
        "Noch {n, plural, one {<b># Tag</b> frei} other {<b># Tage frei</b>}}"
    )


def test_past_the_limit_of_combinations_each_branch_is_translated_alone():
    text = " and ".join(f"{{n{at}, plural, one {{# cat}} other {{# cats}}}}" for at in range(40))
    assert len(sentences(text)) == 81
    assert translated(text, lambda piece: piece.replace("cat", "dog")) == text.replace("cat", "dog")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{n, plural, one {# hat} other {# hats}", "not closed"),
        ("{n, plural, other {# hats}}}", "too many"),
        ("{n, select, other {" * 5000, "nested over 8"),
        ("{n, select, " + "".join(f"k{at} {{hat}}" for at in range(400)) + "}", "over 300 branches"),
    ],
    ids=range(4),
)
def test_a_message_that_cannot_be_read_gets_a_warning(text, cause):
    assert split_icu(text, "en", "de") is None
    assert cause in icu_warning(text, "en", "de")


def _choices(inner):
    return st.one_of(
        st.builds("{{a, plural, =0 {{{}}} one {{{}}} other {{{}}}}}".format, inner, inner, inner),
        st.builds("{{b,plural,offset:1 one{{#{}}}other{{{}#}}}}".format, inner, inner),
        st.builds("{{c, select, she {{{}}} other {{{}}}}}".format, inner, inner),
    )


_WORDS = st.sampled_from(["cat", " ", "it's ", "''", "'{x}' ", "#", "{who}", "{a}", "<b>cat</b>", ", 13 ", "\n"])
_MESSAGES = st.recursive(_WORDS, lambda inner: st.lists(inner | _choices(inner), max_size=3).map("".join), max_leaves=8)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.tuples(_MESSAGES, _choices(_MESSAGES), _MESSAGES), st.sampled_from(["de", "ru", "ar", "ja"]))
def test_the_translation_says_what_the_source_says_for_every_value(parts, target):
    text = "cat " + "".join(parts)
    assert translated(text, lambda piece: piece, target) == text
    source, result = parse(text), parse(translated(text, lambda piece: re.sub("cat", "l'chat", piece), target))
    for a in (0, 1, 5, 22) if target == "de" else (0, 5, 22):
        for b, c in ((2 if target == "de" else 4, "she"), (6, "he")):
            values = {"a": a, "b": b, "c": c, "who": "Kim"}
            assert formatted(result, values, target) == formatted(source, values, "en").replace("cat", "l'chat")
