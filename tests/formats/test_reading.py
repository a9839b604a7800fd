from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtalk.errors import InputError
from backtalk.formats import READ_FORMATS, ReadOptions, read, read_references, reading

OPTIONS = ReadOptions("en", "de")
HEADERS = [
    "",
    "source,marked,rating,scale,time\n",
    "source\tcorrection\textra\n",
    "source\ttarget\tcategory\tseverity\n",
    "original\ttranslation\tscores\n",
    '{"source": "a", "correction": ',
]
PIECES = [*'\t\t,,;""\n\r {}[]:a1', "<v>", "</v>", "source", "No-error", "\ufeff", "NaN", "9" * 13, "1e999"]


@pytest.mark.parametrize("name", ["export", "export.txt", "export_de.txt", "EXPORT.CSV"])
@pytest.mark.parametrize("text", ['{"source": "Yes", "correction": "Ja"}', "source;correction\nYes;Ja"])
def test_the_content_gives_the_format_where_it_is_plain(read_text, name, text):
    assert read_text(name, text).pairs == [("Yes", "Ja")]


def test_an_unknown_format_lists_the_known_ones(read_text):
    with pytest.raises(InputError, match="jsonl, csv, tsv"):
        read_text("a.csv", "x", format="xml")


def test_a_whole_files_problem_is_raised_before_its_input_is_yielded(save):
    with pytest.raises(InputError):
        next(read([save("a.csv", "a,b\nc,d\n")], OPTIONS))


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(["a.csv", "a.tsv", "a.jsonl", "a.txt"]),
    st.sampled_from(HEADERS),
    st.lists(st.sampled_from(PIECES), max_size=20),
)
def test_jumbled_text_raises_nothing_but_input_errors(tmp_path_factory, read_all, name, header, pieces):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes((header + "".join(pieces)).encode())
    with suppress(InputError):
        read_all(path)
    with suppress(InputError):
        read_references(path, OPTIONS)


def test_the_listed_formats_are_those_that_have_a_reader():
    tables = [*(reading.FILE_READERS | reading.GROUP_READERS), *reading.WORKBOOKS, "libretranslate"]
    assert tables == list(READ_FORMATS)
