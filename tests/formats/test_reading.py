import io
from contextlib import suppress

import pytest
import samples
from hypothesis import given, settings
from hypothesis import strategies as st

from backtalk import Project
from backtalk.errors import InputError
from backtalk.formats import READ_FORMATS, ReadOptions, read, read_references
from backtalk.formats.detect import text_format
from backtalk.formats.files.textfile import load
from backtalk.formats.registry import FORMATS, FileFormat, functions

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


@pytest.mark.slow
@settings(max_examples=200)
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
    assert {*functions("read"), *functions("read_binary"), *functions("read_group")} == set(READ_FORMATS)


ARROWS = """
from backtalk.formats.rows import make_row

def detect(file, options):
    return " => " in file.head

def read(file, options):
    for number, line in enumerate(file.lines(), 1):
        source, correction = line.split("=>")
        yield make_row(f"{file.name}, line {number}", {"source": source.strip(), "correction": correction.strip()})

def write(records, stream, languages):
    stream.writelines(f"{record.source} => {record.correction}\\n" for record in records)
    return 0
"""


def test_a_new_format_is_one_module_and_one_entry(save, tmp_path, monkeypatch):
    save("arrows.py", ARROWS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(FORMATS, "arrows", FileFormat("arrows", (".arrows",), writable=True))
    project = Project.init(tmp_path / "project", model="a/b", source_language="en", target_language="de")
    project.import_files(save("by_content.csv", "Yes => Ja\n"))
    project.import_files(save("by_extension.arrows", "No=>Nein\n"))
    project.import_files(save("by_option.csv", "Go=>Los\n"), format="arrows")
    project.export(stream := io.StringIO(), format="arrows")
    assert stream.getvalue() == "Yes => Ja\nNo => Nein\nGo => Los\n"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.json", samples.TMX, "tmx"),
        ("a.json", samples.PO, "po"),
        ("a.json", samples.LABEL_STUDIO, "label-studio"),
        ("a.csv", samples.ARGILLA, "argilla"),
        ("a.json", "source\ttarget\tcategory\tseverity\n", "jsonl"),
        ("a.csv", "source\ttarget\tcategory\tseverity\toriginal\ttranslation\tscores\n", "mqm"),
        ("a.csv", "source\tcorrection\n", "csv"),
        ("a.xlsx", "source\tcorrection\n", "tsv"),
    ],
    ids=lambda value: value[:12],
)
def test_the_first_detector_wins_where_several_formats_fit(save, name, text, expected):
    assert text_format(load(save(name, text), None), OPTIONS) == expected
