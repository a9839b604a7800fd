"""The registry of file formats. A new format is one module, and one line in `FORMATS`.

A format's module is imported on first use, so that quick commands start quickly. The module defines one or more of the
readers below, each with an optional detector. A detector says whether the input is in this format.

    read(TextFile, ReadOptions) -> rows               detect(TextFile, ReadOptions) -> bool
    read_binary(File, ReadOptions) -> rows            detect_binary(File) -> bool
    read_group(paths, ReadOptions) -> inputs          detect_group(paths, ReadOptions) -> the paths in this format

The module of a writable format also defines `write(records, stream, languages)`, which returns the number of records
that the format cannot hold.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

Function = Literal["read", "read_binary", "read_group", "detect", "detect_binary", "detect_group", "write"]


@dataclass(frozen=True)
class FileFormat:
    """An entry of the registry.

    Attributes:
        module: the module's name. A leading dot means that the name is relative to this package.
        extensions: the file name extensions that stand for the format.
        exports_only: what a record must have to be exported, in words for the user. None if all records are exported.
        detection_order: detectors run from the lowest number to the highest, and otherwise in the order of `FORMATS`.
    """

    module: str
    extensions: tuple[str, ...] = ()
    writable: bool = False
    exports_only: str | None = None
    detection_order: int = 0


# The exports of Label Studio and Argilla are JSON too, so their detectors run before that of `jsonl`.
FORMATS = {
    "jsonl": FileFormat(".jsonl", (".jsonl", ".ndjson", ".json"), writable=True, detection_order=1),
    "csv": FileFormat(".tables.csv", (".csv",), writable=True),
    "tsv": FileFormat(".tables.tsv", (".tsv", ".tab"), writable=True),
    "tmx": FileFormat(".bilingual.tmx", (".tmx",), writable=True, exports_only="a correction"),
    "xliff": FileFormat(".bilingual.xliff", (".xliff", ".xlf", ".sdlxliff", ".mqxliff")),
    "po": FileFormat(".bilingual.po", (".po", ".pot")),
    "preferences": FileFormat(".preferences", writable=True, exports_only="a choice, or a correction of a translation"),
    "label-studio": FileFormat(".tools.label_studio"),
    "argilla": FileFormat(".tools.argilla"),
    "mqm": FileFormat(".tools.mqm", detection_order=2),
    "mlqe-pe": FileFormat(".tools.mlqe_pe", detection_order=2),
    "parallel": FileFormat(".bilingual.parallel"),
    "appraise": FileFormat(".tools.appraise", detection_order=2),
    "xlsx": FileFormat(".tables.spreadsheet", (".xlsx", ".xlsm", ".xls"), writable=True),
    "ods": FileFormat(".tables.spreadsheet", (".ods",)),
    "libretranslate": FileFormat(".tools.libretranslate"),
}


def writable_formats() -> tuple[str, ...]:
    return tuple(name for name, entry in FORMATS.items() if entry.writable)


def functions(function: Function) -> dict[str, Callable[..., Any]]:
    """Return this function of each format that defines it, by the format's name and in the order of detection."""
    ordered = sorted(FORMATS, key=lambda name: FORMATS[name].detection_order)
    modules = {name: import_module(FORMATS[name].module, __package__) for name in ordered}
    return {name: getattr(module, function) for name, module in modules.items() if hasattr(module, function)}
