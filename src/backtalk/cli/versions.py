"""The commands `translate`, `versions`, `promote` and `rollback`."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Argument, Option

from backtalk.cli.options import HERE, Beam, Directory, Json, Version, open_project
from backtalk.cli.output import show, table
from backtalk.errors import InputError
from backtalk.workflows.workspace import plain_errors

_CHUNK_BYTES = 1 << 16
_MAX_LINE_LENGTH = 1 << 20


def translate(
    directory: Directory = HERE,
    version: Version = None,
    beam: Beam = 1,
    correct: Annotated[bool, Option("--correct", help="Post-edit the output with the newest corrector.")] = False,
    no_memory: Annotated[
        bool, Option("--no-memory", help="Use no corrections and no terms, as with --version.")
    ] = False,
    encoding: Annotated[str, Option(metavar="E", help="The encoding of the input.")] = "utf-8",
    as_json: Annotated[bool, Option("--json", help="Print a JSON object for each line.")] = False,
) -> None:
    """Translate standard input to standard output, line by line."""
    with plain_errors():
        translate_lines = open_project(directory)._translator(version, correct, not no_memory)
    translate_lines([], beam)
    for lines in _read_available_lines(encoding):
        for line in translate_lines(lines, beam):
            # A remembered correction may have a line break, which would shift all following lines.
            print(json.dumps(asdict(line), ensure_ascii=False) if as_json else re.sub(r"\r?\n", " ", line.translation))
        sys.stdout.flush()


def _read_available_lines(encoding: str) -> Iterator[list[str]]:
    """Yield the lines that have arrived, so that a file is translated in batches and a typed line at once."""
    chunks, rest, done = iter(partial(sys.stdin.buffer.read1, _CHUNK_BYTES), b""), "", 0  # type: ignore[union-attr]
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


def versions(directory: Directory = HERE, as_json: Json = False) -> None:
    """List the versions."""
    result = open_project(directory).versions()
    rows = [["version", "from", "method", "records", "verdict", "created"]] + [
        [
            f"{each.version}{' (current)' * each.current}",
            each.base_model if each.parent is None else f"version {each.parent}",
            f"{each.method}, simulated" if each.simulated else each.method or "",
            f"{each.records:,}" if each.version else "",
            ", ".join(filter(None, [each.verdict, each.trial and f"trial: {each.trial}"])),
            each.created or "",
        ]
        for each in result
    ]
    show(result, as_json, *table(rows))


def promote(version: Annotated[int, Argument(metavar="N")], directory: Directory = HERE, as_json: Json = False) -> None:
    """Make a version current, whatever its verdict."""
    result = open_project(directory).promote(version)
    show(result, as_json, f"Version {result.current} is current.")


def rollback(directory: Directory = HERE, as_json: Json = False) -> None:
    """Return to the previous current version, and pause automatic promotion."""
    result = open_project(directory).rollback()
    paused = "Automatic promotion is paused until you run `promote`."
    show(result, as_json, f"Version {result.current} is current again. {paused}")
