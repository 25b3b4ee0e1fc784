"""Stores a tool's exception as JSON, and makes it again.

A fixture is untrusted text. It can name only an exception class that the program has loaded:
no module is imported, and no class's __init__ is run.
"""

import contextlib
import types
from collections.abc import Callable
from typing import Any, NoReturn

from retake import _responses
from retake._control import RetakeError
from retake._dump import Unstorable
from retake._load import Misfit, Reader, family

_PYDANTIC_ERROR = "pydantic_core._pydantic_core:ValidationError"

Refusal = Callable[[str], NoReturn]


def _raise(why: str) -> NoReturn:
    raise RetakeError(why)


class Unrecorded:
    """Stands for a part of an exception that has no JSON form, such as a connection. Using it is a miss."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._refusal: Refusal = _raise

    def __repr__(self) -> str:
        return f"<unrecorded {self._kind}>"

    def _refuse(self, *_: object) -> NoReturn:
        self._refusal(
            f"the program uses the {self._kind} in its exception, which has no JSON form; "
            "have the tool raise an exception that holds the values you need"
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # debuggers and pickle look for hooks
            raise AttributeError(name)
        self._refuse()

    __bool__ = __eq__ = __getitem__ = __iter__ = _refuse
    __hash__ = object.__hash__


def message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # the class's own __str__ runs here
        return type(error).__name__


def summary(error: BaseException) -> dict[str, Any]:
    """Returns the protocol's error for a step, which is shown but never raised again."""
    return {"message": message(error), "detail": {"class": _path(type(error))}}


def store(error: Exception, reader: Reader) -> dict[str, Any]:
    """Returns the protocol's error for a tool, or raises Unstorable."""
    stored = _Storer(reader).error(error)
    if _Loader(reader).instance(type(error), stored) is None:
        raise Unstorable(f"a {type(error).__name__} that cannot be made again")
    return stored


def load(stored: dict[str, Any], reader: Reader, miss: Refusal) -> Exception:
    """Makes an exception again. miss is called if the program uses a part that was not recorded."""
    loader = _Loader(reader)
    error = loader.error(stored)
    for part in loader.unrecorded:  # only now, since the loader tries whether the message needs one
        part._refusal = miss
    return error


class _Namesake:
    """Marks the classes that `load` makes, which are never looked up."""


def _namesake(path: str, base: type, text: str) -> type[Exception]:
    module, _, name = path.rpartition(":")
    members = {"__module__": module, "__qualname__": name, "__str__": lambda _: text}
    return type(name.rpartition(".")[2], (base, _Namesake), members)


class _Loader:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.unrecorded: list[Unrecorded] = []

    def error(self, stored: dict[str, Any]) -> Exception:
        """Makes an exception of the stored class or, if that is not loaded, of a namesake with the same bases."""
        detail = stored.get("detail") or {}
        loaded = {_path(kind): kind for kind in reversed(list(family(Exception))) if not issubclass(kind, _Namesake)}
        path = detail.get("class", "builtins:Exception")
        error = self.instance(loaded[path], stored) if path in loaded else None
        if error is not None and message(error) == stored["message"]:
            return error
        for base in (loaded[name] for name in (path, *detail.get("bases", ())) if name in loaded):
            with contextlib.suppress(TypeError):  # a class may be final
                namesake = self.instance(_namesake(path, base, stored["message"]), stored)
                if namesake is not None:
                    return namesake
            if error is not None:
                return error
        return _namesake(path, Exception, stored["message"])(stored["message"])

    def instance(self, kind: Any, stored: dict[str, Any]) -> Exception | None:
        detail = stored.get("detail") or {}
        hints = _hints(kind, self._reader)
        args = [self._part(arg, Any) for arg in detail.get("args", [stored["message"]])]
        try:
            if _path(kind) == _PYDANTIC_ERROR:
                return kind.from_exception_data(*args)  # type: ignore[no-any-return]
            native = next(
                base for base in kind.__mro__ if isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
            )
            error: Exception = native.__new__(kind, *args)
        except (TypeError, ValueError, KeyError):
            return None
        object.__setattr__(error, "args", tuple(args))
        for name, item in detail.get("attrs", {}).items():
            if _is_attribute(name):
                with contextlib.suppress(AttributeError, TypeError):  # it is read-only, and __new__ has set it
                    object.__setattr__(error, name, self._part(item, hints.get(name, Any)))
        return error

    def _part(self, data: Any, hint: Any) -> Any:
        match data:
            case {"$error": stored}:
                return self.error(stored)
            case {"$unrecorded": kind}:
                return self._lack(kind)
            case {"$response": parts}:
                return _responses.load(self._reader.load(parts, Any), self._lack)
            case {"$parts": list(parts), "tuple": is_tuple}:
                return (tuple if is_tuple else list)(self._part(part, Any) for part in parts)
            case {"$parts": dict(parts)}:
                return {name: self._part(part, Any) for name, part in parts.items()}
        try:
            return self._reader.load(data, hint)
        except Misfit:
            return self._lack("value")

    def _lack(self, kind: str) -> Unrecorded:
        self.unrecorded.append(Unrecorded(kind))
        return self.unrecorded[-1]


class _Storer:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._open: list[int] = []

    def error(self, error: Any) -> dict[str, Any]:
        kind = type(error)
        hints = _hints(kind, self._reader)
        args = error.__reduce__()[1] if _path(kind) == _PYDANTIC_ERROR else error.args
        detail = {
            "class": _path(kind),
            "bases": [_path(base) for base in kind.__mro__[1:] if issubclass(base, Exception)],
            "args": [self._part(arg, Any) for arg in args],
            "attrs": {name: self._part(item, hints.get(name, Any)) for name, item in _attributes(error).items()},
        }
        return {"message": message(error), "detail": detail}

    def _part(self, value: Any, hint: Any) -> Any:
        if id(value) in self._open:
            return {"$unrecorded": type(value).__name__}
        self._open.append(id(value))
        try:
            if isinstance(value, Exception):
                return {"$error": self.error(value)}
            if response := _responses.store(value):
                return {"$response": self._reader.store(response, Any)}
            with contextlib.suppress(Unstorable):
                return self._reader.store(value, hint)
            if type(value) in (list, tuple):
                return {"$parts": [self._part(item, Any) for item in value], "tuple": type(value) is tuple}
            if type(value) is dict and all(type(name) is str for name in value):
                return {"$parts": {name: self._part(item, Any) for name, item in value.items()}}
            return {"$unrecorded": type(value).__name__}
        finally:
            self._open.pop()


def _attributes(error: Exception) -> dict[str, Any]:
    """Returns an exception's attributes, with those that a C class keeps, such as errno."""
    native = {
        name: getattr(error, name, None)
        for base in type(error).__mro__
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType | types.GetSetDescriptorType) and name != "args"
    }
    attributes = {name: item for name, item in native.items() if item is not None} | vars(error)
    return {name: item for name, item in attributes.items() if _is_attribute(name)}


def _is_attribute(name: str) -> bool:
    return not name.startswith("__") or name in ("__cause__", "__notes__")


def _hints(kind: type, reader: Reader) -> dict[str, Any]:
    """Returns the types of an exception's attributes. Most are named after a parameter of __init__."""
    hints = {}
    with contextlib.suppress(NameError):  # from Python 3.14, reading annotations evaluates them
        parameters = getattr(kind.__init__, "__annotations__", {})  # type: ignore[misc]
        hints = {name: reader.resolve(annotation, kind.__module__) for name, annotation in parameters.items()}
    return hints | reader.annotations(kind)


def _path(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"
