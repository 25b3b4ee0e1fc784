"""Names the scopes of pytest's tests and shared fixtures, alike however pytest is started."""

import inspect
import json
from pathlib import Path
from typing import Any

import pytest

from retake import _dump

# The fixtures in these files are the whole project's, so their names alone tell them apart.
_TOP_FILES = ("conftest.py", "tests/conftest.py")


class Names:
    def __init__(self, root: Path, config: pytest.Config) -> None:
        self._root = root
        self._config = config
        # The parameters that each shared fixture was last set up with, through other fixtures too.
        self._parameters: dict[object, dict[str, str]] = {}

    def of_node(self, node: Any) -> str:
        """Returns a node's id, without what depends on how pytest was started."""
        config, name = self._config, str(node.nodeid)
        if self._has_copied_file():
            return name
        is_grouped = getattr(config.option, "loadgroup", False) and node.get_closest_marker("xdist_group")
        if is_grouped and name.rfind("@") > name.rfind("]"):  # xdist has added the group's name
            name = name.rpartition("@")[0]
        # With no configuration file, ids start from the working folder, which an IDE chooses as it likes.
        if name and config.inipath is None and config.rootpath != self._root and node.path.is_relative_to(self._root):
            _, separator, rest = name.partition("::")
            name = node.path.relative_to(self._root).as_posix() + separator + rest
        return name

    def of_fixture(self, fixturedef: Any, request: Any) -> str:
        """Returns a name that differs for each definition of a fixture, and for each of its parameters."""
        name = f"{self.of_node(request.node)}::{fixturedef.argname}"
        if self._has_copied_file():
            return f"{name}[{request.param_index}]"
        inherited: dict[str, str] = {}
        for needed in fixturedef.argnames:
            inherited |= self._parameters.get(request._fixture_defs.get(needed), {})
        own = _parameter(fixturedef, request)
        self._parameters[fixturedef] = inherited | ({fixturedef.argname: own} if hasattr(request, "param") else {})
        variant = "".join(f"[{other}={value}]" for other, value in sorted(inherited.items()))
        return f"{name}[{own}]{variant}{self._origin(fixturedef, request)}"

    def _origin(self, fixturedef: Any, request: Any) -> str:
        """Says where a fixture is defined, if another with its name could be shared by the same tests."""
        function = inspect.unwrap(fixturedef.func)
        if not inspect.isfunction(function) and not inspect.ismethod(function):
            return ""
        file = Path(inspect.getfile(function)).resolve()
        if not file.is_relative_to(self._root.resolve()) or "site-packages" in file.parts:
            return ""
        path = file.relative_to(self._root.resolve()).as_posix()
        overrides = request._arg2fixturedefs.get(fixturedef.argname, [fixturedef])[0] is not fixturedef
        outlives_its_class = "::" in fixturedef.baseid and fixturedef.scope != "class"
        outlives_its_file = request.node is request.session and path not in _TOP_FILES
        return f" of {path}::{function.__qualname__}" if overrides or outlives_its_class or outlives_its_file else ""

    def _has_copied_file(self) -> bool:
        """Reports whether the first version's set-up file is in use, whose names must be followed."""
        return self._config.pluginmanager.has_plugin("retake_scope")


def _parameter(fixturedef: Any, request: Any) -> str:
    """Returns the place of a fixture's own parameter. One that a test gives has no fixed place, so its value counts."""
    index = request.param_index
    if not hasattr(request, "param") or any(
        own is request.param for own in (fixturedef.params or ())[index : index + 1]
    ):
        return str(index)
    return "=" + json.dumps(_dump.describe(request.param))
