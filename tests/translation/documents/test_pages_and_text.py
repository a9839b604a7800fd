import html
import re

import pytest
from documents import WORDS, copy, translated
from hypothesis import given
from hypothesis import strategies as st

ELEMENTS = [
    "<p>{}</p>",
    "<b>{}</b>",
    '<a href="/a?b=1&amp;c" title="a > b">{}</a>',
    "<li>{}",
    "{}<br>\n",
    "<pre>{}</pre>",
]
ELEMENTS += [
    "<!-- a -->{}",
    "<script>a<b</script>{}",
    '<span translate="no">{}</span>',
    '{}<img alt="a cat" src=a.png>',
]
BODIES = st.recursive(
    WORDS.map(html.escape),
    lambda inner: st.builds(str.format, st.sampled_from(ELEMENTS), st.lists(inner, max_size=3).map(" ".join)),
    max_leaves=8,
)


@given(BODIES)
def test_an_engine_that_copies_returns_an_equivalent_page(body):
    page = '<!DOCTYPE html>\n<html lang="{}"><head><meta charset="utf-8"></head><body>{}</body></html>\n'
    result = translated("a.html", page.format("en", body), copy)
    assert re.sub(r"\s+", " ", result.text) == re.sub(r"\s+", " ", page.format("de", body))


@pytest.mark.parametrize(
    ("page", "target", "expected"),
    [
        ("<HTML LANG=en-GB xml:lang='en'>", "pt_BR", '<HTML LANG="pt-BR" xml:lang="pt-BR">'),
        ("<html>", "deu_Latn", '<html lang="de">'),
        ('<html data-a="lang=en" lang>', "de", '<html data-a="lang=en" lang="de">'),
        ('<html lang="en"><body dir="ltr">', "ar", '<html dir="rtl" lang="ar"><body dir="rtl">'),
        ('<p lang="en-US"><i lang="fr"><a hreflang="en">', "de", '<p lang="de"><i lang="fr"><a hreflang="en">'),
        (
            '<meta http-equiv="Content-Language" content="en">',
            "de",
            '<meta http-equiv="Content-Language" content="de">',
        ),
        (
            '<!-- <html lang="en"> --><p lang="en" translate="no">',
            "de",
            '<!-- <html lang="en"> --><p lang="en" translate="no">',
        ),
    ],
)
def test_a_page_names_its_new_language(page, target, expected):
    assert translated("a.html", page, target=target).text == expected


@pytest.mark.parametrize(
    ("page", "encoding", "expected"),
    [
        ("<meta charset=ISO-8859-1><p>“Café”", "cp1252", "<meta charset=utf-8><p>“Cåfé”"),
        (
            '<meta content="text/html; charset=koi8-r"><p>a мир',
            "koi8-r",
            '<meta content="text/html; charset=utf-8"><p>å мир',
        ),
        ("<head></head><p>a", "ascii", '<head><meta charset="utf-8"/></head><p>å'),
        ("<p>a", "ascii", "<p>å"),
    ],
)
def test_a_page_declares_the_encoding_that_it_is_written_in(page, encoding, expected):
    assert translated("a.html", page.encode(encoding)).text == expected


def test_an_embedded_picture_does_not_count_as_text():
    picture = f'<img src="data:image/png;base64,{"QUJD" * 20_000}">'
    assert translated("a.html", f"<p>A cat ran.{picture}</p>").text == f"<p>A cåt rån.{picture}</p>"


def test_a_warning_names_the_lines_of_a_page():
    page = "<p>Hello</p>\n<script>\n</script>\n<p>You owe\n25 dollars.</p>"
    [warning] = translated("a.html", page, lambda text: text.replace("25 ", "")).warnings
    assert warning.startswith("lines 4-5: ")


@given(
    st.lists(WORDS | st.sampled_from([" ", "\t", "\n", "\r\n", "\r", "- ", "\f", "\u2028", "\n" + "a cat " * 11]))
    .map("".join)
    .filter(str.strip)
)
def test_an_engine_that_copies_returns_the_same_text(text):
    assert translated("a.txt", text, copy).text == text


def test_a_wrapped_paragraph_is_translated_whole_and_wrapped_again():
    lines = ["  - We will send the parcel as soon as we have received your", "    payment, and not before."]
    result = translated(
        "a.txt", "\r\n".join([*lines, "", "Thanks"]), lambda text: text.replace("parcel", "little parcel")
    )
    assert result.seen == [
        "We will send the parcel as soon as we have received your payment, and not before.",
        "Thanks",
    ]
    assert result.text.split("\r\n")[:2] == [
        "  - We will send the little parcel as soon as we have",
        "    received your payment, and not before.",
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["where is my order, i have been waiting for it since last monday", "and can i still change the address"],
        ["We will send the parcel as soon as we have received your payment.", "Thank you for your order."],
        ["Dear Ann,", "thank you."],
    ],
)
def test_other_lines_are_translated_one_by_one(lines):
    assert translated("a.txt", "\n".join(lines)).seen == lines
