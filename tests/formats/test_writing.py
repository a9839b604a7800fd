import csv
import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats import WRITE_FORMATS, write
from backtalk.formats.registry import functions

LOSSLESS = ["jsonl", "csv", "tsv", "xlsx"]
PIECES = [
    *"\t\n\r\"' ,;=-@a7ß💩\u2028\ufeff",
    "<v>",
    "_x000D_",
    "_x0041",
    "\x01",
    "<r>",
    "</r>",
    "source",
    "correction",
    "NA",
]
texts = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
values = st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | texts | st.lists(texts, max_size=2)
OPTIONAL = {
    **dict.fromkeys(["correction", "query", "query_translation", "id", "rater", "system"], texts),
    "rating": st.floats(1, 5),
    "scale": st.sampled_from([(1, 5), (-0.5, 1000)]),
    "preferred": st.sampled_from(["translation", "other", "tie"]),
    "time": st.sampled_from(["2026-03-31", "2026-03-31T14:05Z"]),
    "origin": st.sampled_from(["trusted", "anonymous"]),
    "seconds": st.just(1.234) | st.floats(0, 1e15),
    "keystrokes": st.integers(0, 10**6),
    "log_prob": st.floats(-99, 0),
    "extra": st.dictionaries(texts, values, max_size=2),
}


@st.composite
def records(draw):
    required = {"source": texts.filter(str.strip), "translation": texts, "other": texts}
    fields = draw(st.fixed_dictionaries(required, optional=OPTIONAL))
    ends = st.lists(st.integers(0, len(fields["translation"])), min_size=2, max_size=2).map(sorted)
    spans = [
        {"start": start, "end": end, "severity": draw(st.none() | texts)}
        for start, end in draw(st.lists(ends, max_size=3))
    ]
    unchecked = Record(**fields).kinds and draw(st.booleans())
    return Record(**fields, errors=None if unchecked else spans)


references = st.builds(Record, source=texts.filter(str.strip), reference=texts)


def written(records, format):
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True)
    write(iter(records), stream, format, ("en", "de"))
    return stream.buffer.getvalue() if format == "xlsx" else stream.buffer.getvalue().decode()


@pytest.mark.parametrize("format", LOSSLESS)
@pytest.mark.parametrize("examples", [4, pytest.param(60, marks=pytest.mark.slow)])
def test_export_then_import_gives_equal_records(read_text, format, examples):
    @settings(max_examples=examples)
    @given(st.lists(records() | references, min_size=1, max_size=3))
    def check(originals):
        outcome = read_text(f"export.{format}", written(originals, format))
        assert (outcome.records, outcome.notes) == (originals, [])

    check()


@pytest.mark.parametrize("examples", [15, pytest.param(100, marks=pytest.mark.slow)])
def test_tmx_gives_back_the_records_that_have_a_correction(read_text, examples):
    @settings(max_examples=examples)
    @given(records(), texts.filter(str.strip), st.sampled_from(["", "\x01", "&amp;<"]))
    def check(record, text, more):
        corrected, other = (record.model_copy(update={"correction": each}) for each in (text + more, None))
        assert read_text("export.tmx", written([other, corrected], "tmx")).records == [corrected]

    check()


def test_choices_and_corrections_are_written_as_trl_reads_them(read_text):
    shown = {"source": "Yes", "translation": "Jo", "other": "Ja"}
    given = [Record(**shown, preferred=side) for side in ("other", "tie")] + [Record(**shown, correction="Ja!")]
    text = written(given, "preferences")
    assert text.splitlines()[0] == '{"prompt": "Yes", "chosen": "Ja", "rejected": "Jo"}'
    assert read_text("a.jsonl", text).records == [
        Record(source="Yes", translation=chosen, other="Jo", preferred="translation") for chosen in ("Ja", "Ja!")
    ]


def test_a_formula_is_text_in_a_workbook():
    sheet = zipfile.ZipFile(io.BytesIO(written([Record(source="a", correction="=1+1")], "xlsx")))
    assert b"<is><t>=1+1</t></is>" in sheet.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("tsv", "\t")])
@pytest.mark.parametrize("text", ["=1+1", "+49 30", "-x", "@SUM(A1)", " =1", "\t1"])
def test_a_formula_is_exported_as_text_and_comes_back_unchanged(read_text, format, delimiter, text):
    record = Record(source="'=kept", correction=text, log_prob=-1.5)
    exported = written([record], format)
    (cells,) = csv.DictReader(io.StringIO(exported, newline=""), delimiter=delimiter)
    assert (cells["source"], cells["correction"], cells["log_prob"]) == ("'=kept", f"'{text}", "-1.5")
    assert read_text(f"a.{format}", exported).records == [record]


LABEL = "\x01" * 1000


@pytest.mark.parametrize("format", LOSSLESS)
@pytest.mark.parametrize(
    "fields",
    [
        {"source": " " * 40_000 + "💩" * 10_000, "correction": "💩" * 20_000 + " " * 30_000},
        {"source": "'" * 50_000, "correction": "a", "extra": {"a": '"' * 499_995}},
        pytest.param(
            {"translation": "a", "errors": [{"start": 0, "end": 1, "severity": LABEL, "category": LABEL}] * 1000},
            marks=pytest.mark.slow,
        ),
        {"correction": "<r><t>a</t></r>", "origin": "anonymous", "moderation": "approved"},
        {"correction": "a\nsource,target,category,severity\nsource\ttarget\tcategory\tseverity\n"},
    ],
    ids=["long texts", "long extra", "long labels", "moderated", "header of another format"],
)
def test_a_record_at_its_limits_comes_back(read_text, format, fields):
    originals = [Record(**{"source": "Yes"} | fields), Record(source="No", correction="Nein")]
    outcome = read_text(f"a.{format}", written(originals, format))
    assert (outcome.records == originals, outcome.notes) == (True, [])


def test_tmx_gives_back_a_record_whose_source_looks_like_a_code(read_text):
    originals = [Record(source="{name}", correction="{name}"), Record(source="cart.pay", correction="Zahlen")]
    assert read_text("a.tmx", written(originals, "tmx")).records == originals


def test_a_table_has_only_the_columns_in_use():
    assert written([Record(source="Yes", reference="Ja")], "tsv") == "source\tcorrection\r\nYes\tJa\r\n"


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="jsonl, csv, tsv"):
        written([], "mqm")


def test_a_record_of_column_names_is_not_taken_for_a_header(read_text):
    records = [Record(source="Correction", correction="source")]
    write(records, stream := io.StringIO(newline=""), "csv")
    assert read_text("a.csv", stream.getvalue()).records == records


def test_the_listed_formats_are_those_that_have_a_writer():
    assert {*LOSSLESS, "tmx", "preferences"} == set(WRITE_FORMATS) == functions("write").keys() - {"ods"}
