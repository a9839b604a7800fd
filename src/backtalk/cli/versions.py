"""`translate`, `versions`, `promote` and `rollback`."""

import json
import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from backtalk.cli.options import HERE, Beam, Directory, Json, Version, open_project
from backtalk.cli.output import show, table
from backtalk.errors import InputError

_CHUNK_BYTES = 1 << 16
_MAX_LINE_BYTES = 1 << 20


def translate(
    directory: Directory = HERE,
    version: Version = None,
    beam: Beam = 1,
    correct: Annotated[bool, Option("--correct", help="Let the newest corrector edit the output.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print a JSON object for each line.")] = False,
) -> None:
    """Translate standard input to standard output, line for line."""
    project = open_project(directory)
    # One version for the whole stream, even if another is promoted meanwhile.
    version = project.status().current if version is None else version
    project.translate([], version=version, beam=beam, correct=correct)
    for lines in _waiting_lines():
        texts = project.translate(lines, version=version, beam=beam, correct=correct)
        for line, text in zip(lines, texts, strict=True):
            print(json.dumps({"source": line, "translation": text}, ensure_ascii=False) if as_json else text)
        sys.stdout.flush()


def _waiting_lines() -> Iterator[list[str]]:
    """Yield the lines that have arrived, so that a file is translated in batches and a typed line at once."""
    rest, done = b"", 0
    while (chunk := sys.stdin.buffer.read1(_CHUNK_BYTES)) or rest:  # type: ignore[union-attr]
        *whole, rest = (rest + (chunk or b"\n")).split(b"\n")
        if len(rest) > _MAX_LINE_BYTES:
            raise InputError(f"Line {done + len(whole) + 1} of the input is over a megabyte. Break it into paragraphs.")
        lines = []
        for done, line in enumerate(whole, done + 1):  # noqa: B020
            try:
                lines.append(line.removesuffix(b"\r").decode("utf-8-sig"))
            except UnicodeDecodeError:
                raise InputError(f"Line {done} of the input is not UTF-8. Convert it, with iconv for one.") from None
        yield lines


def versions(directory: Directory = HERE, as_json: Json = False) -> None:
    """List the versions."""
    result = open_project(directory).versions()
    rows = [["version", "from", "method", "records", "verdict", "created"]] + [
        [
            f"{each.version}{' (current)' * each.current}",
            each.base_model if each.parent is None else f"version {each.parent}",
            f"{each.method}, simulated" if each.simulated else each.method or "",
            f"{each.records:,}" if each.version else "",
            each.verdict or "",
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
    """Return to the version that was current before, and pause automatic promotion."""
    result = open_project(directory).rollback()
    show(result, as_json, f"Version {result.current} is current again. No verdict promotes until you run `promote`.")
