"""Importing a package's public names on first use, so that simple commands start quickly."""

from collections.abc import Callable, Collection, Mapping
from importlib import import_module


def lazy_getattr(package: str, names_by_module: Mapping[str, Collection[str]]) -> Callable[[str], object]:
    """Return a `__getattr__` for the package, which imports each name from its module when it is first used."""

    def find(name: str) -> object:
        for module_name, names in names_by_module.items():
            if name in names:
                return getattr(import_module(f"{package}.{module_name}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
