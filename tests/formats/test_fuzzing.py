"""Damaged and hostile files give rows or an InputError, and never another error."""

import gzip
import json
import random
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
import samples

from backtalk import InputError
from backtalk.formats import ReadOptions, read_references
from backtalk.formats.references import read_sources
from backtalk.formats.tables.measurements import read_columns

pytestmark = pytest.mark.slow

FILES = samples.FILES | {
    "a.csv": 'source,marked,rating,scale,time,extra\n"a, b",<v>c</v>,"4,5",1:5,25/03/2026 2:05 PM,"{""a"": 1}"\n'
    "d,e,up,,9 Feb 2026,\n",
    "a.tsv": 'src\tref\tclicks\tseconds\n"a\nb"\t"c ""d"""\t3\t1.5\n"e\tf\t\t\n',
    "a.jsonl": '{"source": "a", "mt": "b", "other": "c", "preferred": "b", "errors": [{"start": 0, "end": 1}]}\n'
    '{"source": "a", "ref": "b", "time": 1711317340, "origin": "anonymous", "moderation": "approved", "x": [1]}\n',
    "mqm.tsv": "system\trater\tseg_id\tsource\ttarget\tcategory\tseverity\ns\tr\t1\ta\t<v>b</v> c\tStyle\tMinor\n"
    "s\tr\t1\t<v>a</v>\tb c\tOmission\tMajor\n",
    "scores.tsv": "index\toriginal\ttranslation\tscores\n1\ta\tb\t[70, 85]\n",
    "batches.json": samples.BATCHES,
    "set.mt": 'Hallo , "Welt" @-@ km / h\n',
    "set.tags": "OK BAD BAD OK OK OK OK\n",
    "news.en": "Yes\n\nNo\n",
}
COMPANIONS = {"set.src": "Hello\n", "set.pe": "Hallo\n", "news.de": "Ja\n\nNein\n"}
NAMED = {"batches.json": ["scores.csv", "batches.json"], "news.en": ["news.en", "news.de"]}
OPTIONS = ReadOptions("en", "de")


@pytest.fixture
def read_as(save, read_all):
    """Read a text in place of one of the files, with its companions beside it. Return whether it gave a record."""
    for name, text in (FILES | COMPANIONS).items():
        save(name, text)

    def read(name, text):
        save(name, text)
        try:
            return bool(read_all(*map(Path, NAMED.get(name, [name]))).good)
        except InputError:
            return False

    return read


@pytest.mark.parametrize("name", FILES)
def test_damaged_files_raise_only_our_errors(read_as, name):
    assert read_as(name, FILES[name])
    assert {read_as(name, text) for text in samples.damaged(FILES[name], 100)} == {True, False}


@pytest.mark.parametrize(
    "read",
    [
        lambda path: read_references(path, OPTIONS),
        lambda path: read_sources(path, OPTIONS),
        lambda path: read_columns(path, ["src", "seconds"], ["src"], None),
    ],
    ids=["references", "sources", "columns"],
)
def test_damaged_tables_raise_only_our_errors_in_the_other_readers(save, read):
    results = []
    for text in samples.damaged("src\tref\tseconds\na\tb\t1,5\nc\td\t2\n", 100):
        with suppress(InputError):
            results.append(read(save("a.tsv", text)))
    assert any(results)


@pytest.mark.parametrize("kind", ["gzip", "utf-16", "database"])
def test_damaged_bytes_raise_only_our_errors(save, read_as, kind):
    with closing(sqlite3.connect(path := save("suggestions.db", b""))) as database, database:
        database.execute("PRAGMA page_size = 512")
        database.execute("CREATE TABLE suggestions (q, s, source, target)")
        database.execute("INSERT INTO suggestions VALUES ('Yes', 'Ja', 'auto', 'de')")
    text, rng = samples.PO, random.Random(0)
    whole = {"gzip": gzip.compress(text.encode(), mtime=0), "utf-16": text.encode("utf-16")}.get(
        kind, path.read_bytes()
    )
    outcomes = set()
    for _ in samples.damaged(text, 150):
        at = rng.randrange(len(whole))
        outcomes.add(read_as("a", whole[:at] + rng.randbytes(1) + whole[at + 1 :]))
    assert outcomes == {True, False}


# A reader whose time grows with the square of the input would hang visibly on these.
COUNT = 60_000
LONG = {
    "quotes that never close": ("a.csv", lambda: "source,correction\na,b\n" + 'c","d\n' * COUNT),
    "quoted tabs in one line": ("a.tsv", lambda: "source\tcorrection\na\tb\n" + '"c\td"\t' * COUNT),
    "a wide header": ("a.csv", lambda: f"source,ref,{','.join(map(str, range(5000)))}\na,b\n" + "\n" * 3 * COUNT),
    "a new key in each line": (
        "a.jsonl",
        lambda: "".join(f'{{"{at}": 1}}\n' for at in range(COUNT)) + '{"source": "a", "ref": "b"}',
    ),
    "many questions": (
        "argilla.json",
        lambda: json.dumps(
            [
                {
                    "fields": {"source": "a", "ref": "b"},
                    "responses": {f"note {at}": [{"value": 4}] for at in range(50_000)},
                }
            ]
        ),
    ),
    "many strings": ("a.po", lambda: 'msgid "a"\nmsgstr "b"' + ' ""' * 5 * COUNT),
    "many codes": ("a.tmx", lambda: samples.TMX.replace("Nö", "<ph>a</ph>" * COUNT).replace("No", "<ph/>" * COUNT)),
}


@pytest.mark.parametrize("case", LONG)
def test_the_good_row_among_many_repeats_is_read(read_as, case):
    name, make = LONG[case]
    assert read_as(name, make())


def test_a_cell_of_many_commas_is_no_number(save):
    with pytest.raises(InputError, match="must be a number"):
        read_columns(save("a.tsv", 'a\tb\n1.5\n2.5\n"' + "," * 10 * COUNT + '\nx"\n'), ["a"], [], None)
