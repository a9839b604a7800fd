"""Which format a file is in, where its name or its header makes that plain."""

from pathlib import Path

from backtalk.formats import jsonl, mlqe_pe, mqm, sheet
from backtalk.formats.languages import side_of, split_name
from backtalk.formats.names import Names
from backtalk.formats.rows import ReadOptions
from backtalk.formats.textfile import TextFile

EXTENSIONS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
}


def group_format(path: Path, options: ReadOptions) -> str | None:
    """Return the format if this file is one of several that are read together."""
    suffix = path.suffix.lower()
    if options.format == "parallel":
        return "parallel"
    if options.format is None and suffix not in EXTENSIONS:
        code = split_name(path)[1]
        # A project that translates Maltese has a better claim on `.mt` than MLQE-PE.
        if side_of(code, options) and suffix != ".src":
            return "parallel"
    if options.format in (None, "mlqe-pe") and suffix in mlqe_pe.SUFFIXES:
        return "mlqe-pe"
    return None


def file_format(path: Path, file: TextFile, options: ReadOptions) -> str | None:
    """Return the format of a file that stands alone."""
    by_extension = EXTENSIONS.get(path.suffix.lower())
    if by_extension == "jsonl" or jsonl.recognises(file):
        return "jsonl"
    # Whoever names columns means the file to be read by them.
    if not options.columns:
        if mqm.header_of(file):
            return "mqm"
        if mlqe_pe.header_of(file):
            return "mlqe-pe"
    if by_extension is None and (header := sheet.header_of(file, Names(options.columns))):
        return "tsv" if header.delimiter == "\t" else "csv"
    return by_extension
