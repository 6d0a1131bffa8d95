"""Exports that load on first use, so that a build does not pay for the call loop."""

from collections.abc import Callable, Mapping
from importlib import import_module


def lazy_exports(package: str, homes: Mapping[str, str]) -> Callable[[str], object]:
    """A package's `__getattr__`, from each module's name to its names with spaces between."""

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names.split():
                return getattr(import_module(home), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
