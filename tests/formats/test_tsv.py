import csv
import io

import pytest


def unquoted(rows):
    return "source\tcorrection\n" + "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "rows",
    [
        [('"Wait', '"Warte'), ("then go", "dann geh")],
        [('A 5" nail', 'Ein 5"-Nagel'), ('"', '"')],
        [('"Open', "Auf"), ("middle", "Mitte"), ('shut"', "zu")],
        [("Open", '"Auf'), ("shut", 'zu"')],
        [('"Wait', 'Warte"')],
        [('"No," she said', '"Nein", sagte sie'), ('"Yes"', '"Ja"')],
        [('"Yes, please"', '"Ja, bitte"')],
    ],
)
def test_lone_quotes_in_an_unquoted_file_stay_in_every_row(read_text, rows):
    assert read_text("a.tsv", unquoted(rows)).pairs == rows


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("text", ['say "no"', '"Wait', "two\nlines", "a\ttab", "two\r\nlines"])
@pytest.mark.parametrize("column", [0, 1])
def test_a_spreadsheets_quoting_is_undone(read_text, quoting, text, column):
    rows = [("Yes", "Ja"), (text, "b") if column == 0 else ("a", text)]
    stream = io.StringIO(newline="")
    csv.writer(stream, "excel-tab", quoting=quoting).writerows([("source", "correction"), *rows])
    assert read_text("a.tsv", stream.getvalue()).pairs == rows


def test_excels_quotes_around_commas_are_undone(read_text):
    text = 'source\tcorrection\r\n"Yes, please"\tGern\r\n'.encode("utf-16")
    assert read_text("unicode text.txt", text).pairs == [("Yes, please", "Gern")]


def test_quotes_that_could_be_either_are_kept_with_a_note_on_how_to_undo_them(read_text):
    text = unquoted([('"Yes"', "Ja")])
    outcome = read_text("a.tsv", text)
    assert outcome.pairs == [('"Yes"', "Ja")]
    assert "--format csv" in outcome.notes[0]
    assert read_text("a.tsv", text, format="csv").pairs == [("Yes", "Ja")]
