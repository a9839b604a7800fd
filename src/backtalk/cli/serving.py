"""The commands `serve` and `key`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from backtalk.cli.options import HERE, Directory, Host, Json, Name, Port, open_project
from backtalk.cli.output import show, table
from backtalk.project import serving
from backtalk.settings import DEFAULT_PORT

keys = Typer(help="Manage the server's API keys.", no_args_is_help=True)


def serve(
    directories: Annotated[
        list[Path] | None, Option("-C", metavar="DIR", help="The project's folder. Repeat it for several languages.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    learn_every: Annotated[int | None, Option(metavar="N", help="Run `learn` after every N new records.")] = None,
) -> None:
    """Start the server, which translates, collects feedback and shows the web pages."""
    serving.serve(map(open_project, directories or [HERE]), host=host, port=port, learn_every=learn_every)


@keys.command()
def add(
    name: Name,
    right: Annotated[list[str], Option(metavar="R", help="translate, annotate or admin. Repeat it for several.")],
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Create an API key and print it. The key cannot be shown again."""
    key = open_project(directory).keys.add(name, rights=right)
    show(key, as_json, key.key or "")


@keys.command("list")
def list_(directory: Directory = HERE, as_json: Json = False) -> None:
    """List the keys' names and rights."""
    found = open_project(directory).keys.list()
    lines = table([[key.name, ", ".join(key.rights), key.created] for key in found])
    show(found, as_json, *(lines or ["There are no keys."]))


@keys.command()
def remove(name: Name, directory: Directory = HERE, as_json: Json = False) -> None:
    """Revoke an API key."""
    show(open_project(directory).keys.remove(name), as_json, f"The key {name} was removed.")
