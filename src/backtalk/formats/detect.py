"""Which format a file is in, where its name or its header makes that plain."""

from collections.abc import Sequence
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats import jsonl
from backtalk.formats.bilingual import po
from backtalk.formats.bilingual.languages import language_of, side_of
from backtalk.formats.fields.names import Names
from backtalk.formats.files import xml
from backtalk.formats.files.file import unzipped_name
from backtalk.formats.files.textfile import TextFile, load
from backtalk.formats.rows import ReadOptions
from backtalk.formats.tables import sheet
from backtalk.formats.tools import appraise, argilla, label_studio, mlqe_pe, mqm

EXTENSIONS = {
    f".{extension}": format
    for format, extensions in {
        "jsonl": "jsonl ndjson json",
        "csv": "csv",
        "tsv": "tsv tab",
        "tmx": "tmx",
        "xliff": "xliff xlf sdlxliff mqxliff",
        "po": "po pot",
        "xlsx": "xlsx xlsm xls",
        "ods": "ods",
    }.items()
    for extension in extensions.split()
}


def group_formats(paths: Sequence[Path], options: ReadOptions) -> list[str | None]:
    """Return each path's format if it is one of several files that are read together, else None."""
    if options.format in ("parallel", "appraise"):
        return [options.format for _ in paths]
    codes = {path: code for path in paths if (code := language_of(path, options))}
    # Alone, `feedback_de.txt` may as well be a table.
    paired = len(codes) > 1 and any(side_of(code, options) for code in codes.values())
    formats: list[str | None] = []
    for path in paths:
        if options.format is None and paired and path in codes:
            formats.append("parallel")
        elif options.format in (None, "mlqe-pe") and path.suffix in mlqe_pe.SUFFIXES:
            formats.append("mlqe-pe")
        elif options.format is None and _is_from_appraise(path, options):
            formats.append("appraise")
        else:
            formats.append(None)
    return formats


def file_format(path: Path, file: TextFile, options: ReadOptions) -> str | None:
    """Return the format of a file that stands alone."""
    by_extension = EXTENSIONS.get(unzipped_name(path).suffix.lower())
    by_extension = None if by_extension in ("xlsx", "ods") else by_extension
    if (root := xml.root_of(file)) in ("tmx", "xliff"):
        return root
    if po.recognises(file):
        return "po"
    if by_extension == "jsonl" or jsonl.recognises(file):
        first = jsonl.first_object(file)
        return "label-studio" if label_studio.recognises(first) else "argilla" if argilla.recognises(first) else "jsonl"
    # Whoever names columns means the file to be read by them.
    if not options.columns and (format := research_format(file)):
        return format
    if by_extension is None and (header := sheet.header_of(file, Names(options.columns))):
        return "tsv" if header.delimiter == "\t" else "csv"
    return by_extension


def research_format(file: TextFile) -> str | None:
    """Return `mqm` or `mlqe-pe` if the table has such a header. Below a header with feedback, those words are text."""
    for format, header in (("mqm", mqm.header_of(file)), ("mlqe-pe", mlqe_pe.header_of(file))):
        if header:
            own = sheet.header_of(file, names := Names({}))
            return None if own and own.number < header.number and not names.lack(own.cells) else format
    return None


def _is_from_appraise(path: Path, options: ReadOptions) -> bool:
    """A pipe cannot be looked at beforehand. What is wrong with a file is said when it is read."""
    try:
        named = unzipped_name(path).suffix.lower() in (".csv", ".json")
        return named and path.is_file() and appraise.recognises(load(path, options.encoding))
    except InputError:
        return False
