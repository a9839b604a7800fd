import csv
import io

import pytest
from documents import WORDS, accented, copy, opened_in_libreoffice, translated, unzipped, zipped
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from backtalk import InputError

TEXT = {"columns": ["text"]}
CELLS = st.lists(WORDS | st.sampled_from([",", ";", "\t", "\n", '"', " ", "007"]), max_size=3).map("".join)
ROWS = st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=4)


def csv_text(rows, **dialect):
    csv.writer(stream := io.StringIO(newline=""), **dialect).writerows([("id", "text", "note"), *rows])
    return stream.getvalue()


@given(
    ROWS,
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_an_engine_that_copies_returns_the_same_csv(rows, delimiter, quoting, encoding):
    source = csv_text(rows, delimiter=delimiter, quoting=quoting).encode(encoding)
    assert translated("a.csv", source, copy, **TEXT).data == source


@given(ROWS, st.sampled_from(",;\t|"))
def test_only_the_named_column_of_a_csv_changes(rows, delimiter):
    result = translated("a.csv", csv_text(rows, delimiter=delimiter), segments=accented, **TEXT)
    assert result.text == csv_text([(a, accented(b), c) for a, b, c in rows], delimiter=delimiter)


@pytest.mark.parametrize(
    ("name", "source", "output", "expected"),
    [
        ("a.csv", "id,text\n1,Hi\n", 'Ja, "so"', 'id,text\n1,"Ja, ""so"""\n'),
        ("a.csv", "text\nHi\n", "Ja, so", 'text\n"Ja, so"\n'),
        ("a.csv", "text\nHi, you\n", "Ja, so", "text\nJa, so\n"),
        ("a.csv", "id, Text \r1, Hi\r\r2", "Ja", "id, Text \r1, Ja\r\r2"),
        (
            "a.csv",
            "sep=;\nOur texts\nid;text\n1;Hi\nid;text\n2;=UPPER(A1)\n",
            "Ja",
            "sep=;\nOur texts\nid;text\n1;Ja\nid;text\n2;=UPPER(A1)\n",
        ),
        ("a.tsv", 'id\ttext\n1\t"Hi", he said\n', 'a\t"b"\nc', 'id\ttext\n1\ta "b" c\n'),
        ("a.csv", "id,text\n1,- Hi\n", "- Ja", "id,text\n1,- Ja\n"),
    ],
)
def test_a_translation_stays_in_its_cell(name, source, output, expected):
    assert translated(name, source, segments=lambda text: output, **TEXT).text == expected


@pytest.mark.parametrize("output", ["=1+1", "+1", "-A1", "@SUM(A1)", " =A1"])
def test_a_translation_does_not_become_a_formula_in_a_csv(output):
    result = translated("a.csv", "id,text\n1,Hi\n", segments=lambda text: output, **TEXT)
    assert result.text == f"id,text\n1,'{output}\n"
    assert result.warnings == ["row 2, column text: The translation got an apostrophe, so that it is not a formula."]


def test_a_csv_from_excel_gets_an_encoding_that_holds_the_translation():
    result = translated("a.csv", "id;text\r\né;Café\r\n".encode("cp1252"), segments=lambda text: "Кафе", **TEXT)
    assert result.data == "id;text\r\né;Кафе\r\n".encode("utf-8-sig")
    assert "Windows-1252" in result.notes[0]


def test_a_cell_of_html_is_translated_as_html():
    result = translated("a.csv", "id,text\n1,<p>A <a class=a>hat</a></p><pre>a</pre>\n", **TEXT)
    assert result.text == "id,text\n1,<p>A <a class=a>håt</a></p><pre>a</pre>\n"


@pytest.mark.parametrize(
    ("source", "columns", "cause"),
    [
        ("Title\nid,text\n1,Hi\n", [], "Name each column to translate with --column. Its columns are id, text."),
        ("id,text\n1,Hi\n", ["text", "name"], "has no column `name`. Its columns are id, text."),
        ('id,text\n1,Hi\n2,"Oh\n3,No\n', ["text"], "row 3: has a stray or unclosed quote"),
        ("id,text\n1,Hi, you\n", ["text"], "row 2: has 3 cells where the header has 2"),
    ],
)
def test_a_wrong_column_or_a_broken_csv_is_refused(source, columns, cause):
    with pytest.raises(InputError, match=cause):
        translated("a.csv", source, columns=columns)


def workbook(fill, **options):
    with Workbook(stream := io.BytesIO(), options) as book:
        fill(book, book.add_worksheet("Shop"))
    return stream.getvalue()


def table(rows, inline=False):
    def fill(book, sheet):
        for number, row in enumerate([("id", "text", "note"), *rows]):
            sheet.write_row(number, 0, row)

    return workbook(fill, constant_memory=inline)


def values(data, sheet=0):
    return CalamineWorkbook.from_filelike(io.BytesIO(data)).get_sheet_by_index(sheet).to_python()


TYPED_ROWS = st.lists(st.tuples(*[CELLS | st.integers(-9, 9) | st.booleans()] * 3), max_size=4)


@settings(max_examples=30)
@given(TYPED_ROWS, st.booleans())
def test_an_engine_that_copies_returns_an_equivalent_workbook(rows, inline):
    result = translated("a.xlsx", source := table(rows, inline), copy, **TEXT)
    assert values(result.data) == values(source)
    before, after = unzipped(source), unzipped(result.data)
    assert (list(after), after["xl/styles.xml"]) == (list(before), before["xl/styles.xml"])


@settings(max_examples=30)
@given(TYPED_ROWS, st.booleans())
def test_only_the_named_column_of_a_workbook_changes(rows, inline):
    result = translated("a.xlsx", table(rows, inline), segments=accented, **TEXT)
    assert values(result.data) == values(
        table([(a, accented(b) if isinstance(b, str) else b, c) for a, b, c in rows], inline)
    )


def shop(book, sheet):
    sheet.write("B1", "Catalogue")
    sheet.write_row("B3", ["key", " Text", "length"])
    sheet.write_row("B4", ["A hat", "A hat", "=LEN(C4)"])
    sheet.write_rich_string("C5", "A small ", book.add_format({"bold": True}), "black", " bag\nAnd a cap")
    sheet.write_formula("C6", '="a"&"b"', value="ab")
    book.add_worksheet("Notes").write_column("A1", ["about", "A hat"])


def test_a_workbook_keeps_shared_strings_formulas_and_formats():
    result = translated("a.xlsx", workbook(shop), **TEXT)
    assert [row[:2] for row in values(result.data)[3:]] == [
        ["A hat", "A håt"],
        ["", "A småll blåck båg\nAnd å cåp"],
        ["", "ab"],
    ]
    assert values(result.data, 1) == [["about"], ["A hat"]]
    parts = unzipped(result.data)
    assert b"<f>LEN(C4)</f>" in parts["xl/worksheets/sheet1.xml"]
    assert "<b/>" in next(run for run in parts["xl/sharedStrings.xml"].decode().split("<r>") if ">blåck<" in run)
    assert result.notes == ["a.xlsx: the sheet 'Notes' has none of the columns, and stays as it is."]


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("output", ["=1+1", "007", "</t> & <r>", "a\x01b_x0041_"])
def test_a_translation_stays_text_in_a_workbook(output, inline):
    result = translated("a.xlsx", table([(1, "Hi", 2)], inline), segments=lambda text: output, **TEXT)
    assert values(result.data)[1] == [1, output, 2]


def test_a_translation_that_is_too_long_for_a_cell_is_reported():
    result = translated("a.xlsx", table([(1, "Hi", 2)]), segments=lambda text: "a" * 32_768, **TEXT)
    assert values(result.data)[1][1] == "Hi"
    assert result.warnings == [
        "sheet 'Shop', row 2, column text: The translation does not fit a cell, so the source was kept."
    ]


def test_a_wrong_column_or_a_broken_workbook_is_refused():
    with pytest.raises(InputError, match=r"has no column `name`. Its columns are key,  ?Text, length, about"):
        translated("a.xlsx", workbook(shop), columns=["name"])
    with pytest.raises(InputError, match="the cell A1 refers to a string that is missing"):
        translated("a.xlsx", zipped(unzipped(table([])) | {"xl/sharedStrings.xml": "<sst/>"}), **TEXT)


@pytest.mark.slow
def test_libreoffice_opens_the_workbook(tmp_path):
    result = translated("a.xlsx", workbook(shop), segments=lambda text: accented(text).replace("A h", "=h"), **TEXT)
    (path := tmp_path / "a.xlsx").write_bytes(result.data)
    shown = opened_in_libreoffice(path, "csv:Text - txt - csv (StarCalc):44,34,76").read_text("utf-8")
    assert [row[2] for row in csv.reader(io.StringIO(shown))][3:5] == ["=håt", "A småll blåck båg\nAnd å cåp"]
