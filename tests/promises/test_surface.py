"""The public surface. A released line may never leave `surface.txt`; a new one is added there on purpose."""

import dataclasses
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import services
import toy
import typer
from pydantic import BaseModel

import backtalk
from backtalk import formats, results, settings
from backtalk.cli.main import app
from backtalk.learning.loglinear.tuning import METHODS as RERANKERS
from backtalk.learning.registry import METHODS
from backtalk.server.bandit_task import bandit_task_application
from backtalk.workflows.online.simulation import SimulationOptions

PINNED = Path(__file__).with_name("surface.txt")


def of_callable(name, function):
    yield f"python {name}"
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        place = "" if each.kind is each.KEYWORD_ONLY else f" at {at}"
        if each.name != "self":
            yield f"python {name}({each.name}{'' if each.default is each.empty else f'={each.default!r}'}){place}"


def of_class(name, kind):
    yield f"python {name}"
    if issubclass(kind, BaseModel):
        yield from (f"python {name}.{field}" for field in kind.model_fields)
    elif dataclasses.is_dataclass(kind):
        yield from (f"python {name}.{field.name}" for field in dataclasses.fields(kind))
    for member, value in vars(kind).items():
        if isinstance(value, property):
            yield f"python {name}.{member}"
        elif not member.startswith(("_", "model_")) and inspect.isroutine(value):
            yield from of_callable(f"{name}.{member}", getattr(kind, member))


def of_python(project):
    for name in backtalk.__all__:
        value = getattr(backtalk, name)
        yield from (of_class if inspect.isclass(value) else of_callable)(name, value)
    for name in ("campaigns", "engine", "glossary", "keys", "marker", "corrector", "trial"):
        yield from of_class(f"Project.{name}", type(getattr(project, name)))
    modules = [import_module(each.name) for each in pkgutil.iter_modules(results.__path__, "backtalk.results.")]
    for module in (results, *modules):
        for name, kind in inspect.getmembers(module, inspect.isclass):
            if kind.__module__ == module.__name__:
                yield from of_class(f"{module.__name__.removeprefix('backtalk.')}.{name}", kind)


def of_command(name, command):
    for each in command.params:
        yield from (f"command {name} {option}" for option in each.opts)
    for child, subcommand in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {child}", subcommand)


def of_routes(name, schema):
    for path, methods in schema["paths"].items():
        yield from (f"{name} {method.upper()} {path}" for method in methods)
    for model, body in schema["components"]["schemas"].items():
        yield from (f"{name} {model}.{field}" for field in body.get("properties", ()))


def of_names():
    for name, kind in inspect.getmembers(settings, inspect.isclass):
        if issubclass(kind, settings.Section) and kind not in (settings.NewEngine, settings.Service):
            yield from (f"setting {name}.{field}" for field in kind.model_fields)
    tables = {"reads": formats.READ_FORMATS, "writes": formats.WRITE_FORMATS, "learns": METHODS, "reranks": RERANKERS}
    yield from (f"{verb} {name}" for verb, names in tables.items() for name in names)


def test_the_surface_is_the_pinned_one(shop, serve, jsonl, notes, tmp_path):
    stream = jsonl("stream.jsonl", toy.corrections("du", 150, 160))
    options = SimulationOptions.parse({"path": stream, "settings": {"oracle": "reference"}}, "")
    with services.running_app(shop._workspace, bandit_task_application(shop._workspace, options)) as outside:
        routes = [*of_routes("simulation", outside.get("/openapi.json").json())]
    routes += of_routes("route", serve(shop).get("/openapi.json").json())
    now = {*of_python(shop), *of_command("backtalk", typer.main.get_command(app)), *routes, *of_names()}
    pinned = set(PINNED.read_text().splitlines())
    # A required argument may become optional.
    now |= pinned & {re.sub(r"=None\)", ")", line) for line in now}
    (found := tmp_path / PINNED.name).write_text("".join(f"{line}\n" for line in sorted(now)))
    assert not pinned - now, "These were promised, and must keep working."
    assert not now - pinned, f"If these are meant to be public for good, copy {found} to {PINNED}."
