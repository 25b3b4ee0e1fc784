"""Patches a module when the program imports it, since importing them all would take longer than most test suites."""

import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Collection
from types import ModuleType
from typing import Any

Patch = Callable[[ModuleType], None]


def when_imported(names: Collection[str], patch: Patch) -> None:
    """Calls patch with each of the modules, now or once it is loaded."""
    sys.meta_path.insert(0, _Finder(names, patch))
    for name in names:
        if module := sys.modules.get(name):
            patch(module)


class _Finder(importlib.abc.MetaPathFinder):
    """Lets the other finders find a module, and has it patched once it is loaded."""

    def __init__(self, names: Collection[str], patch: Patch) -> None:
        self._names = names
        self._patch = patch
        self._asking: set[str] = set()

    def find_spec(self, name: str, _path: object, _target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name not in self._names or name in self._asking:
            return None
        self._asking.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asking.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._patch)
        return spec


class _Loader(importlib.abc.Loader):
    def __init__(self, loader: importlib.abc.Loader, patch: Patch) -> None:
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        self._patch(module)
