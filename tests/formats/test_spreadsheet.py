import datetime
import io
import random
import zipfile

import pytest
import samples
from xlsxwriter import Workbook

from backtalk import InputError, Record
from backtalk.formats import ReadOptions, read_references


@pytest.fixture
def workbook(save):
    def make(**sheets):
        with Workbook(path := save("a.xlsx", b""), {"default_date_format": "dd.mm.yyyy"}) as book:
            for name, rows in sheets.items():
                page = book.add_worksheet(name)
                for at, row in enumerate(rows):
                    page.write_row(at, 1, row)
        return path

    return make


def test_typed_cells_titles_and_common_names_read_as_a_clean_table(workbook, read_all):
    rows = [
        ["Ratings, March"],
        [],
        ["SRC", "MT", "Stars", "time"],
        ["007", 42, "4,5", datetime.date(2026, 3, 31)],
        [],
        ["NA", "1e5", 3],
    ]
    outcome = read_all(workbook(Help=[["Fill it in."]], March=rows, April=[rows[2], ["a", "b", 9]]))
    assert outcome.good == [
        Record(source="007", translation="42", rating=4.5, time="2026-03-31"),
        Record(source="NA", translation="1e5", rating=3),
    ]
    assert outcome.bad[0].place == "a.xlsx, sheet 'April', row 2"
    assert "sheet 'Help' has no table of feedback" in outcome.notes[-1]


def test_a_workbook_can_be_a_test_set(workbook):
    path = workbook(Test=[["source", "Post-edit"], ["Yes", "Ja"]])
    assert read_references(path, ReadOptions("en", "de")) == [("Yes", "Ja")]


def opendocument(path, rows):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content><table:table table:name="A">{rows}</table:table></office:document-content>',
        )
    return path


def row_of(*texts, rows=1, columns=1):
    cell = f'<table:table-cell office:value-type="string" table:number-columns-repeated="{columns}">'
    cells = "".join(f"{cell}<text:p>{text}</text:p></table:table-cell>" for text in texts)
    return f'<table:table-row table:number-rows-repeated="{rows}">{cells}</table:table-row>'


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, change(content))
    return path


def test_opendocument_is_read(save, read_all):
    path = opendocument(save("a.ods", b""), row_of("source", "correction") + row_of("Yes", "Ja"))
    assert read_all(path).pairs == [("Yes", "Ja")]


def test_one_long_string_in_many_cells_is_refused_before_the_workbook_is_loaded(workbook, read_all, monkeypatch):
    monkeypatch.delattr("subprocess.Popen")
    with pytest.raises(InputError, match="expands to over 500 times its size"):
        read_all(workbook(A=[["a" * 30_000] * 10] * 1000))


def test_a_workbook_that_unpacks_too_far_is_refused_before_it_is_loaded(workbook, read_all, monkeypatch):
    monkeypatch.delattr("subprocess.Popen")
    monkeypatch.setattr("backtalk.formats.files.file._ALWAYS_ALLOWED", 1000)
    path = rewritten(workbook(A=[["a"]]), lambda part: part + b" " * 10**7 * (b"<sheetData" in part))
    with pytest.raises(InputError, match="expands to over 500 times its size"):
        read_all(path)


@pytest.mark.slow
def test_a_workbook_that_hides_its_size_is_stopped(workbook, read_all):
    path = rewritten(workbook(A=[["a" * 30_000] * 10] * 2000), lambda part: part.replace(b't="s"', b"t='s'"))
    with pytest.raises(InputError, match="expands too far"):
        read_all(path)


def test_an_opendocument_that_expands_too_far_is_stopped(save, read_all):
    with pytest.raises(InputError, match="expands to"):
        read_all(opendocument(save("a.ods", b""), row_of("a" * 30_000, rows=200, columns=100)))


@pytest.mark.slow
def test_damaged_workbooks_raise_only_our_errors(workbook, save, read_all):
    whole = workbook(A=[["source", "correction", "time"], ["Yes", "Ja", datetime.date(2026, 3, 31)]]).read_bytes()
    sheet = zipfile.ZipFile(io.BytesIO(whole)).read("xl/worksheets/sheet1.xml")
    rng, refused, tried = random.Random(0), 0, 0
    for text in samples.damaged(sheet.decode(), 10):
        flipped = bytearray(whole)
        for at in rng.sample(range(len(whole)), 3):
            flipped[at] = rng.randrange(256)
        edited = rewritten(save("a.xlsx", whole), lambda part, text=text: text if part == sheet else part)
        for path in (edited, save("b.xlsx", bytes(flipped))):
            tried += 1
            try:
                read_all(path)
            except InputError:
                refused += 1
    assert 0 < refused < tried


def test_a_stray_cell_far_away_and_other_archives_are_refused(save, read_all):
    with Workbook(path := save("a.xlsx", b"")) as book:
        page = book.add_worksheet()
        page.write("A1", "source"), page.write("XFD1048576", "x")
    with pytest.raises(InputError, match="1,048,576 rows and 16,384 columns"):
        read_all(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.txt", "text")
    with pytest.raises(InputError, match="not a readable Excel or OpenDocument workbook"):
        read_all(path)


@pytest.mark.parametrize(
    ("column", "up", "down"),
    [
        ("rating", "👍🏽", "👎"),
        ("stars", "Thumbs up", "thumbs_down"),
        ("thumbs", "1", "-1"),
        ("Thumbs up", "TRUE", "no"),
    ],
)
def test_thumbs_are_ratings_from_0_to_1(read_text, column, up, down):
    records = read_text("a.csv", f"src,mt,{column}\na,b,{up}\na,c,{down}\n").records
    assert [(each.rating, each.scale) for each in records] == [(1, (0, 1)), (0, (0, 1))]


def test_a_fields_exact_name_takes_precedence_over_a_synonym(read_text):
    [record] = read_text("a.csv", "src,source,pe\nen,Yes,Ja\n").records
    assert record == Record(source="Yes", correction="Ja", extra={"src": "en"})
