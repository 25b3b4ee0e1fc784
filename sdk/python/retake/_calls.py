"""One call of a step or a tool, from /calls/start to /calls/end."""

import contextlib
import dataclasses
import functools
import inspect
import os
import sys
import typing
from collections.abc import Callable
from typing import Any, NoReturn

from retake import _context, _dump, _exceptions, _lanes
from retake._control import Fault, Miss, RetakeError
from retake._dump import Unstorable
from retake._load import Misfit, Reader

__tracebackhide__ = True  # pytest shows the program's frames, and not these


@dataclasses.dataclass
class Function:
    """A function that is a step or a tool."""

    kind: str
    name: str
    body: Callable[..., Any]
    ignore: frozenset[str]
    reader: Reader

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        if sys.version_info >= (3, 14):  # which would evaluate names that only a type checker has
            import annotationlib

            return inspect.signature(self.body, annotation_format=annotationlib.Format.FORWARDREF)
        return inspect.signature(self.body)

    @functools.cached_property
    def returns(self) -> Any:
        """The return annotation, which is read late, when all the classes that it names exist."""
        annotation = self.signature.return_annotation
        if annotation is inspect.Signature.empty:
            return Any
        return self.reader.resolve(annotation, getattr(self.body, "func", self.body).__module__)

    @property
    def yields(self) -> Any:
        return next(iter(typing.get_args(self.returns)), Any)

    def inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Returns a call's arguments as JSON, by name. A tool's must be exact, or Unstorable is raised."""
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError:  # a decorator below takes other arguments than it shows, or the call is about to fail
            return {"args": self._input("args", list(args)), "kwargs": self._input("kwargs", kwargs)}
        given = set(bound.arguments)
        bound.apply_defaults()
        inputs = {}
        for position, (name, value) in enumerate(bound.arguments.items()):
            if name in self.ignore:
                continue
            if position == 0 and name in ("self", "cls"):
                # The object is no input, but its class tells Orders.get from Users.get.
                inputs[name] = (value if isinstance(value, type) else type(value)).__name__
            elif name in given:
                inputs[name] = self._input(name, value)
            else:
                with contextlib.suppress(Unstorable):  # such as a sentinel, whose absence says as much
                    inputs[name] = self._input(name, value)
        return inputs

    def _input(self, name: str, value: object) -> Any:
        if self.kind == "step":
            return _dump.describe(value)
        try:
            return _dump.exact(value)
        except Unstorable as what:
            advice = f'if it does not change the result, use @retake.tool(ignore=["{name}"])'
            raise Unstorable(f"its argument {name} is or holds {what}; {advice}") from None


class Call:
    """A call that retake knows of. If `runs` is false, `replay` takes the function's place."""

    def __init__(self, run: _context.Run, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function = function
        self._run = run
        problem = None
        try:
            inputs = function.inputs(args, kwargs)
        except Unstorable as error:
            problem = str(error)
            inputs = {"$unstorable": problem}  # no recording has this, so a replay misses
        self._place = {"kind": function.kind, "name": function.name, "within": _context.current(), "pid": os.getpid()}
        self._answer = run.control.call("/calls/start", args=inputs, lane=_lanes.current().name, **self._place)
        self.runs = self._answer["action"] == "run"
        self.frame = _context.Frame(
            self._answer.get("id", ""), _context.frame.get(), run.scope, function.kind == "tool"
        )
        if problem and self.runs:
            self.refuse(problem)

    @property
    def output(self) -> Any:
        """The recorded or forced result, as JSON."""
        return self._answer.get("output")

    @property
    def error(self) -> dict[str, Any]:
        return self._answer.get("error") or {}

    def replay(self) -> Any:
        """Returns the recorded result, or raises what takes its place."""
        self.raise_error()
        return self.load(self.output, self.function.returns)

    def raise_error(self) -> None:
        match self._answer["action"]:
            case "raise":
                raise _exceptions.load(self.error, self.function.reader, self.miss)
            case "fault":
                raise Fault(self.error["message"], str(self._answer.get("fault", "")))
            case "miss":
                raise Miss(self.error["message"])

    def load(self, data: Any, hint: Any) -> Any:
        try:
            return self.function.reader.load(data, hint)
        except Misfit as what:
            self.miss(f"its result does not fit its annotation, since it is or holds {what}")

    def miss(self, why: str) -> NoReturn:
        """Fails the run, since the program cannot use the answer that it got."""
        raise Miss(self._run.control.call("/calls/miss", why=why, **self._place)["message"]) from None

    def store(self, value: object, hint: Any) -> Any:
        if self.function.kind == "step":
            return _dump.describe(value)
        try:
            return self.function.reader.store(value, hint)
        except Unstorable as what:
            self.refuse(
                f"its result is or holds {what}; return plain data, or a dataclass or model that it is annotated with"
            )

    def returned(self, value: object) -> None:
        self.end(output=self.store(value, self.function.returns))

    def raised(self, error: BaseException, **detail: Any) -> None:
        if self.function.kind == "step":
            self.end(error=_exceptions.summary(error))
        elif isinstance(error, Exception):  # any other is a cancellation, which is no result
            try:
                stored = _exceptions.store(error, self.function.reader)
            except Unstorable as what:
                self.refuse(f"it raised {what}; catch that, and raise an exception of your own")
            stored["detail"] |= detail
            self.end(error=stored)

    def refuse(self, why: str) -> NoReturn:
        """Fails the recording, since this call could not be replayed as it happened."""
        self.end(unstorable=why)
        raise RetakeError(why)

    def end(self, **result: Any) -> None:
        self.frame.ended = True
        self._run.control.call("/calls/end", id=self.frame.id, **result)
