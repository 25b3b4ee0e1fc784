"""Joins this process to the run of retake that its environment names."""

import functools
import os

from retake import _clients, _context, _direct, _lanes, _workers
from retake._control import VERSION, Control, RetakeError


def join() -> _context.Run | None:
    """Returns the run that this process is part of, or None outside retake."""
    url = os.environ.get("RETAKE_CONTROL")
    if _context.run or not url:
        return _context.run
    control = Control(url)
    session = control.call("/session")
    if session["version"] != VERSION:
        raise RetakeError(
            "retake and pytest-retake are of different versions; use the retake that the package installs"
        )
    _context.run = _context.Run(control, session["mode"], session["root"], session.get("askBeforeConnecting", False))
    _follow_calls()
    if _context.run.ask_before_connecting:
        _direct.watch()
    return _context.run


def leave() -> None:
    """Ends this process's part in a run. The patches stay, and do nothing."""
    if _context.run:
        _context.run.control.close()
    _context.run = None


@functools.cache
def _follow_calls() -> None:
    _clients.tag_requests()
    _lanes.follow()
    _workers.follow_threads()
    _workers.follow_processes()
