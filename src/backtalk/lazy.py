"""Names that a package offers before it has imported their modules, so that quick commands start quickly."""

from collections.abc import Callable, Collection, Mapping
from importlib import import_module


def on_first_use(package: str, homes: Mapping[str, Collection[str]]) -> Callable[[str], object]:
    """Return the package's `__getattr__`. `homes` gives the names that each of its modules defines."""

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names:
                return getattr(import_module(f"{package}.{home}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
