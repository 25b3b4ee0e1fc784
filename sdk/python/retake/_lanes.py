"""Numbers the tasks, and the jobs in a thread pool, that a program starts at once.

Their requests reach retake in any order. If those are equal, as when a model is asked for five
answers to one prompt, only the lane of each says whose reply is whose. What a program starts
after it has waited comes in order anyway, so it is in a new group.
"""

import collections
import concurrent.futures
import contextlib
import contextvars
import functools
import sys
import threading
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from retake import _context, _imports


class Lane:
    """A task, a job in a pool or, with no name, the code of a test itself."""

    def __init__(self, scope: str | None, name: str | None = None) -> None:
        self.scope = scope
        self.name = name  # a group and a place in it for each level, as in "0:2.1:0"
        # These count by function, since frameworks also start jobs of their own, more or fewer by chance.
        self._started = collections.Counter[str]()
        self._groups = collections.Counter[str]()

    def branch(self, function: object, *args: object) -> "Lane":
        """Returns the lane for a coroutine, or for a call of a function, that this lane starts."""
        kind = _name_of(function, *args)
        place = self._started[kind]
        self._started[kind] = place + 1
        if place == 0:
            self._groups[kind] += 1
        level = f"{self._groups[kind]}:{place}"
        return Lane(self.scope, f"{self.name}.{level}" if self.name else level)

    def has_waited(self) -> None:
        self._started.clear()

    def enter(self) -> None:
        """Makes this the lane of the running thread."""
        _of_thread.lane = self


# These are no context variable, since frameworks run their jobs in copies of another context.
_of_task = weakref.WeakKeyDictionary[object, Lane]()
_of_thread = threading.local()


def current() -> Lane:
    scope = _context.run.scope if _context.run else None
    of_task = None
    with contextlib.suppress(KeyError, AttributeError, RuntimeError, TypeError):  # no task is running
        of_task = _of_task[sys.modules["asyncio"].current_task()]
    for lane in (of_task, getattr(_of_thread, "lane", None)):
        if lane and lane.scope == scope:  # a task or a thread may outlive the test that started it
            return lane
    lane = Lane(scope)
    lane.enter()
    return lane


def for_job(function: object, *args: object) -> Lane:
    """Returns the lane for a call that is given to a pool."""
    parent = current()
    with contextlib.suppress(KeyError, AttributeError, RuntimeError):  # no loop is running
        sys.modules["asyncio"].get_running_loop().call_soon(parent.has_waited)
    return parent.branch(function, *args)


def follow() -> None:
    """Gives each task a lane, and notes when a lane waits for a job."""
    _imports.when_imported(["asyncio.base_events"], _follow_tasks)
    result: Callable[..., Any] = concurrent.futures.Future.result

    @functools.wraps(result)
    def wait_for_result(*args: Any, **kwargs: Any) -> Any:
        current().has_waited()
        return result(*args, **kwargs)

    concurrent.futures.Future.result = wait_for_result  # type: ignore[method-assign]


def _follow_tasks(module: ModuleType) -> None:
    create_task: Callable[..., object] = module.BaseEventLoop.create_task

    @functools.wraps(create_task)
    def create_in_lane(loop: Any, coro: object, **options: Any) -> object:
        task, parent = create_task(loop, coro, **options), current()
        _of_task[task] = parent.branch(coro)
        loop.call_soon(parent.has_waited)
        return task

    module.BaseEventLoop.create_task = create_in_lane


def _name_of(function: object, *args: object) -> str:
    """Returns the name of what is to run, from inside the partials and contexts that frameworks add."""
    if isinstance(function, functools.partial):
        return _name_of(function.func, *function.args, *args)
    if args and isinstance(getattr(function, "__self__", None), contextvars.Context):
        return _name_of(*args)
    return getattr(function, "__qualname__", "")
