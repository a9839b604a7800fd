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
JsonLines = Annotated[bool, Option("--json", help="Has no effect: the output is always JSON Lines.")]
Name = Annotated[str, Argument(metavar="NAME")]
Translations = Annotated[list[Path], Argument(metavar="FILE...", help="Records with a source and a translation.")]
_DEV_HELP = "References for selecting a checkpoint and judging the version. Later runs reuse them."
_KEEP_HELP = "A general test set whose score must not get worse. Later runs reuse it."
Dev = Annotated[Path | None, Option(metavar="FILE", help=_DEV_HELP)]
Keep = Annotated[Path | None, Option(metavar="FILE", help=_KEEP_HELP)]
Version = Annotated[int | None, Option(metavar="N", help="The version to use. Default: the current version.")]
Seed = Annotated[int | None, Option(metavar="N", help="The random seed. Default: 0.")]
Overrides = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Override a setting for this run.")]
Format = Annotated[str | None, Option(metavar="F", help=f"The file format: {', '.join(READ_FORMATS)}.")]
Columns = Annotated[list[str] | None, Option("--column", metavar="NAME=FIELD", help="Read column NAME as FIELD.")]
Encoding = Annotated[str | None, Option(metavar="E", help="The encoding of the files, if it is not detected.")]
Minutes = Annotated[float | None, Option(metavar="N", help="Shorten training so that the run fits in N minutes.")]
FromVersion = Annotated[int | None, Option("--from", metavar="N", help="The version to start from. Default: 0.")]
Frozen = Annotated[Path | None, Option(metavar="FILE", help="A saved regulator, to use without training it.")]
Host = Annotated[str, Option(metavar="H", help="The address to listen on. A non-loopback address needs API keys.")]
Port = Annotated[int, Option(metavar="P", help="The port to listen on; 0 picks a free port.")]
SourceLanguage = Annotated[str, Option("--from", metavar="LANG", help="The source language, such as en.")]
TargetLanguage = Annotated[str, Option("--to", metavar="LANG", help="The target language, such as de.")]
ENGINE_HELP = "A translation service's protocol: openai, libretranslate or deepl."
URL_HELP = "The service's address."
KeyVariable = Annotated[str | None, Option(metavar="NAME", help="The environment variable with the service's key.")]
Style = Annotated[str | None, Option(metavar="TEXT", help="A note on style, for a language model behind --engine.")]
Beam = Annotated[int, Option(metavar="N", help="Beam size; 1 is greedy search.")]


class StrictCommand(TyperCommand):
    """Refuses a single-valued option that is given different values. By default the last would win silently."""

    def get_short_help_str(self, limit: int = 45) -> str:
        """Return the whole first sentence for the list of commands, where it would otherwise be cut to one line."""
        return super().get_short_help_str(limit=200)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        multi_valued = copy(self)
        multi_valued.params = [copy(each) for each in self.params]
        single = [each for each in multi_valued.params if isinstance(each, TyperOption)]
        single = [each for each in single if not (each.multiple or each.is_flag)]
        for option in single:
            option.multiple = True
        given = multi_valued.make_parser(ctx).parse_args(args=list(args))[0]
        for option in single:
            if len(values := list(dict.fromkeys(given.get(option.name or "", ())))) > 1:
                flag = option.opts[0]
                raise InputError(f"{flag} takes one value, and was given {' and '.join(values)}. Give it once.")
        return super().parse_args(ctx, args)


def open_project(directory: Path, encoding: str | None = None) -> Project:
    return Project.open(directory, progress=TerminalProgress(), encoding=encoding)


def parse_pairs(flag: str, pairs: Iterable[str] | None) -> dict[str, str] | None:
    """Turn the values of a repeated `--flag NAME=VALUE` into a mapping."""
    parsed = {}
    for pair in pairs or ():
        name, equals, value = pair.rpartition("=")
        if not (name and equals):
            raise InputError(f"{flag} takes the form NAME=VALUE, not {pair!r}.")
        parsed[name] = value
    return parsed or None
