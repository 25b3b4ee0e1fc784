"""Lets a thread work for the step or tool that gave it its job, as an asyncio task does."""

import concurrent.futures
import functools
import threading
from collections.abc import Callable
from typing import Any

from retake import _context


def pass_context_on() -> None:
    start = threading.Thread.start
    submit: Callable[..., Any] = concurrent.futures.ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_inside(thread: threading.Thread) -> None:
        if _context.frame.get():
            thread.run = _bound(thread.run)  # type: ignore[method-assign]
        start(thread)

    @functools.wraps(submit)
    def submit_inside(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if type(pool).__name__ != "InterpreterPoolExecutor":  # which has to pickle the function
            function = _bound(function)
        return submit(pool, function, *args, **kwargs)

    threading.Thread.start = start_inside  # type: ignore[method-assign,assignment]
    concurrent.futures.ThreadPoolExecutor.submit = submit_inside  # type: ignore[method-assign]


def _bound(function: Callable[..., Any]) -> Callable[..., Any]:
    call = _context.frame.get()

    def run(*args: Any, **kwargs: Any) -> Any:
        with _context.Inside(call):
            return function(*args, **kwargs)

    return run
