"""Which shared fixtures a run of pytest pins, because it leaves out tests that use them."""

import pytest

from retake._selection import Selection

pytest_plugins = ["pytester"]

PROJECT = {
    "conftest": """
        import pytest
        @pytest.fixture(scope="session")
        def thread(): ...
    """,
    "tests/test_first": "def test_first(thread): ...",
    "tests/inner/test_second": """
        import pytest
        @pytest.fixture(scope="module")
        def login(): ...
        class TestAbstract:
            __test__ = False
            def test_inherited(self, login): ...
        def test_second(thread, login): ...
        def test_unrelated(): ...
        def test_asks_late(request): request.getfixturevalue("login")
        class TestOuter:
            class TestInner:
                def test_nested(self, login): ...
    """,
}
SECOND = "tests/inner/test_second.py"


class Pins:
    """A plugin that collects the names of the fixtures to pin."""

    def __init__(self, root):
        self.root, self.names = root, set()

    def pytest_configure(self, config):
        self.selection = Selection(self.root, config)
        config.pluginmanager.register(self.selection)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef, request):
        if self.selection.leaves_out_users_of(fixturedef, request):
            self.names.add(fixturedef.argname)


@pytest.mark.parametrize(
    ("setting", "args", "pinned"),
    [
        ("", [], set()),
        ("", ["tests"], set()),
        ("", ["--lf"], set()),
        ("", ["-k", "not unrelated"], set()),
        ("testpaths = .", [], set()),
        ("addopts = --ignore=tests/inner", [], set()),
        ("", ["tests/inner"], {"thread"}),
        ("", ["--ignore=tests/inner"], {"thread"}),
        ("", ["--ignore-glob", "*_first.py"], {"thread"}),
        ("testpaths = tests/test_first.py tests/inner", ["tests/inner"], {"thread"}),
        ("python_files = tests/*.py", ["tests/inner"], {"thread"}),
        ("", ["-k", "not asks_late"], {"thread", "login"}),
        ("", [f"{SECOND}::test_second", f"{SECOND}::test_asks_late", "tests/test_first.py"], {"thread", "login"}),
    ],
)
def test_pins(pytester, monkeypatch, setting, args, pinned):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(**PROJECT)
    pytester.makefile(".ini", pytest=f"[pytest]\n{setting}")
    pins = Pins(pytester.path)
    assert pytester.inline_run(*args, plugins=[pins]).ret == pytest.ExitCode.OK
    assert pins.names == pinned
