"""Reading a glossary, whose format is detected from its content."""

from backtalk.errors import InputError
from backtalk.formats.files import xml
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.glossary import tables, tbx
from backtalk.formats.glossary.entries import Entries
from backtalk.formats.rows import ReadOptions
from backtalk.formats.tables import spreadsheet
from backtalk.results.glossary import TermInfo

_MAX_REASONS = 10


def read_terms(file: File, options: ReadOptions) -> list[tuple[str, TermInfo]]:
    """Return the place and the term of each entry in the project's languages. Notes are added to the file."""
    entries = Entries()
    if spreadsheet.detect_binary(file):
        tables.read_workbook(file, options, entries)
    elif (root := xml.root_of(text := TextFile(file, options.encoding))) in tbx.ROOTS:
        tbx.read(text, str(root), options, entries)
    elif root in ("tmx", "xliff", "html") or text.head.lstrip().startswith(("<?xml", '{"', "[{", "{\n", "[\n")):
        raise InputError(f"{file.name} is not a glossary. Give a CSV, TSV, Excel or TBX file.")
    else:
        tables.read(text, options, entries)
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in entries.left_out.most_common(_MAX_REASONS))
    if not entries.terms:
        pair = f"{options.source_language} to {options.target_language}"
        raise InputError(f"{file.name} has no terms from {pair}." + f" Its entries are: {left_out}." * bool(left_out))
    if left_out:
        file.notes.append(f"{file.name}: left out {left_out}.")
    return entries.terms
