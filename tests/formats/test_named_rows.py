"""Values that only their whole column explains."""

import json

import pytest

from backtalk import InputError
from backtalk.formats import ReadOptions, read_references


@pytest.fixture(params=["csv", "jsonl"])
def read_column(request, read_text):
    def read(name, values, others=(), **options):
        rows = [{"source": "Shut the door", "mt": "Tür zu", "rating": "4", **dict(others), name: v} for v in values]
        lines = map(json.dumps, rows) if request.param == "jsonl" else map(";".join, [rows[0], *map(dict.values, rows)])
        return read_text(f"a.{request.param}", "\n".join(lines), **options)

    return read


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("1.3.2026 9:05", "2026-03-01 09:05"),
        ("2026/03/01", "2026-03-01"),
        ("25/03/2026", "2026-03-25"),
        ("3/25/26 2:05 PM", "2026-03-25 14:05"),
        ("25-03-2026, 12:05:09 am", "2026-03-25 00:05:09"),
        ("25.03.26", "2026-03-25"),
        ("03/03/2026", "2026-03-03"),
        ("9 Feb 2026", "2026-02-09"),
        ("09-FEB-26", "2026-02-09"),
        ("February 9th, 2026 at 9:05", "2026-02-09 09:05"),
        ("Mon, 09 Feb 2026 10:00:00 GMT", "2026-02-09 10:00:00Z"),
        ("9. März 2026", "2026-03-09"),
    ],
)
def test_a_date_that_has_one_meaning_is_read(read_column, written, time):
    assert read_column("time", [written]).records[0].time == time


@pytest.mark.parametrize(("other", "time"), [("25/03/2026", "2026-02-01"), ("03/25/2026", "2026-01-02")])
def test_any_other_date_of_the_column_tells_the_day_from_the_month(read_column, other, time):
    assert read_column("time", ["01/02/2026", *["2026-05-05"] * 1001, other]).records[0].time == time


@pytest.mark.parametrize("others", [[], ["25/03/2026", "03/25/2026"], ["25.03.2026"]])
def test_a_column_that_stays_ambiguous_is_refused(read_column, others):
    [bad] = read_column("time", ["01/02/2026", *others]).bad
    assert "could mean 2026-01-02 or 2026-02-01" in bad.cause


@pytest.mark.parametrize("written", ["31/02/2026", "9 Foo 2026"])
def test_a_date_that_does_not_exist_is_a_bad_row(read_column, written):
    assert written in read_column("time", [written]).bad[0].cause


@pytest.mark.parametrize(
    ("name", "values"),
    [("ref", ["10023", "10024"]), ("Reference", ["AB-17", "SKU 18", "Tür zu"]), ("corrected", ["TRUE", "no"])],
)
def test_a_column_of_codes_is_not_read_as_references(read_column, name, values):
    with pytest.raises(InputError, match=f"`{name}` would be read as reference.*--column {name}=extra"):
        read_column(name, values)
    assert read_column(name, values, columns={name: "extra"}).records[0].extra == {name: values[0]}
    assert read_column(name, values, columns={name: "correction"}).records[0].correction == values[0]


def test_a_test_set_of_codes_is_refused(save):
    with pytest.raises(InputError, match="holds values such as 'A7'"):
        read_references(save("a.csv", "source,ref\nRed helmet,A7\n"), ReadOptions("en", "de"))


def test_a_column_of_references_is_read_though_some_are_numbers(read_text):
    pairs = [("1,000.5", "1.000,5"), ("3rd", "3."), ("twelve", "12"), ("Page two", "Seite 2"), ("Oui", "Yes")]
    assert read_text("a.tsv", "\n".join(map("\t".join, [("source", "ref"), *pairs]))).pairs == pairs


def test_the_moderation_of_visitors_records_is_read(read_column):
    outcome = read_column("moderation", ["Approved", "", "rejected"], {"origin": "anonymous"})
    assert [record.moderation for record in outcome.records] == ["approved", None, "rejected"]


@pytest.mark.parametrize(("second", "origin"), [("pending", "anonymous"), ("rejected", "trusted")])
def test_another_tools_moderation_is_kept_under_extra(read_column, second, origin):
    outcome = read_column("moderation", ["approved", second], {"origin": origin})
    assert [(each.moderation, each.extra["moderation"]) for each in outcome.records] == [
        (None, "approved"),
        (None, second),
    ]
    assert outcome.notes[0].endswith("kept `moderation` under `extra`, unused in learning.")
