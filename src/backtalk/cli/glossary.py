"""The `glossary` commands."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from backtalk.cli.options import HERE, Directory, Encoding, Json, open_project
from backtalk.cli.output import show, table
from backtalk.errors import InputError
from backtalk.results.glossary import TermInfo, TermSuggestion

app = Typer(help="Manage the terms that every translation must use.", no_args_is_help=True)

Source = Annotated[str, Argument(metavar="SOURCE", help="A word, phrase or name in the source language.")]


@app.command()
def add(
    source: Source,
    target: Annotated[str | None, Argument(metavar="[TARGET]", help="Its translation.")] = None,
    keep: Annotated[bool, Option("--keep", help="SOURCE is a name, and is never translated.")] = False,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Add a term and its translation, or with --keep a name. It replaces a term with the same source."""
    if (target is None) != keep and target != source:
        raise InputError("Give either a TARGET, or --keep for a name. Put quotes around a term of several words.")
    term = open_project(directory).glossary.add(source, target, keep=keep)
    show(term, as_json, f"{term.source!r} is " + ("kept as it is." if term.keep else f"translated as {term.target!r}."))


@app.command()
def remove(source: Source, directory: Directory = HERE, as_json: Json = False) -> None:
    """Remove a term."""
    term = open_project(directory).glossary.remove(source)
    show(term, as_json, f"The term {term.source!r} was removed.")


@app.command("list")
def list_(directory: Directory = HERE, as_json: Json = False) -> None:
    """List the terms."""
    terms = open_project(directory).glossary.list()
    show(terms, as_json, *(table([[term.source, _target(term)] for term in terms]) or ["The glossary is empty."]))


@app.command("import")
def import_(
    file: Annotated[Path, Argument(metavar="FILE")],
    directory: Directory = HERE,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Add the terms of a CSV, TSV, Excel or TBX file. If any entry is bad, nothing is imported."""
    result = open_project(directory).glossary.import_file(file, encoding=encoding)
    show(
        result, as_json, f"Terms: {result.added:,} added, {result.replaced:,} replaced, {result.unchanged:,} unchanged."
    )


@app.command()
def export(
    directory: Directory = HERE,
    out: Annotated[Path | None, Option(metavar="FILE", help="The output file, ending in .csv or .tsv.")] = None,
    as_json: Json = False,
) -> None:
    """Write the terms. The default is CSV on standard output."""
    glossary = open_project(directory).glossary
    if out or not as_json:
        glossary.export(out or sys.stdout)
    if as_json:
        show(glossary.list(), as_json)


@app.command()
def suggest(
    directory: Directory = HERE,
    top: Annotated[int, Option(metavar="N", help="How many terms to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List the terms that reviewers keep correcting, and that the glossary lacks."""
    found = open_project(directory).glossary.suggest(top=top)
    rows = [[each.source, _target(each), each.model_wrote or "", f"{each.count:,}"] for each in found]
    lines = table([["source", "reviewers write", "the model wrote", "times"], *rows])
    nothing = (
        "There is nothing to suggest. A term must have been corrected in the translations of at least two sources."
    )
    show(found, as_json, *(lines if found else [nothing]))


def _target(term: TermInfo | TermSuggestion) -> str:
    return "(keep)" if term.keep else term.target
