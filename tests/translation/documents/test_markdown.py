import re

import pytest
from documents import WORDS, accented, copy, translated
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from backtalk import InputError

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SPANS = st.one_of(
    WORDS,
    st.builds(
        str.format,
        st.sampled_from(["*{}*", "**{}**", "_{}_", "~~{}~~", "[{}](a/b.md)", "[{}][ref]", "<b>{}</b>", "![{}](a.png)"]),
        WORDS,
    ),
    st.sampled_from(["`a b`", "<https://a.example>", "\\*", "&lt;", "[ref]", "[**a cat**](<a b>)"]),
)
LINES = st.lists(SPANS, min_size=1, max_size=4).map(" ".join)
LAYOUTS = [
    "{} {}",
    "{}\n{}",
    "{}\\\n{}",
    "# {} #\n{}",
    "{}\n===\n{}",
    "- {}\n  {}",
    "1. {}\n   - {}",
    "> {}  \n> {}",
    "> - {}\n{}",
]
LAYOUTS += ["| {} | a |\n|---|--:|\n| 1 | {}", "```\n{}\n```\n\n    {}", "<div>\n{}\n</div>\n\n{}"]
PAGES = st.builds(
    lambda blocks, newline: "\n\n".join([*blocks, "[ref]: /a\n"]).replace("\n", newline),
    st.lists(st.builds(str.format, st.sampled_from(LAYOUTS), LINES, LINES), max_size=3),
    st.sampled_from(["\n", "\r\n"]),
)


@given(PAGES)
def test_an_engine_that_copies_returns_the_same_file(page):
    assert translated("a.md", page, copy).text == page


@given(PAGES)
def test_only_the_text_changes(page):
    result = translated("a.md", page, segments=lambda text: re.sub(r"\bcat\b", "cåt", text))
    after, before = (READER.render(each.replace("å", "a")).replace("&amp;", "&") for each in (result.text, page))
    assert after.replace("&lt;", "<").split() == before.replace("&lt;", "<").split()


def outline(page):
    return [
        (token.type, [each.type for each in token.children or () if each.type != "text"])
        for token in READER.parse(page)
    ]


@given(
    st.lists(st.sampled_from([*"*_`[]()<>#-+=|!&\\~: ", "1. ", "a", "b;", "<b>", "\n", "```", "http://a"]), min_size=1)
    .map("".join)
    .filter(str.strip),
    st.sampled_from(["Hello", "# Hello", "- Hello", "| Hello | 1 |\n|---|---|", "Hello\n---"]),
)
def test_a_model_s_output_stays_text(output, page):
    result = translated("a.md", page, segments=lambda text: output)
    assert outline(result.text) == outline(page)
    shown = next(token for token in READER.parse(result.text) if token.children).children
    assert "".join(token.content for token in shown).split() == output.split()


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("A [small map](maps/a.md) and `a cat`.", "A [småll måp](maps/a.md) ånd `a cat`."),
        ('[A map](a.md "The map") ![A cat](cat.png)', '[A måp](a.md "The måp") ![A cåt](cat.png)'),
        ("Read [a map].\n\n[a map]: /a", "Reåd [å måp][a map].\n\n[a map]: /a"),
        ("> - A cat\n>   ran  \n>   Far.\n", "> - A cåt rån  \n>   Får.\n"),
        ("# A map {#a-map}\n\n- [x] Start\n", "# A måp {#a-map}\n\n- [x] Stårt\n"),
        ("A cat[^a] ran.\n\n[^a]: a\n", "A cåt[^a] rån.\n\n[^a]: å\n"),
        ("> [!WARNING]\n> A cat\n\n:::danger\nA cat\n:::\n", "> [!WARNING]\n> A cåt\n\n:::danger\nA cåt\n:::\n"),
        ("!!! warning\n    A cat\n", "!!! warning\n    A cåt\n"),
        ("A cat {{ page.name }} has $a+b$.\n\n$$\na\n$$\n", "A cåt {{ page.name }} hås $a+b$.\n\n$$\na\n$$\n"),
        ("| a | a |\n|-|-|\n| `a` | A \\| cat |", "| å | å |\n|-|-|\n| `a` | A \\| cåt |"),
        ("Pay \\$5 to user_name at https://a.example/_a_.", "Påy \\$5 to user_name åt https://a.example/_a_."),
        ('- <div class="a">\n  A cat\n  </div>\n', '- <div class="a">\n  A cåt\n  </div>\n'),
    ],
)
def test_structure_code_and_targets_stay(page, expected):
    assert translated("a.md", page).text == expected


def test_a_wrapped_sentence_is_translated_whole():
    assert translated("a.md", "> You can\n> *not* return it.").seen == ['You can <g id="1">not</g> return it.']


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ('Preis<g id="1">liste</g>', "Preis<em>liste</em>"),
        ('Die<g id="1"> Liste </g>hier', "Die _Liste_ hier"),
        ('1. Mai: <g id="1">Liste</g>', "1\\. Mai: _Liste_"),
    ],
)
def test_emphasis_and_numbers_keep_their_meaning(output, expected):
    assert translated("a.md", "The price _list_", segments=lambda text: output).text == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_front_matter_keeps_its_keys_and_names(newline):
    page = "---\ntitle: A map # a note\nlayout: page\nlang: en\ndescription: |\n  A cat\n\ntags: [map]\n---\nA hat\n"
    result = translated(
        "a.md", page.replace("\n", newline), segments=lambda text: f'{accented(text)}: "x"', target="pt_BR"
    )
    assert f"# a note{newline}layout: page{newline}" in result.text
    assert YAML(typ="safe").load(result.text.split("---")[1]) == {
        "title": 'A måp: "x"',
        "layout": "page",
        "lang": "pt-BR",
        "description": 'A cåt: "x"',
        "tags": ["map"],
    }
    with pytest.raises(InputError, match="line 3: the front matter is not valid YAML"):
        translated("a.md", "---\nlayout: page\ntitle: a: b\n---\n")


@pytest.mark.parametrize(
    ("page", "cause"),
    ids=["deep", "long"],
    argvalues=[("A\n\n" + "> " * 40 + "B", "nested too deeply"), ("A\n\nB" + "[" * 50_000, "over the limit")],
)
def test_what_the_parser_would_skip_or_take_long_over_is_refused(page, cause):
    with pytest.raises(InputError, match=f"a.md, line 3: .*{cause}"):
        translated("a.md", page)


def test_deep_emphasis_and_an_embedded_picture_are_translated():
    picture = f"![](data:image/png;base64,{'QUJD' * 20_000})"
    assert translated("a.md", f"A cat {picture}", segments=accented).text == f"A cåt {picture}"
    assert translated("a.md", "*a " * 2000 + "a* " * 2000, segments=accented).text.count("å") == 4000


def test_a_warning_names_its_line():
    result = translated("a.md", "---\nlayout: page\n---\n\nYou owe 25 dollars.\n", lambda text: text.replace("25 ", ""))
    assert [warning.partition(":")[0] for warning in result.warnings] == ["line 5"]
