"""Steps and tools that yield.

The stored result is the list of what was yielded. If the caller stopped early, or the
generator returned a value, it is {"yielded": [...]} with "unfinished" or "returned".
"""

import contextlib
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from retake import _context, _process
from retake._calls import Call, Function

__tracebackhide__ = True  # pytest shows the program's frames, and not these


class _Recorder:
    """Follows a generator as it runs. With no call, outside retake, it does nothing."""

    def __init__(self, call: Call | None) -> None:
        self._call = call
        self._items: list[Any] = []

    def inside(self) -> contextlib.AbstractContextManager[None]:
        return _context.Inside(self._call.frame) if self._call else contextlib.nullcontext()

    def yielded(self, item: object) -> None:
        if self._call:
            self._items.append(self._call.store(item, self._call.function.yields))

    def was_given(self, value: object) -> None:
        """Notes a value or an exception that the caller sent into the generator."""
        if self._call and self._call.function.kind == "tool" and value is not None:
            self._call.refuse("its caller sends it values or exceptions, which replay cannot follow; make it a step")

    def abandoned(self) -> None:
        if self._call:
            self._call.end(output={"yielded": self._items, "unfinished": True})

    def raised(self, error: BaseException) -> None:
        if self._call:
            self._call.raised(error, yielded=self._items)

    def returned(self, value: object) -> None:
        if self._call and value is None:
            self._call.end(output=self._items)
        elif self._call:
            self._call.end(output={"yielded": self._items, "returned": self._call.store(value, Any)})


def _replay(call: Call) -> Generator[Any, Any, Any]:
    result = call.output if isinstance(call.output, dict) else {"yielded": call.output}
    items = result.get("yielded") or (call.error.get("detail") or {}).get("yielded", [])
    if not isinstance(items, list) or "yielded" not in result:
        call.miss("it yields, so its result must be a list")
    for item in items:
        if (yield call.load(item, call.function.yields)) is not None:
            call.miss("its caller now sends it values")
    call.raise_error()
    if result.get("unfinished"):
        call.miss(f"its caller stopped after {len(items)} items when it was recorded, and now asks for more")
    return call.load(result.get("returned"), Any)


def wrap(function: Function) -> Callable[..., Any]:
    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        run = _process.join()
        if run is None:
            return (yield from function.body(*args, **kwargs))
        call = Call(run, function, args, kwargs)
        if not call.runs:
            return (yield from _replay(call))
        recorder, inner = _Recorder(call), function.body(*args, **kwargs)
        resume, given = inner.send, None
        while True:
            try:
                with recorder.inside():
                    item = resume(given)
            except StopIteration as stop:
                recorder.returned(stop.value)
                return stop.value
            except BaseException as error:
                recorder.raised(error)
                raise
            recorder.yielded(item)
            try:
                resume, given = inner.send, (yield item)
            except GeneratorExit:
                with recorder.inside():
                    inner.close()
                recorder.abandoned()
                raise
            except BaseException as error:
                resume, given = inner.throw, error
            recorder.was_given(given)

    return generator


def wrap_async(function: Function) -> Callable[..., Any]:
    async def generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        run = _process.join()
        call = Call(run, function, args, kwargs) if run else None
        if call and not call.runs:
            for item in _replay(call):
                yield item
            return
        recorder, inner = _Recorder(call), function.body(*args, **kwargs)
        resume, given = inner.asend, None
        while True:
            try:
                with recorder.inside():
                    item = await resume(given)
            except StopAsyncIteration:
                recorder.returned(None)
                return
            except BaseException as error:
                recorder.raised(error)
                raise
            recorder.yielded(item)
            try:
                resume, given = inner.asend, (yield item)
            except GeneratorExit:
                with recorder.inside():
                    await inner.aclose()
                recorder.abandoned()
                raise
            except BaseException as error:
                resume, given = inner.athrow, error
            recorder.was_given(given)

    return generator
