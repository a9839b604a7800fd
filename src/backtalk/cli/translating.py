"""The command `translate`."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from backtalk.cli.options import HERE, Beam, Directory, Version, open_project
from backtalk.cli.output import print_note, show
from backtalk.errors import InputError
from backtalk.translation.documents.recognising import structured_format
from backtalk.workflows.workspace import plain_errors

_CHUNK_BYTES = 1 << 16
_MAX_LINE_LENGTH = 1 << 20


def translate(
    file: Annotated[Path | None, Argument(metavar="FILE", help="A document. Default: standard input.")] = None,
    directory: Directory = HERE,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write the translated document.")] = None,
    columns: Annotated[
        list[str] | None, Option("--column", metavar="NAME", help="A column of a table to translate. Repeat it.")
    ] = None,
    version: Version = None,
    beam: Beam = 1,
    correct: Annotated[bool, Option("--correct", help="Post-edit the output with the newest corrector.")] = False,
    no_memory: Annotated[
        bool, Option("--no-memory", help="Use no corrections and no terms, as with --version.")
    ] = False,
    encoding: Annotated[str | None, Option(metavar="E", help="The input's encoding, if it is not UTF-8.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON object for each line, or for FILE.")] = False,
) -> None:
    """Translate a document, or standard input to standard output, line by line."""
    if file is not None:
        if out is None:
            raise InputError(f"Give --out FILE for the translation of {file}.")
        result = open_project(directory).translate_file(
            file,
            out,
            columns=columns or (),
            encoding=encoding,
            version=version,
            beam=beam,
            correct=correct,
            memory=not no_memory,
        )
        for message in (*result.notes, *(f"{file}, {warning}" for warning in result.warnings)):
            print_note(message)
        warned = f", with {_counted(len(result.warnings), 'warning')}" if result.warnings else ""
        show(result, as_json, f"Translated {_counted(result.translated, 'text')} into {out}{warned}.")
        return
    if out is not None or columns:
        raise InputError("--out and --column are for a document. Name it: `backtalk translate FILE --out FILE`.")
    with plain_errors():
        translate_lines = open_project(directory)._translator(version, correct, not no_memory)
    translate_lines([], beam)
    for lines in _read_available_lines(encoding or "utf-8"):
        for line in translate_lines(lines, beam):
            # A remembered correction may have a line break, which would shift all following lines.
            print(json.dumps(asdict(line), ensure_ascii=False) if as_json else re.sub(r"\r?\n", " ", line.translation))
        sys.stdout.flush()


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _read_chunks() -> Iterator[bytes]:
    """Yield standard input as it arrives, with a hint if it starts as a structured file does."""
    chunks = iter(partial(sys.stdin.buffer.read1, _CHUNK_BYTES), b"")  # type: ignore[union-attr]
    for number, chunk in enumerate(chunks):
        if number == 0 and (kind := structured_format(chunk)):
            fix = "To keep its structure, run `backtalk translate FILE --out FILE`."
            if chunk.startswith(b"PK\x03\x04"):
                raise InputError(f"The input looks like {kind}, which has no lines to translate. {fix}")
            print_note(f"The input looks like {kind}, and translating it line by line may damage it. {fix}")
        yield chunk


def _read_available_lines(encoding: str) -> Iterator[list[str]]:
    """Yield the lines that have arrived, so that a file is translated in batches and a typed line at once."""
    chunks, rest, done = _read_chunks(), "", 0
    try:
        "".encode(encoding)
        for text in codecs.iterdecode(chunks, encoding):
            *complete, rest = (rest + text).split("\n")
            done += len(complete)
            if len(rest) > _MAX_LINE_LENGTH:
                raise InputError(f"Line {done + 1} of the input is over a megabyte. Break it into paragraphs.")
            yield [line.removesuffix("\r").removeprefix("\ufeff") for line in complete]
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown. Use a name such as utf-8 or cp1251.") from None
    except UnicodeError as error:
        done += error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
        raise InputError(f"Line {done + 1} of the input is not {encoding.upper()}. Give its --encoding.") from None
    if rest:
        yield [rest.removesuffix("\r").removeprefix("\ufeff")]
