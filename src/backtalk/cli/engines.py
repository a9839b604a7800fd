"""The command `engine`."""

from typing import Annotated

from typer import Option, Typer

from backtalk.cli.options import ENGINE_HELP, HERE, URL_HELP, Directory, Json, KeyVariable, Style, open_project
from backtalk.cli.output import show

app = Typer(help="Use a translation service as a version.", no_args_is_help=True)


@app.command()
def add(
    engine: Annotated[str, Option(metavar="E", help=ENGINE_HELP)],
    url: Annotated[str, Option(metavar="U", help=URL_HELP)],
    model: Annotated[str | None, Option(metavar="M", help="The service's name for the model.")] = None,
    key_variable: KeyVariable = None,
    style: Style = None,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Add an outside engine as a version, so that it can be judged, tried and promoted."""
    result = open_project(directory).engine.add(engine, url=url, model=model, key_variable=key_variable, style=style)
    number = result.version
    compare = f"`backtalk judge {number}` or `backtalk trial start {number}`"
    show(result, as_json, f"Added version {number}. Compare it with the current version: {compare}.")
