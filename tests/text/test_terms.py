"""A glossary finds its terms in a source, and says which of them a translation lacks."""

import subprocess
import sys
import time

import pytest

from backtalk.text.terms import Glossary, Term, TermMatch

CART, NAME = Term("cart", "Warenkorb"), Term("Blue Sky", "Blue Sky", keep=True)
TERMS = [
    CART,
    NAME,
    Term("shopping cart", "Einkaufswagen"),
    Term("cart item limit", "Artikelgrenze"),
    Term("policy", "Richtlinie"),
    Term("account", "Konto"),
    Term("delete", "entfernen"),
    Term("open item", "offener Posten"),
    Term("type", "Art"),
    Term("IT", "EDV"),
    Term("C++", "C++", keep=True),
]
GLOSSARY = Glossary(TERMS, "en-US", "de-DE")


def found(text, glossary=GLOSSARY):
    return [text[match.start : match.end] for match in glossary.find(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Carts, the cart's policies.", ["Carts", "cart", "policies"]),
        ("A cartoon, a gocart and a cart_id.", []),
        ("The shopping-carts are carts.", ["shopping-carts", "carts"]),
        ("The shopping cart item limit", ["cart item limit"]),
        ("Go shopping. Cart", ["Cart"]),
        ("We deleted the accounting.", ["deleted"]),
        ('{cart} <a href="cart">cart</a> https://shop.example/cart', ["cart"]),
        ("shopping {n} cart", ["cart"]),
        ("Blue Sky under a blue sky", ["Blue Sky"]),
        ("IT does it in C++, not in C.", ["IT", "C++"]),
        ("", []),
    ],
)
def test_whole_words_match_in_their_inflections_and_the_longest_term_wins(text, expected):
    assert found(text) == expected


def test_the_exact_form_is_preferred_and_then_the_later_term():
    plural, later = Term("carts", "Wagen"), Term("cart", "Korb")
    glossary = Glossary([CART, plural, later], "en", "de")
    assert glossary.find("carts cart") == [TermMatch(0, 5, plural), TermMatch(6, 10, later)]


@pytest.mark.parametrize(
    ("language", "term", "text", "expected"),
    [
        ("zh", "购物车", "请清空iPhone购物车。", ["购物车"]),
        ("zh", "iPhone", "请清空iPhone购物车。", ["iPhone"]),
        ("ja", "カート", "カートリッジをカートに入れる", ["カート"]),
        ("th", "ตะกร้า", "ใส่ในตะกร้าสินค้า", ["ตะกร้า"]),
        ("de", "Warenkorb", "Die Warenkörbe", ["Warenkörbe"]),
        ("fr", "café", "Deux cafe\u0301s", ["cafe\u0301s"]),
    ],
)
def test_terms_are_found_in_other_languages_and_scripts(language, term, text, expected):
    assert found(text, Glossary([Term(term, "x")], language, "en")) == expected


@pytest.mark.parametrize(
    ("source", "translation", "present"),
    [
        *(("cart", text, True) for text in ("des Warenkorbs", "Warenkörbe", "Warenkorbinhalt", "Standardwarenkorb")),
        *(("cart", text, False) for text in ("im Korb", "{Warenkorb}", "")),
        ("account", "die Konten", True),
        ("delete", "Es wurde entfernt.", True),
        ("open items", "mit offenen Posten", True),
        ("type", "zwei Arten", True),
        ("type", "die Karte", False),
        ("Blue Sky", "Blue Skys Angebot", True),
        *(("Blue Sky", text, False) for text in ("blue sky", "Blue Skyline")),
    ],
)
def test_a_translation_may_inflect_a_term(source, translation, present):
    assert found(source)
    assert (not GLOSSARY.lacking(source, translation)) == present


@pytest.mark.parametrize(
    ("language", "target", "with_term", "without"),
    [
        ("fr", "cas actif", "les cas actifs", "les cas"),
        ("fr", "port", "le port", "le rapport"),
        ("ru", "корзина", "в корзине", "в коробке"),
        ("zh", "购物车", "清空购物车", "清空汽车"),
        ("tr", "sepet", "sepetinizde", "arabada"),
    ],
)
def test_other_target_languages(language, target, with_term, without):
    glossary = Glossary([term := Term("cart", target)], "en", language)
    assert (glossary.lacking("cart, cart", with_term), glossary.lacking("cart, cart", without)) == ([], [term])


def test_a_large_glossary_and_a_long_text_are_quick():
    started = time.process_time()
    glossary = Glossary([CART, *(Term(f"cart model{number}", "Modell") for number in range(50_000))], "en", "de")
    assert len(glossary.find("The carts and the cart model7. " * 5000)) == 10_000
    assert time.process_time() - started < 10


def test_importing_needs_no_torch():
    code = "import sys, backtalk.translation.terminology; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
