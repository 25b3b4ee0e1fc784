"""The pytest plugin. It starts retake, or joins the one that started pytest, before any test code is imported."""

import atexit
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from retake import _process, _serve
from retake._control import RetakeError
from retake._scopes import Scopes

MODE = "RETAKE_MODE"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("retake").addoption(
        "--retake",
        choices=("replay", "record", "missing", "off"),
        help=f"replay (the default), record, record only what is missing, or do neither; sets {MODE}",
    )


# This goes outside pytest's own wrapper, which takes over stdout and stderr.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    options = early_config.known_args_namespace
    session = _Session(early_config)
    if not (options.help or options.version):
        try:
            session.start(options.retake)
        except RetakeError as error:
            session.stop(pytest.ExitCode.USAGE_ERROR)
            raise pytest.UsageError(str(error)) from None
    early_config.pluginmanager.register(session, "retake-session")
    outcome = yield
    if outcome.excinfo:
        session.stop(pytest.ExitCode.USAGE_ERROR)


class _Session:
    """Ties a run of retake to a run of pytest."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._beside: _serve.Beside | None = None
        self._mode_before = os.environ.get(MODE)
        self._asleep = False  # retake is off only because the project has not been set up

    def start(self, mode: str | None) -> None:
        run = _process.join()
        if run and mode not in (None, run.mode):
            raise RetakeError(
                f"--retake={mode} contradicts the retake that runs this pytest in {run.mode} mode; drop one of them"
            )
        if run is None:
            self._start_retake(mode)
            run = _process.join()
        if run and "PYTEST_XDIST_WORKER" in os.environ:
            run.scopes.append(run.control.call("/workers/start")["id"])
        if run:
            self._config.pluginmanager.register(Scopes(run, self._config), "retake-scopes")

    def stop(self, code: int) -> int:
        if self._beside:
            _process.leave()
            code = self._beside.stop(int(code))
            self._beside = None
        _serve.restore({MODE: self._mode_before})
        return code

    def _start_retake(self, mode: str | None) -> None:
        if mode:
            os.environ[MODE] = mode
        if os.environ.get(MODE) == "off":
            return
        folder = self._folder()
        # A project that has never heard of retake does not even need the program.
        status = _serve.status(folder) if os.environ.get(MODE) or _serve.project_of(folder) else {"mode": "off"}
        if status["mode"] == "off":
            self._asleep = True
        elif status.get("canGuard") and _serve.can_run_again(self._config.invocation_params.args):
            os._exit(_serve.run_again(folder))  # pytest 7 would warn of a SystemExit that passes its hooks
        else:
            self._beside = _serve.Beside(folder)
            atexit.register(self.stop, pytest.ExitCode.INTERNAL_ERROR)  # for a pytest that never gets to its tests

    def _folder(self) -> Path:
        """Returns the folder to start retake in, which is the working folder if that is in the tests' project."""
        config, here = self._config, self._config.invocation_params.dir
        named = [here / arg.partition("::")[0] for arg in config.known_args_namespace.file_or_dir]
        usual = [config.rootpath / path for path in config.getini("testpaths")]
        for path in (*filter(os.path.exists, named), here, *usual, config.rootpath):
            if project := _serve.project_of(Path(os.path.abspath(path))):
                return here if project == _serve.project_of(here) else project
        return here

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Stops tests from calling live services because pytest was started above their project."""
        if not self._asleep:
            return
        projects = {_serve.project_of(folder) for folder in {item.path.parent for item in items}}
        for project in sorted(filter(None, projects - {_serve.project_of(self._config.invocation_params.dir)})):
            if _serve.status(project)["mode"] != "off":
                raise pytest.UsageError(
                    f"the tests in {project} use retake; run `pytest {project}`, or pass --retake=off"
                )

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo:
            self.stop(pytest.ExitCode.INTERNAL_ERROR)
        else:
            outcome.force_result(self.stop(outcome.get_result() or pytest.ExitCode.OK))
