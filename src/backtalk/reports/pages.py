"""Rendering a template to a file. Everything is escaped, so users' text stays text."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from backtalk.versions.atomic import replacing

_environment = Environment(
    loader=PackageLoader("backtalk.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters["count"] = "{:,}".format


def write_page(template: str, path: Path, **values: object) -> None:
    with replacing(path) as file:
        file.write(_environment.get_template(template).render(values).encode())
