"""The decorators `step` and `tool`."""

import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar, overload

from retake import _context, _generators, _process
from retake._calls import Call, Function
from retake._load import Reader

__tracebackhide__ = True  # pytest shows the program's frames, and not these

F = TypeVar("F", bound=Callable[..., Any])


@overload
def step(function: F, /, *, name: str | None = None, ignore: Iterable[str] = ()) -> F: ...
@overload
def step(
    function: str | None = None, /, *, name: str | None = None, ignore: Iterable[str] = ()
) -> Callable[[F], F]: ...
def step(function: Any = None, /, *, name: str | None = None, ignore: Iterable[str] = ()) -> Any:
    """Makes a function a step. It always runs, and its HTTP calls are filed under its name.

    `name` replaces the function's name. `ignore` lists parameters to leave out of the fixture.
    """
    return _decorator("step", function, name, ignore)


@overload
def tool(function: F, /, *, name: str | None = None, ignore: Iterable[str] = ()) -> F: ...
@overload
def tool(
    function: str | None = None, /, *, name: str | None = None, ignore: Iterable[str] = ()
) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None, ignore: Iterable[str] = ()) -> Any:
    """Makes a function a tool. It runs while recording; replay gives the result recorded for its arguments.

    `name` replaces the function's name. `ignore` lists parameters that do not change the
    result, such as a database connection.
    """
    return _decorator("tool", function, name, ignore)


def _decorator(kind: str, target: Any, name: str | None, ignore: Iterable[str]) -> Any:
    if isinstance(target, str):
        target, name = None, target
    ignored = frozenset([ignore] if isinstance(ignore, str) else ignore)
    reader = Reader(_local_classes())

    def decorate(body: Any) -> Any:
        if isinstance(body, classmethod | staticmethod):
            return type(body)(decorate(body.__func__))
        if not callable(body) or isinstance(body, type):
            raise TypeError(f"@retake.{kind} takes a function, not a {type(body).__name__}; put it right above the def")
        own_name = getattr(getattr(body, "func", body), "__name__", type(body).__name__)
        if name is None and own_name == "<lambda>":
            raise TypeError(f'a lambda needs a name: retake.{kind}(function, name="…")')
        function = Function(kind, name or own_name, body, ignored, reader)
        if ignored and (unknown := sorted(ignored - function.signature.parameters.keys())):
            raise TypeError(f"{own_name} has no parameter {unknown[0]} to ignore")
        return functools.wraps(body)(_wrap(function))

    return decorate if target is None else decorate(target)


def _local_classes() -> dict[str, type]:
    """Returns the classes of the function that uses a decorator, since text annotations may name them."""
    user = sys._getframe(3)
    if user.f_locals is user.f_globals:
        return {}
    return {name: value for name, value in user.f_locals.items() if issubclass(type(value), type)}


def _wrap(function: Function) -> Callable[..., Any]:
    """Returns a function of the same sort, since frameworks ask whether it is async or yields."""
    bodies = (function.body, type(function.body).__call__)
    if any(map(inspect.isasyncgenfunction, bodies)):
        return _generators.wrap_async(function)
    if any(map(inspect.isgeneratorfunction, bodies)):
        return _generators.wrap(function)
    if any(map(inspect.iscoroutinefunction, bodies)):
        return _wrap_async(function)
    return _wrap_sync(function)


def _wrap_sync(function: Function) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        run = _process.join()
        if run is None:
            return function.body(*args, **kwargs)
        call = Call(run, function, args, kwargs)
        if not call.runs:
            return call.replay()
        try:
            with _context.Inside(call.frame):
                result = function.body(*args, **kwargs)
        except BaseException as error:
            call.raised(error)
            raise
        if inspect.iscoroutine(result) and function.kind == "step":
            return _finish(call, lambda: result)
        if inspect.iscoroutine(result):
            result.close()
            call.refuse("it returns a coroutine, though it is not async; put @retake.tool right above an async def")
        call.returned(result)
        return result

    return wrapper


def _wrap_async(function: Function) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        run = _process.join()
        if run is None:
            return await function.body(*args, **kwargs)
        call = Call(run, function, args, kwargs)
        if not call.runs:
            return call.replay()
        return await _finish(call, lambda: function.body(*args, **kwargs))

    return wrapper


async def _finish(call: Call, work: Callable[[], Awaitable[Any]]) -> Any:
    try:
        with _context.Inside(call.frame):
            result = await work()
    except BaseException as error:
        call.raised(error)
        raise
    call.returned(result)
    return result
