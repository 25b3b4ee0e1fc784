"""Tells whether a run of pytest leaves out tests that share a fixture."""

import fnmatch
import functools
import glob
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest


class Selection:
    """A pytest plugin, which compares the tests that are found with those that will run."""

    def __init__(self, root: Path, config: pytest.Config) -> None:
        self._config = config
        # With no configuration file, pytest's root is wherever it was started.
        self._root = config.rootpath if config.inipath else root
        self._collected: list[pytest.Collector] = []  # the folders, files and classes that pytest has looked into
        self._found: list[Any] = []  # their children
        self._left_out: list[Any] = []
        self._reruns_failures = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        self._collected.append(collector)
        self._found += report.result

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # A node may be collected twice, so only its id says which it is.
        reached = {node.nodeid for node in (*session.items, *self._collected)}
        self._left_out = [node for node in self._found if node.nodeid not in reached and _holds_tests(node)]
        # --lf hides the tests that passed before they are found. If none failed, it runs them all.
        config = self._config
        self._reruns_failures = config.getoption("lf", False) and bool(config.cache.get("cache/lastfailed", {}))

    def leaves_out_users_of(self, fixturedef: Any, request: Any) -> bool:
        """Reports whether a test that will not run may depend on this set-up of a fixture."""
        if self._reruns_failures:
            return True
        for node in self._left_out:
            is_inside = any(outer.nodeid == request.node.nodeid for outer in node.listchain())
            if is_inside and _may_use(node, fixturedef.argname):
                return True
        if fixturedef.scope not in ("package", "session"):
            return False
        defined_in = fixturedef.baseid.partition("::")[0]
        visible_in = self._config.rootpath / defined_in if defined_in else self._root
        return any(file.is_relative_to(visible_in) for file in self._left_out_files)

    @functools.cached_property
    def _left_out_files(self) -> list[Path]:
        """The test files that a plain `pytest` would run, and that this one's arguments do not reach."""
        config = self._config
        usual = [
            Path(os.path.abspath(self._root / path))
            for pattern in config.getini("testpaths")
            for path in glob.glob(pattern, root_dir=self._root, recursive=True)
        ]
        # What is below an argument and was not collected is what the project itself ignores.
        named = [self._absolute(arg.partition("::")[0]) for arg in config.args]
        collected = {node.path for node in self._collected}
        return [
            file
            for top in usual or [self._root]
            for file in self._test_files(top)
            if file not in collected and (self._is_ignored_this_time(file) or not any(map(file.is_relative_to, named)))
        ]

    def _is_ignored_this_time(self, file: Path) -> bool:
        """Reports whether an --ignore or --ignore-glob leaves out a file, other than one in the configuration."""
        config = self._config
        always = {word.rpartition("=")[2] for word in config.getini("addopts")}
        patterns = {*(config.getoption("ignore") or ()), *(config.getoption("ignore_glob") or ())} - always
        paths = [str(path) for path in (file, *file.parents)]
        return any(fnmatch.filter(paths, str(self._absolute(pattern))) for pattern in patterns)

    def _absolute(self, argument: str) -> Path:
        return Path(os.path.abspath(self._config.invocation_params.dir / argument))

    def _test_files(self, top: Path) -> Iterator[Path]:
        def fits(path: Path, setting: str) -> bool:
            # As in pytest, a pattern with a slash is for the end of the path.
            return any(
                fnmatch.fnmatch(str(path), f"*/{pattern}") if "/" in pattern else fnmatch.fnmatch(path.name, pattern)
                for pattern in self._config.getini(setting)
            )

        if top.is_file():
            yield top
        for folder, inner, names in os.walk(top):
            is_venv = "pyvenv.cfg" in names or "conda-meta" in inner
            inner[:] = [name for name in inner if not is_venv and not fits(Path(folder, name), "norecursedirs")]
            yield from (file for name in names if fits(file := Path(folder, name), "python_files"))


def picks_tests(config: pytest.Config) -> bool:
    """Reports whether the command line picks tests by name. That is known before any module is imported."""
    options = config.known_args_namespace
    return bool(options.keyword or options.deselect) or any("::" in argument for argument in options.file_or_dir)


def _holds_tests(node: Any) -> bool:
    """Reports whether a node is a test, or a class with tests or classes of tests."""
    if isinstance(node, pytest.Class):
        return any(node.funcnamefilter(name) or node.classnamefilter(name) for name in dir(node.obj))
    return isinstance(node, pytest.Item)


def _may_use(node: Any, fixture: str) -> bool:
    """Reports whether a test names a fixture, or may ask for it as it runs. Of a class, nothing is known."""
    if not isinstance(node, pytest.Function):
        return fixture in getattr(node, "fixturenames", [fixture])
    needed = [definition.func for chain in node._fixtureinfo.name2fixturedefs.values() for definition in chain]
    codes = [function.__code__ for function in (node.obj, *needed) if hasattr(function, "__code__")]
    return fixture in node.fixturenames or any("getfixturevalue" in code.co_names for code in codes)
