"""Tells whether a run of pytest leaves out tests that share a fixture."""

import fnmatch
import functools
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest


class Selection:
    """A pytest plugin, which compares the tests that are found with those that will run."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._found: list[Any] = []  # the children of every file and class that was collected
        self._left_out: list[Any] = []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        self._found += (yield).get_result().result

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # A node may be collected twice, so only its id says which it is.
        reached = {item.nodeid for item in session.items} | {node.parent.nodeid for node in self._found}
        self._left_out = [
            node
            for node in self._found
            if node.nodeid not in reached and (isinstance(node, pytest.Item) or _is_class_with_tests(node))
        ]

    def leaves_out_users_of(self, fixturedef: Any, request: Any) -> bool:
        """Reports whether a test that will not run may depend on this set-up of a fixture."""
        if self._config.getoption("lf", False):  # it hides the other tests before they are found
            return True
        for node in self._left_out:
            may_use = fixturedef.argname in getattr(node, "fixturenames", [fixturedef.argname])
            if may_use and any(outer.nodeid == request.node.nodeid for outer in node.listchain()):
                return True
        visible_in = self._config.rootpath / fixturedef.baseid.partition("::")[0]
        return fixturedef.scope in ("package", "session") and any(
            file.is_relative_to(visible_in) for file in self._unnamed_files
        )

    @functools.cached_property
    def _unnamed_files(self) -> list[Path]:
        """The test files that a plain `pytest` would run, and that this one's arguments do not reach."""
        config = self._config
        named = [Path(os.path.abspath(config.invocation_params.dir / arg.partition("::")[0])) for arg in config.args]
        usual = [path for pattern in config.getini("testpaths") for path in config.rootpath.glob(pattern)]
        files = (file for folder in usual or [config.rootpath] for file in self._test_files(folder))
        return [file for file in files if not any(map(file.is_relative_to, named))]

    def _test_files(self, top: Path) -> Iterator[Path]:
        def fits(name: str, setting: str) -> bool:
            return any(fnmatch.fnmatch(name, pattern) for pattern in self._config.getini(setting))

        for folder, inner, names in os.walk(top):
            is_venv = "pyvenv.cfg" in names or "conda-meta" in inner
            inner[:] = [name for name in inner if not is_venv and not fits(name, "norecursedirs")]
            yield from (Path(folder, name) for name in names if fits(name, "python_files"))


def _is_class_with_tests(node: Any) -> bool:
    return isinstance(node, pytest.Class) and any(map(node.funcnamefilter, dir(node.obj)))
