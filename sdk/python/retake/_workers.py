"""Lets a thread or a process work for the call that gave it its job, as an asyncio task does."""

import concurrent.futures
import functools
import os
import subprocess
import threading
from collections.abc import Callable
from typing import Any

from retake import _context, _lanes


def follow_threads() -> None:
    start = threading.Thread.start
    submit: Callable[..., Any] = concurrent.futures.ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_inside(thread: threading.Thread) -> None:
        if _context.frame.get():
            thread.run = _bound(thread.run, None)  # type: ignore[method-assign]
        start(thread)

    @functools.wraps(submit)
    def submit_inside(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if type(pool).__name__ != "InterpreterPoolExecutor":  # which has to pickle the function
            function = _bound(function, _lanes.for_job(function, *args))
        return submit(pool, function, *args, **kwargs)

    threading.Thread.start = start_inside  # type: ignore[method-assign,assignment]
    concurrent.futures.ThreadPoolExecutor.submit = submit_inside  # type: ignore[method-assign]


def follow_processes() -> None:
    """Marks the processes that tools start. A step's must see the same variables in every run."""
    start: Callable[..., None] = subprocess.Popen.__init__
    env_position = 11

    @functools.wraps(start)
    def start_inside(*args: Any, **kwargs: Any) -> None:
        if (tool := _context.current_tool()) and len(args) <= env_position:
            given = kwargs.get("env")
            kwargs["env"] = {**(os.environ if given is None else given), "RETAKE_TOOL_CALL": tool}
        start(*args, **kwargs)

    subprocess.Popen.__init__ = start_inside  # type: ignore[method-assign]


def _bound(function: Callable[..., Any], lane: _lanes.Lane | None) -> Callable[..., Any]:
    """A bare thread gets no lane, since it may serve whichever job comes next."""
    call = _context.frame.get()

    def run(*args: Any, **kwargs: Any) -> Any:
        if lane:
            lane.enter()
        with _context.Inside(call):
            return function(*args, **kwargs)

    return run
