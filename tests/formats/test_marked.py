import pytest


@pytest.mark.parametrize(
    ("before", "start"),
    [("💩This is an ", 12), ("👩\u200d🔧 ", 4), ("cafe\u0301 ", 6), ("\u200fשלום ", 6), ("one\r\ntwo ", 9)],
)
def test_spans_count_code_points(read_text, before, start):
    outcome = read_text("a.csv", f'source,marked\na,"{before}<v>annotation</v>."\n')
    assert outcome.spans == [[(start, start + 10)]]
    assert outcome.records[0].translation == f"{before}annotation."


def test_an_unmarked_cell_is_correct_and_an_empty_one_is_unchecked(read_text):
    text = "source,translation,marked,rating\na,ab,ab,\na,ab,,3\na,ab,a<v></v><V>b</V>,\n"
    assert read_text("a.csv", text).spans == [[], None, [(1, 1), (1, 2)]]


def test_errors_may_be_a_column_of_json(read_text):
    text = 'source\ttranslation\terrors\na\tab\t[{"start": 0, "end": 1}]\na\tab\t[]\n'
    assert read_text("a.tsv", text).spans == [[(0, 1)], []]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("ab,a<v>b,", "no </v>"),
        ("ab,a</v>b,", "no <v>"),
        ("ab,<v>a</v>c,", "differs from `translation`"),
        ("ab,<v>a</v>b,[]", "both `marked` and `errors`"),
        ("ab,,0-1", "`errors` is not valid JSON"),
    ],
)
def test_marks_that_do_not_fit_make_a_bad_row(read_text, cells, cause):
    (bad,) = read_text("a.csv", f"source,translation,marked,errors\na,{cells}\n").bad
    assert cause in bad.cause
