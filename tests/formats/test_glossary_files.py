"""Importing and exporting glossaries."""

import csv
import io

import pytest
from xlsxwriter import Workbook

from backtalk import InputError
from backtalk.results.glossary import TermInfo

TERMS = [TermInfo("cart", "Warenkorb"), TermInfo("size", "Größe")]


@pytest.fixture
def glossary(new_project):
    return new_project().glossary


@pytest.fixture
def load(glossary, tmp_path):
    def load(text, encoding=None):
        (path := tmp_path / "terms.txt").write_bytes(text.encode(encoding or "utf-8"))
        return glossary.import_file(path, encoding=encoding)

    return load


@pytest.mark.parametrize(
    "text",
    [
        "source,target\ncart,Warenkorb\nsize,Größe\n",
        "Our terms\n\nTerm;Translation;Note\r\ncart;Warenkorb;a, b\r\n;;\r\n size ;Größe\r\n",
        "de-DE\ten-US\nWarenkorb\tcart\nGröße\tsize\n",
        "Englisch,Deutsch\ncart,Warenkorb\nEnglisch,Deutsch\nsize,Größe\n",
        "id,Term (en),German (Switzerland),German,French\n1,cart,Korb,Warenkorb,\n2,size,,Größe,\n3,bell,,,sonnette\n",
        "cart\tWarenkorb\nsize\tGröße\n",
        "cart,Warenkorb,EN,DE\nsize,Größe,EN,DE\nsize,taille,EN,FR\n",
        "stringID,sourceLang,targetLang,sourceString,targetString\n1,en,de-DE,cart,Warenkorb\n2,en,de,size,Größe\n",
        "source,target,status\ncart,Wagen,deprecated\ncart,Warenkorb,preferred\nsize,Größe,\n",
    ],
)
def test_layouts_of_a_table_give_the_same_terms(glossary, load, text):
    assert load(text).added == 2
    assert glossary.list() == TERMS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target\ncart,Warenkorb\nsize,\n", "row 3: the term 'size' has no target"),
        ("source,target,keep\ncart,Warenkorb,\nVelo,Rad,yes\n", "row 3: .* both `keep` and the target"),
        ("source,target,keep\ncart,Warenkorb,perhaps\n", "yes or no"),
        ("source,target\ncart,Warenkorb\nbig,groß,weit\n", "row 3: has 3 cells"),
        ("source,target,target\ncart,Warenkorb,Korb\n", "could each be the target"),
        ("English,French\ncart,panier\n", "cannot tell the columns"),
        ("it,fr\ncarrello,panier\n", "cannot tell the columns"),
        ("a,b,c\ncart,Warenkorb,noun\n", "cannot tell the columns"),
        ("source,target\n", "has no terms"),
        ("<tmx/>", "is not a glossary"),
        ('<tbx><conceptEntry><langSec xml:lang="fr"/></conceptEntry></tbx>', r"1 in other languages \(fr\)"),
    ],
)
def test_a_bad_file_imports_nothing(glossary, load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
    assert glossary.list() == []


def test_two_targets_are_named_and_the_first_replaces_the_stored_term(glossary, load):
    glossary.add("cart", "Wagen")
    text = "en;de\ncart;Warenkorb\nCart;Korb\nsize;Größe\n"
    result = load(text, "cp850")
    assert (result.added, result.replaced, result.unchanged, glossary.list()) == (1, 1, 0, TERMS)
    assert "row 3: 'Cart' has two targets. Used 'Warenkorb', and left out 'Korb'." in result.notes[0]
    assert load(text).unchanged == 2


@pytest.mark.parametrize("header", [[["English", "German"]], []])
def test_a_workbook_is_read_without_its_instructions(glossary, tmp_path, header):
    with Workbook(tmp_path / "terms.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([*header, ["cart", "Warenkorb"], ["size", "Größe"]], 1):
            sheet.write_row(row, 2, cells)
        book.add_worksheet("Help").write_row(0, 0, ["Ask", "Anna"])
    assert "'Help' has no header" in glossary.import_file(tmp_path / "terms.xlsx").notes[-1]
    assert glossary.list() == TERMS


@pytest.mark.parametrize(
    ("root", "concept", "language", "term"),
    [
        ("martif", "termEntry", "langSet", '<tig>{}<termNote type="administrativeStatus">{}</termNote></tig>'),
        ("martif", "termEntry", "langSet", '<ntig><termGrp>{}<termNote type="status">{}</termNote></termGrp></ntig>'),
        ("tbx", "conceptEntry", "langSec", "<termSec>{}<administrativeStatus>{}</administrativeStatus></termSec>"),
    ],
)
def test_tbx_gives_the_preferred_term_of_the_language_pair(glossary, load, root, concept, language, term):
    def entry(**languages):
        sections = {
            code: "".join(
                term.format(f"<term>{text}</term>", f"{status}Term-admn-sts") for text, status in terms.items()
            )
            for code, terms in languages.items()
        }
        body = "".join(f'<{language} xml:lang="{code}">{terms}</{language}>' for code, terms in sections.items())
        return f"<{concept}>{body}</{concept}>"

    carts = {"Wagen": "deprecated", "Korb": "admitted", "Warenkorb": "preferred"}
    entries = [
        entry(fr={"panier": ""}, de=carts, en={"trolley": "superseded", "cart": ""}),
        entry(en={"size": ""}, de={"Größe": "", "Maß": ""}),
        entry(en={"bell": ""}, de={"Schelle": "deprecated"}),
    ]
    load(f'<{root} xmlns="urn:iso:std:iso:30042:ed-2"><text><body>{"".join(entries)}</body></text></{root}>')
    assert glossary.list() == TERMS


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_an_export_has_no_formula_and_imports_as_the_same_terms(glossary, new_project, tmp_path, name):
    pairs = [("=SUM(A1)", "+1"), ("'=quoted", '"a", b;'), ("source", "target"), ("en", "de"), ("007", "@home")]
    for source, target in pairs:
        glossary.add(source, target)
    glossary.add("-Velo", keep=True)
    glossary.export(stream := io.StringIO(newline=""))
    assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(stream.getvalue().splitlines()) for cell in row)
    for _ in range(2):
        glossary.export(tmp_path / name)
    other = new_project(name="other").glossary
    other.import_file(tmp_path / name)
    assert other.list() == glossary.list()
    (tmp_path / name).write_text("source,rating\n")
    with pytest.raises(InputError, match="not an exported glossary"):
        glossary.export(tmp_path / name)
