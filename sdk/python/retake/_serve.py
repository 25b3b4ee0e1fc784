"""Starts retake for a pytest that was not started by it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from retake._control import RetakeError

SETTINGS = "retake.yaml"


def project_of(path: Path) -> Path | None:
    """Returns the nearest folder at or above path that has a settings file."""
    return next((folder for folder in (path, *path.parents) if os.path.isfile(folder / SETTINGS)), None)


def binary() -> str:
    """Returns the retake that was installed with this package, or else the one on PATH."""
    site = Path(__file__).parent.parent
    # An IDE may run a virtual environment's Python without putting its programs on PATH.
    folders = [site / "bin", sysconfig.get_path("scripts")]
    if site.name.endswith("-packages"):
        folders[:0] = [site / "../../../bin", site / "../../Scripts", site / "../Scripts"]
    found = shutil.which("retake", path=os.pathsep.join(map(str, folders))) or shutil.which("retake")
    if found is None:
        raise RetakeError("cannot find the retake program; install the pytest-retake wheel, or put retake on PATH")
    return os.path.abspath(found)


def status(folder: Path) -> dict[str, Any]:
    done = subprocess.run([binary(), "serve", "--status"], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        raise RetakeError(done.stderr.decode(errors="replace").strip())
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def can_run_again(args: Iterable[str]) -> bool:
    """Reports whether this process is only `pytest ARGS` or `python -m pytest ARGS`, in no debugger."""
    if sys.gettrace() or "pydevd" in sys.modules or list(args) != sys.argv[1:]:
        return False
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    while words and words[0].startswith("-") and words[0][:2] not in ("-m", "-c"):  # the interpreter's own options
        del words[: 2 if words[0] in ("-W", "-X") else 1]
    is_script = len(words) == 1 and os.path.basename(words[0]) in ("pytest", "py.test")
    return is_script or words in (["-m", "pytest"], ["-mpytest"])


def run_again(folder: Path) -> int:
    """Runs this process's command line under retake, and returns its exit code."""
    command = [binary(), "serve", "--in", os.getcwd(), "--", sys.executable, *sys.orig_argv[1:]]
    # At a terminal the tests need the keyboard. Elsewhere retake stands apart, so that it hears
    # each signal once, and lives to save the recordings when this process's group is killed.
    apart = not any(map(os.isatty, (0, 1, 2)))
    retake = subprocess.Popen(command, cwd=folder, close_fds=False, start_new_session=apart)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: retake.send_signal(received))
    code = retake.wait()
    return code if code >= 0 else 128 - code


class Beside:
    """A retake that runs beside this process, whose environment points to it until `stop`."""

    def __init__(self, folder: Path) -> None:
        self._owner = os.getpid()
        # Ctrl-C is for the tests. retake ends when it is told to, or when this process does.
        self._retake = subprocess.Popen(
            [binary(), "serve"],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        line = self._retake.stdout.readline() if self._retake.stdout else b""
        if not line:
            self._retake.communicate()
            raise RetakeError(f"retake could not start, and exited with {self._retake.returncode}")
        variables = json.loads(line)["env"]
        self._before = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)

    def stop(self, code: int) -> int:
        """Tells retake the tests' exit code, and returns the run's."""
        if self._retake.returncode is not None or os.getpid() != self._owner:
            return code
        with contextlib.suppress(OSError):  # its reader may have gone
            sys.stdout.flush()  # so that retake's summary comes last
        self._retake.communicate(f"{code}\n".encode())
        restore(self._before)
        return code or self._retake.wait()


def restore(variables: dict[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
