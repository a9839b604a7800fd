"""Rendering a template to a file. All values are escaped, so users' text cannot inject HTML."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from backtalk.storage.atomic import replacing


def _number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:z.{digits}f}"


def _code(text: str) -> Markup:
    """Wrap the text between backticks in `<code>`."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in parts)


def page_environment(package: str) -> Environment:
    """Return a Jinja environment for the `templates` folder of a package."""
    environment = Environment(
        loader=PackageLoader(package), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "count": "{:,}".format,
        "number": _number,
        "code": _code,
        "p": lambda p: "< 0.001" if p < 0.001 else f"{p:.3f}",
    }
    return environment


_environment = page_environment("backtalk.reports")


def render_page(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)


def write_page(template: str, path: Path, **values: object) -> None:
    with replacing(path) as file:
        file.write(render_page(template, **values).encode())
