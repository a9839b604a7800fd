import gzip
from pathlib import Path

import pytest

from backtalk.errors import InputError
from backtalk.formats import ReadOptions, read_references, read_translations
from backtalk.formats.files.file import MAX_FILE_BYTES
from backtalk.formats.files.textfile import load
from backtalk.formats.references import read_sources

TABLE = "source,correction\nSize – 5 €,Größe – 5 €\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_common_encodings_simply_import(read_text, encoding):
    outcome = read_text("a.csv", TABLE.encode(encoding))
    assert outcome.pairs == [("Size – 5 €", "Größe – 5 €")]
    assert any("--encoding" in note for note in outcome.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("text", ["ä", "§§§ ±±± ©®", "😊😊😊", "日本語 русский عربي", "Ã¤", "\x1b[0m\x07é"])
def test_valid_utf8_is_utf8_however_odd_it_looks(read_text, text):
    assert read_text("a.csv", f"source,correction\nx,{text}\n").pairs == [("x", text)]


def test_a_named_encoding_overrides_detection(read_text):
    assert read_text("a.csv", "source,correction\nYes,Да".encode("cp1251"), encoding="cp1251").pairs == [("Yes", "Да")]


@pytest.mark.parametrize(("encoding", "cause"), [("ascii", "is not in ascii"), ("utf-9", "is unknown")])
def test_a_wrong_encoding_is_named(read_text, encoding, cause):
    with pytest.raises(InputError, match=cause):
        read_text("a.csv", TABLE, encoding=encoding)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (gzip.compress(TABLE.encode(), mtime=0)[:-9], "is a damaged gzip file"),
        (TABLE.encode("utf-16-le"), "is not text"),
        (b"source,correction\na,b\0\n", "line 2 holds a NUL"),
        (b"source,correction\n", "has no rows"),
    ],
)
def test_a_file_without_text_is_refused(read_text, content, cause):
    with pytest.raises(InputError, match=f"a.csv .*{cause}"):
        read_text("a.csv", content)


def test_a_missing_file_and_a_folder_are_told_apart(read_all, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_all(tmp_path / "a.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_all(Path())


def test_an_oversize_file_is_refused_unread(read_all, tmp_path):
    with (tmp_path / "a.csv").open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 50,000 MB"):
        read_all(tmp_path / "a.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_what_lies_past_the_sample_is_read_as_what_lies_in_it(read_text, monkeypatch, encoding, pack):
    monkeypatch.setattr("backtalk.formats.files.textfile._SAMPLE", 40)
    for plain in range(4, 30):
        text = f"source\tcorrection\n{'a' * plain}\tb\n" + "c\td\n" * 9 + 'Size\t"Größe ""€"""\n'
        assert read_text("a.tsv.gz", pack(text.encode(encoding))).pairs[-1] == ("Size", 'Größe "€"')


def test_a_gzip_file_that_would_fill_the_disk_is_refused(read_text, monkeypatch):
    monkeypatch.setattr("backtalk.formats.files.file._ALWAYS_ALLOWED", 1000)
    with pytest.raises(InputError, match="expands to over 500 times its size"):
        read_text("a.csv.gz", gzip.compress(b" " * 10**7))


def test_the_note_on_a_file_in_two_encodings_shows_the_garbled_word(read_text):
    outcome = read_text("a.csv", "source,correction\nGreen, Grün\n".encode("cp1252") + "Size, Größe\n".encode())
    assert "If 'GrÃ¶ÃŸe' looks wrong" in outcome.notes[0]


def test_megabytes_without_any_ascii_are_read(save):
    text = "门" * 1_700_000
    assert load(save("a.txt", text), None).whole() == text


@pytest.mark.parametrize(("encoding", "text"), [("Shift_JIS", "はい"), ("KOI8-U", "Так"), ("windows-1251", "Да")])
def test_a_declared_encoding_holds_unless_the_file_was_saved_again(read_text, encoding, text):
    catalogue = f'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset={encoding}\\n"\nmsgid "Yes"\nmsgstr "{text}"'
    for saved in (encoding, "utf-8", "utf-16"):
        assert read_text("a.po", catalogue.encode(saved)).pairs == [("Yes", text)]


def test_every_way_of_reading_takes_the_given_encoding(save):
    options = ReadOptions("ru", "en", encoding="cp1251")
    table = save("a.csv", "source,translation,correction\nДа,Yeah,Yes".encode("cp1251"))
    text, _ = save("b.ru.txt", "Да".encode("cp1251")), save("b.en.txt", "Yes")
    assert read_references(table, options) == read_references(text, options) == [("Да", "Yes")]
    found = [*read_translations([table], options), *read_sources(table, options)[0], *read_sources(text, options)[0]]
    assert [record.source for record in found] == ["Да"] * 3
