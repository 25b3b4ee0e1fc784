"""Gives each pytest test, and each shared fixture, a scope and a verdict."""

import dataclasses
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from retake._context import Run
from retake._names import Names
from retake._selection import Selection, picks_tests


@dataclasses.dataclass(eq=False)
class _Fixture:
    """The scope of a fixture that several tests share."""

    id: str
    name: str
    # Its new recordings fit only the tests that were recorded with it, so they wait for one that passes.
    vouched_for: bool = False
    broken: bool = False


class Scopes:
    """A pytest plugin. Its wrappers are the outermost, so that they see every other plugin's work."""

    def __init__(self, run: Run, config: pytest.Config) -> None:
        self._run = run
        self._names = Names(Path(run.root), config)
        self._selection = Selection(Path(run.root), config)
        if run.mode == "record":
            config.pluginmanager.register(self._selection, "retake-selection")
            if picks_tests(config):
                run.control.call("/scopes/pin")  # for the requests that modules make as they are imported
        self._test: str | None = None  # the id of the running test's scope
        self._outcome = "skipped"
        self._fixtures: dict[str, _Fixture] = {}  # those that are set up, by scope name
        self._used: set[_Fixture] = set()  # those that the running test has set up or torn down
        self._torn_down: list[_Fixture] = []  # those whose teardown has not been reported yet
        self._problems: list[str] = []  # the misses that no report has shown yet

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._leave_test()
        self._test, self._outcome, self._used = self._start(self._names.of_node(item)), "skipped", set()
        self._run.scopes.append(self._test)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        """A shared fixture has its own scope, since any test may be the first to need it."""
        if fixturedef.scope == "function":
            yield
            return
        name = self._names.of_fixture(fixturedef, request)
        # A plugin's fixture shares its scope with one that it overrides.
        fixture = self._fixtures.get(name)
        if fixture and fixture.broken:  # it is tried again, and only the new try is to be replayed
            del self._fixtures[name]
            self._end_fixture(fixture)
        if not fixture or fixture.broken:
            fixture = _Fixture(self._start(name, shared=True), fixturedef.argname)
        self._fixtures[name] = fixture
        self._used.add(fixture)
        if self._run.mode == "record" and self._selection.leaves_out_users_of(fixturedef, request):
            self._run.control.call("/scopes/pin", id=fixture.id)
        # Finalizers run last first, so the two here enclose the fixture's teardown.
        request.addfinalizer(lambda: self._after_teardown(name, fixture))
        self._run.scopes.append(fixture.id)
        outcome = yield
        self._run.scopes.remove(fixture.id)
        request.addfinalizer(lambda: self._run.scopes.append(fixture.id))
        fixture.broken |= outcome.excinfo is not None
        self._end_fixture(fixture)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self._test is None:
            return
        self._end_fixtures(broken=report.failed)
        # A miss that set-up survived waits for the test's own report, to be a failure rather than an error.
        if report.when == "call" or not report.passed:
            self._problems += self._run.control.call("/scopes/check", id=self._test).get("problems") or []
            self._show_problems(item, call, report)
        if report.failed:
            self._outcome = "failed"
        elif report.when == "call" and self._outcome != "failed":
            self._outcome = "passed" if report.passed else "xfailed" if hasattr(report, "wasxfail") else "skipped"
        if report.when == "teardown":
            self._end_test(item, self._test)
            self._show_problems(item, call, report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, Any, None]:
        """After -x or Ctrl-C, fixtures are torn down outside any test."""
        outcome = yield
        self._end_fixtures(broken=outcome.excinfo is not None)
        if self._test is not None:
            self._end(self._test, "failed")
        self._leave_test()

    def _start(self, name: str, *, shared: bool = False) -> str:
        run = self._run
        return str(run.control.call("/scopes/start", name=name, pid=os.getpid(), within=run.scope, shared=shared)["id"])

    def _end(self, scope: str, outcome: str, *, partial: bool = False) -> None:
        answer = self._run.control.call("/scopes/end", id=scope, outcome=outcome, partial=partial)
        self._problems += answer.get("problems") or []

    def _end_fixture(self, fixture: _Fixture) -> None:
        """Gives a fixture its verdict so far, which stands if the runner is killed."""
        passed = fixture.vouched_for and not fixture.broken
        is_final = fixture not in self._fixtures.values() and (fixture.vouched_for or fixture.broken)
        self._end(fixture.id, "passed" if passed else "failed", partial=not is_final)

    def _end_test(self, item: pytest.Item, scope: str) -> None:
        self._end(scope, self._outcome)
        self._leave_test()
        if self._outcome not in ("passed", "xfailed") or self._problems:
            return
        names = getattr(item, "fixturenames", ())
        for fixture in self._used.union(fixture for fixture in self._fixtures.values() if fixture.name in names):
            if not fixture.vouched_for:
                fixture.vouched_for = True
                self._end_fixture(fixture)

    def _leave_test(self) -> None:
        if self._test is not None:
            self._run.scopes.remove(self._test)
        self._test = None

    def _after_teardown(self, name: str, fixture: _Fixture) -> None:
        self._run.scopes.remove(fixture.id)
        self._fixtures.pop(name, None)
        self._torn_down.append(fixture)

    def _end_fixtures(self, *, broken: bool) -> None:
        while self._torn_down:
            fixture = self._torn_down.pop()
            fixture.broken |= broken
            self._used.add(fixture)
            self._end_fixture(fixture)

    def _show_problems(self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
        """Fails a report with the misses. A miss is never a skip or an expected failure."""
        if not self._problems:
            return
        text, self._problems = "\n".join(self._problems), []
        if report.failed:
            report.sections.insert(0, ("What the test raised", _short_traceback(item, call) or report.longreprtext))
        report.outcome, report.longrepr = "failed", text
        vars(report).pop("wasxfail", None)


def _short_traceback(item: pytest.Item, call: pytest.CallInfo[None]) -> str | None:
    """Keeps a client's source code from burying a miss, unless the user has chosen a style of traceback."""
    if call.excinfo is None or item.config.getoption("tbstyle", "auto") != "auto":
        return None
    call.excinfo.traceback = call.excinfo.traceback.cut(path=item.path)
    return str(call.excinfo.getrepr(style="short", chain=False))
