"""The formats of documents, by extension. A format's module is imported when it is first used."""

from importlib import import_module
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats.files.file import File, too_large
from backtalk.translation.documents.document import Document, DocumentOptions

MAX_DOCUMENT_BYTES = 50 * 10**6
# These formats take longer to read for their size, and a refusal should come within seconds.
_LOWER_LIMITS = {"markdown": 5 * 10**6, "plain_text": 10**7, "csv_table": 2 * 10**7, "html_page": 2 * 10**7}

_MODULES = {
    "po": (".po", ".pot"),
    "xliff": (".xlf", ".xliff"),
    "json_messages": (".json", ".arb"),
    "yaml_messages": (".yaml", ".yml"),
    "html_page": (".html", ".htm", ".xhtml"),
    "markdown": (".md", ".markdown"),
    "csv_table": (".csv", ".tsv"),
    "xlsx": (".xlsx",),
    "docx": (".docx",),
    "plain_text": (".txt",),
}
_MODULE_OF = {extension: module for module, extensions in _MODULES.items() for extension in extensions}
EXTENSIONS = tuple(_MODULE_OF)
TABLE_EXTENSIONS = (*_MODULES["csv_table"], *_MODULES["xlsx"])
_SAVE_AS = {".doc": ".docx", ".odt": ".docx", ".rtf": ".docx", ".xls": ".xlsx", ".ods": ".xlsx", ".mo": ".po"}


def format_of(extension: str) -> str | None:
    return _MODULE_OF.get(extension.lower())


def read_document(path: Path, options: DocumentOptions, name: str | None = None) -> Document:
    """Read a file in the format of its extension. `name` replaces the path in messages, and gives the extension."""
    file = File(path)
    file.name = name or file.name
    file.extension = Path(file.name).suffix.lower()
    if file.extension not in _MODULE_OF:
        fix = f"Save it as {_SAVE_AS[file.extension]}." if file.extension in _SAVE_AS else ""
        known = f"The name of a document must end in one of {', '.join(EXTENSIONS)}."
        raise InputError(f"{file.name} is not in a format that can be translated. {fix or known}")
    if options.columns and file.extension not in TABLE_EXTENSIONS:
        raise InputError(f"--column is for tables ({', '.join(TABLE_EXTENSIONS)}), and {file.name} is not one.")
    limit = _LOWER_LIMITS.get(_MODULE_OF[file.extension], MAX_DOCUMENT_BYTES)
    if file.size > limit or len(file.start(limit + 1)) > limit:
        raise too_large(file.name, limit)
    document: Document = import_module(f"{__package__}.{_MODULE_OF[file.extension]}").read(file, options)
    document.notes[:] = dict.fromkeys([*file.notes, *document.notes])
    return document
