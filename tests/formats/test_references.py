import pytest

from backtalk.errors import InputError
from backtalk.formats import ReadOptions, read_references

OPTIONS = ReadOptions("en", "de")
PAIRS = [("Yes, please", "Ja, bitte"), ("Source", "Quelle")]
ROWS = "Yes, please\tJa, bitte\nSource\tQuelle\n"


@pytest.mark.parametrize("header", ["", "source\treference\n", "src\ttgt\n", "en\tde\n", "English\tGerman\n"])
@pytest.mark.parametrize("name", ["a.tsv", "a.txt"])
def test_two_columns_need_no_particular_header(save, name, header):
    assert read_references(save(name, header + ROWS), OPTIONS) == PAIRS


def test_a_header_of_languages_gives_the_direction(save):
    assert read_references(save("a.csv", "de,en\nJa,Yes\n"), OPTIONS) == [("Yes", "Ja")]


def test_two_columns_may_be_quoted_throughout(save):
    assert read_references(save("a.tsv", '"Yes"\t"Ja"\n'), OPTIONS) == [("Yes", "Ja")]


def test_records_without_a_reference_are_passed_over(save):
    text = "source,translation,rating,correction\na,b,3,\nYes,,,Ja\n"
    assert read_references(save("a.csv", text), OPTIONS) == [("Yes", "Ja")]


@pytest.mark.parametrize("names", [("a.en", "a.de", "a.fr"), ("a-src.eng.txt", "a-ref.deu.txt", "ab.de")])
def test_either_file_of_a_pair_finds_the_other(save, names):
    source, target, _ = map(save, names, ["Yes", "Ja", "Oui"])
    assert read_references(source, OPTIONS) == read_references(target, OPTIONS) == [("Yes", "Ja")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.en", "Yes", r"put a\.de beside it"),
        ("a.tsv", ROWS + "alone\n", r"a\.tsv, row 3: holds no feedback"),
        ("a.tsv", "source\ttranslation\na\tb\n", "--column"),
        ("a.tsv", "a\tb\tc\n", "not a test set"),
        ("a.csv", "source,translation,rating\na,b,3\n", "holds no references"),
    ],
)
def test_a_test_set_is_whole_or_refused(save, name, text, message):
    with pytest.raises(InputError, match=message):
        read_references(save(name, text), OPTIONS)
