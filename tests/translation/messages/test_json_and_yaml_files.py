import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from backtalk import InputError

RUSSIAN = {"1 hat": "1 шляпа", "22 hats": "22 шляпы", "13 hats": "13 шляп", "2.5 hats": "2,5 шляпы"}


def loaded(text, version=(1, 2)):
    yaml = YAML(typ="safe", pure=True)
    yaml.version = version
    return yaml.load(str(text))


def test_only_the_texts_of_json_change(translate_file):
    text = (
        '{ // the menu\r\n\t"bell" :"@bell", "n": 1.50, "on": true, "list": ["@seat", null, {"x": "@tyre"},],\r\n'
        '\t/* "bell" */ "url": "https:\\/\\/example.com/bell", "tint": "#beaded", "day": "DD.MM.YYYY", "": ""\r\n}'
    )
    expected = text.replace("@bell", "BELL").replace("@seat", "SEAT").replace("@tyre", "TYRE")
    source = text.replace("@bell", "Bell").replace("@seat", "Seat").replace("@tyre", "Tyre")
    assert translate_file("a.json", source) == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            {"@@locale": "en", "go": "Go", "@go": {"description": "Go", "placeholders": {"n": {"type": "int"}}}},
            {"@@locale": "de", "go": "GO", "@go": {"description": "Go", "placeholders": {"n": {"type": "int"}}}},
        ),
        (
            {"hi": {"message": "Hi $user$", "description": "Hi", "placeholders": {"user": {"example": "Kim"}}}},
            {"hi": {"message": "HI $user$", "description": "Hi", "placeholders": {"user": {"example": "Kim"}}}},
        ),
        (
            {"title": "Go", "error": {"message": "Stop", "description": "Wait"}},
            {"title": "GO", "error": {"message": "STOP", "description": "WAIT"}},
        ),
        ([{"id": "go", "defaultMessage": "Go"}], [{"id": "go", "defaultMessage": "GO"}]),
        ({"locale": "en-US", "translations": {"1": "Go"}}, {"locale": "de", "translations": {"1": "GO"}}),
        ({"a": "Use $t(common.bell) or @:menu.seat"}, {"a": "USE $t(common.bell) OR @:menu.seat"}),
        ({"a": "No hats | {n} hats"}, {"a": "NO HATS | {n} HATS"}),
        ({"a": "Buy {n, plural, one {# hat} other {# hats}}"}, {"a": "BUY {n, plural, one {# HAT} other {# HATS}}"}),
    ],
    ids=["arb", "extension", "ordinary", "formatjs", "angular", "references", "bars", "icu"],
)
def test_the_conventions_of_message_libraries_are_followed(translate_file, before, after):
    assert translate_file("a.json", json.dumps(before)) == json.dumps(after)


def test_laravels_numbers_stay_before_their_form(translate_file):
    result = translate_file(
        "a.json", '{"a": "{0} No hats|[1,19] Some hats|[20,*] Many hats"}', lambda text: " ".join(text.split()[::-1])
    )
    assert result == '{"a": "{0} hats No|[1,19] hats Some|[20,*] hats Many"}'


def test_i18next_gets_the_target_languages_plural_keys(translate_file):
    before = {"hat_one": "One hat", "hat_other": "{{count}} hats", "size_other": "Other"}
    forms = {"one": "шляпа", "few": "шляпы", "many": "шляп", "other": "шляпы"}
    after = {f"hat_{form}": f"{{{{count}}}} {word}" for form, word in forms.items()} | {"size_other": "Other"}
    assert translate_file("a.json", json.dumps(before, indent=2), RUSSIAN, "ru") == json.dumps(
        after, indent=2, ensure_ascii=False
    )


def test_rails_gets_its_root_key_and_plural_keys(translate_file):
    text = 'en:\n  hats:\n    one: "%{count} hat"\n    other: "%{count} hats" # many\n  b: {one: cap, other: caps}\n'
    assert translate_file(
        "en.yml", text, RUSSIAN | {"caps": "шляпы", "cap": "шляпа", "Caps": "шляпы", "Cap": "шляпа"}, "ru"
    ) == (
        'ru:\n  hats:\n    one: "%{count} шляпа"\n    few: "%{count} шляпы"\n    many: "%{count} шляп"\n'
        '    other: "%{count} шляпы" # many\n  b: {one: шляпа, few: шляпы, many: шляпы, other: шляпы}\n'
    )
    assert translate_file("en.yml", "en:\n  a: Go\n", target="no") == '"no":\n  a: GO\n'


