"""Options that several commands share."""

from collections.abc import Iterable
from copy import copy
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from backtalk.cli.output import TerminalProgress
from backtalk.errors import InputError
from backtalk.formats import READ_FORMATS
from backtalk.project import Project

HERE = Path()

Directory = Annotated[Path, Option("-C", metavar="DIR", help="The project's folder.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
JsonLines = Annotated[bool, Option("--json", help="The output is JSON Lines in any case.")]
Name = Annotated[str, Argument(metavar="NAME")]
Translations = Annotated[list[Path], Argument(metavar="FILE...", help="Records with a source and a translation.")]
Dev = Annotated[Path | None, Option(metavar="FILE", help="References to select and judge on. Remembered.")]
Keep = Annotated[Path | None, Option(metavar="FILE", help="A general test set that must not get worse. Remembered.")]
Version = Annotated[int | None, Option(metavar="N", help="The version to use, in place of the current one.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed; 0 unless given.")]
Changes = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change a setting once.")]
Format = Annotated[str | None, Option(metavar="F", help=f"One of {', '.join(READ_FORMATS)}.")]
Columns = Annotated[list[str] | None, Option("--column", metavar="NAME=FIELD", help="Read a column as a field.")]
Encoding = Annotated[str | None, Option(metavar="E", help="The encoding of the files, if it is not detected.")]
Minutes = Annotated[float | None, Option(metavar="N", help="Cut training so that the run fits.")]
FromVersion = Annotated[int | None, Option("--from", metavar="N", help="Start from this version, not 0.")]
Frozen = Annotated[Path | None, Option(metavar="FILE", help="A saved regulator, to use without changing it.")]
Host = Annotated[str, Option(metavar="H", help="The address to listen on. Any but loopback needs keys.")]
Port = Annotated[int, Option(metavar="P", help="0 takes a free one.")]
SourceLanguage = Annotated[str, Option("--from", metavar="LANG", help="The source language, such as en.")]
TargetLanguage = Annotated[str, Option("--to", metavar="LANG", help="The target language, such as de.")]
Beam = Annotated[int, Option(metavar="N", help="Beam size; 1 is greedy search.")]


class Command(TyperCommand):
    """Refuses an option that takes one value and is given different ones, where the last would win unnoticed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        collecting = copy(self)
        collecting.params = [copy(each) for each in self.params]
        single = [each for each in collecting.params if isinstance(each, TyperOption)]
        single = [each for each in single if not (each.multiple or each.is_flag)]
        for option in single:
            option.multiple = True
        given = collecting.make_parser(ctx).parse_args(args=list(args))[0]
        for option in single:
            if len(values := list(dict.fromkeys(given.get(option.name or "", ())))) > 1:
                raise InputError(
                    f"{option.opts[0]} takes one value, and was given {' and '.join(values)}. Give it once."
                )
        return super().parse_args(ctx, args)


def open_project(directory: Path, encoding: str | None = None) -> Project:
    return Project.open(directory, progress=TerminalProgress(), encoding=encoding)


def parse_pairs(flag: str, pairs: Iterable[str] | None) -> dict[str, str] | None:
    """Turn the values of a repeated `--flag NAME=VALUE` into a mapping."""
    parsed = {}
    for pair in pairs or ():
        name, equals, value = pair.rpartition("=")
        if not (name and equals):
            raise InputError(f"{flag} takes two parts with = between them, not {pair!r}.")
        parsed[name] = value
    return parsed or None