def test_only_the_texts_of_yaml_change(translate_file):
    text = """\
# Bell
---
base: &base
  bell:   &b Bell   # Bell
  quoted: 'Bell'
  tagged: !!str Bell
more:
  <<: *base
  again: *b
  others: [12, true, no, ~, 2026-01-31, :day, !ruby/symbol word, "%-d %B, %H:%M", "%u%n"]
  lines: |  # kept
    Bell.

      Bell.

  folded: >-
    Bell
  list:
  - Bell
---
last: "Bell"
"""
    expected = text.replace("Bell", "BELL").replace("# BELL", "# Bell")
    assert translate_file("a.yml", text) == expected
    assert translate_file("a.yml", text.replace("\n", "\r\n")) == expected.replace("\n", "\r\n")


@pytest.mark.parametrize(
    "translation", ["No", "null", "12", "1:30", "Achtung: neu", "a #b", "- a", "*a", "l'a", "a, b", "Ja:"]
)
def test_a_translation_that_yaml_would_misread_is_quoted(translate_file, translation):
    text = "a: Word\nb: [Word, 'Word']\nc: >-\n  Word\n"
    result = translate_file("a.yml", text, lambda sentence: translation)
    for version in ((1, 1), (1, 2)):
        assert loaded(result, version) == {"a": translation, "b": [translation] * 2, "c": translation}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{\n"a": "Go"\n"b": "Go"}', "line 3: is not valid JSON"),
        ("a.json", "[" * 200 + "]" * 200, "nested more than 100"),
        ("a.json", "[" * 200_000, "nested more than 100"),
        ("a.json", '{"a": 1}', "none of its values is a text"),
        ("a.json", '{"a": "\\ud800"}', "not a character"),
        ("a.arb", '{"@@locale": "fr", "a": "Aller"}', "gives its language as `fr`"),
        ("a.yml", "de:\n  a: Los", "gives its language as `de`"),
        ("a.yml", "en:\n  a: Go\nfr:\n  a: Aller", r"several languages \(en, fr\)"),
        ("a.yml", "a: Go\nb: %{name} goes", "line 2: is not valid YAML"),
        ("a.yml", "a: *b", "has no anchor"),
        ("a.yml", "[" * 120 + "]" * 120, "nested more than 100"),
    ],
    ids=range(11),
)
def test_a_broken_or_foreign_file_is_refused(translate_file, name, text, cause):
    with pytest.raises(InputError, match=cause):
        translate_file(name, text)


_PARTS = ["Go", " on", "\n", "\n x", ": x", " #", "'", '"', "\\", "|", "{n}", "é😀", "//", ",]"]
_TEXTS = st.lists(st.sampled_from(_PARTS), max_size=5).map(lambda parts: "Go." + "".join(parts))
_KEYS = st.sampled_from(["bell", "Go", "a b", "yes", "1", "é:"])
_TREES = st.recursive(
    _TEXTS | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=6,
).map(lambda tree: {"first": "Go", "rest": tree})


def _replaced(tree):
    if isinstance(tree, dict):
        return {key: _replaced(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return list(map(_replaced, tree))
    return tree.replace("Go", "Geh") if isinstance(tree, str) else tree


@settings(derandomize=True, deadline=None, max_examples=60)
@given(_TREES, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_a_copying_engine_returns_the_same_json(translate_file, tree, indent, ensure_ascii):
    text = json.dumps(tree, indent=indent, ensure_ascii=ensure_ascii)
    assert translate_file("a.json", text, str) == text
    assert json.loads(translate_file("a.json", text, {"Go": "Geh"})) == _replaced(tree)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(_TREES, st.sampled_from([None, "'", '"', "|", ">"]), st.booleans())
def test_a_copying_engine_returns_the_same_yaml(translate_file, tree, style, flow):
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_style, yaml.default_flow_style = style, flow
    yaml.dump(tree, stream)
    text = stream.getvalue()
    assert translate_file("a.yml", text, str) == text
    assert loaded(translate_file("a.yml", text, {"Go": "Geh"})) == _replaced(loaded(text))
