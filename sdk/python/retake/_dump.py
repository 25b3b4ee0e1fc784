"""Writes Python values as JSON.

Plain JSON is easiest to read, but cannot tell a tuple from a list. The exact form can: it
marks such a value with a tag, as in {"$tuple": [1, 2]} or {"$class": "Lead", "name": "Ann"}.
"""

import collections
import dataclasses
import enum
import json
import math
import types
from typing import Any

from retake import _leaves

COLLECTIONS: dict[str, type] = {"$tuple": tuple, "$set": set, "$frozenset": frozenset, "$deque": collections.deque}
MAPPINGS: dict[str, type] = {"$dict": dict, "$ordereddict": collections.OrderedDict, "$counter": collections.Counter}
TAGS = {*COLLECTIONS, *MAPPINGS, *_leaves.BY_TAG, "$class", "$object", "$unset", "$attrs"}
_TAG_OF = {kind: tag for tag, kind in (COLLECTIONS | MAPPINGS).items()}

# Agent frameworks hand a tool an object that describes the whole run. Only these parts are the program's own.
_RUN_CONTEXTS = {
    ("agents", "RunContextWrapper"): ("context",),
    ("pydantic_ai", "RunContext"): ("deps",),
    ("langgraph", "ToolRuntime"): ("context", "state"),
}


class Unstorable(Exception):
    """A value has no JSON form. The message says which part of it."""


def plain(value: object) -> Any:
    """Returns JSON with as few tags as can be, for an annotation to make sense of."""
    return _Writer(exact=False).whole(value)


def exact(value: object) -> Any:
    """Returns JSON that is equal only for values of the same type and content."""
    return _Writer(exact=True).whole(value)


def describe(value: object) -> Any:
    """Returns JSON for people to read. It never fails: what has no JSON form is given by its type."""
    try:
        return _Describer(exact=False).whole(value)
    except Unstorable:
        return f"<{type(value).__name__}>"


def is_model(kind: type) -> bool:
    return hasattr(kind, "model_construct") and hasattr(kind, "__pydantic_fields_set__")


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def is_url(kind: type) -> bool:
    return kind.__module__ in ("pydantic.networks", "pydantic_core._pydantic_core") and hasattr(kind, "unicode_string")


def _is_utf8(value: str | bytes) -> bool:
    try:
        _ = value.encode() if isinstance(value, str) else value.decode()
    except UnicodeError:
        return False
    return True


class _Writer:
    def __init__(self, *, exact: bool) -> None:
        self._exact = exact
        self._open: set[int] = set()  # the values that are being written, to find one that holds itself

    def whole(self, value: object) -> Any:
        try:
            return self._write(value)
        except Unstorable:
            raise
        except Exception as error:  # the program's own properties and __reduce__ methods run here
            raise Unstorable(f"a {type(value).__name__} that cannot be read ({type(error).__name__})") from error

    def _write(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int):
            return value
        if kind is str:
            return value if value.isascii() or _is_utf8(value) else _tagged(_leaves.SURROGATES, value)
        if kind is float:
            # retake takes 1.0 and 1 for the same number.
            as_number = math.isfinite(value) and not (self._exact and value.is_integer())
            return value if as_number else _tagged(_leaves.FLOAT, value)
        if kind is bytes and not _is_utf8(value):
            return _tagged(_leaves.BINARY, value)
        if leaf := _leaves.of(kind):
            return _tagged(leaf, value) if self._exact else leaf.write(value)
        if id(value) in self._open:
            return self._refuse(value, "that holds itself")
        self._open.add(id(value))
        try:
            return self._compound(value)
        finally:
            self._open.remove(id(value))

    def _compound(self, value: Any) -> Any:
        kind = type(value)
        if kind is list:
            return [self._write(item) for item in value]
        if kind in MAPPINGS.values():
            return self._mapping(value)
        if kind in COLLECTIONS.values():
            items = [self._write(item) for item in value]
            if isinstance(value, set | frozenset):  # whose order changes from run to run
                items.sort(key=json.dumps)
            return {_TAG_OF[kind]: items} if self._exact else items
        if isinstance(value, enum.Enum) or is_url(kind):
            content = self._write(value.value if isinstance(value, enum.Enum) else str(value))
            return {"$class": kind.__name__, "value": content} if self._exact else content
        if any(base.__module__ == "pydantic.types" and "Secret" in base.__name__ for base in kind.__mro__):
            return self._refuse(value, "whose secret must stay off the disk")
        fields = self._fields(value)
        if fields is None:
            return self._object(value)
        members = {name: self._write(member) for name, member in fields.items()}
        return {"$class": kind.__name__, **members} if self._exact else members

    def _mapping(self, value: dict[Any, Any]) -> Any:
        kind = type(value)
        pairs = [[self._write(key), self._write(item)] for key, item in value.items()]
        as_object = all(type(key) is str and key not in TAGS for key, _ in pairs)
        if as_object and len(members := dict(pairs)) == len(pairs) and (kind is dict or not self._exact):
            return members
        return {_TAG_OF[kind]: pairs}

    def _fields(self, value: Any) -> dict[str, Any] | None:
        """Returns the content of a record, such as a dataclass, or None for any other object."""
        kind = type(value)
        for base in kind.__mro__:
            if names := _RUN_CONTEXTS.get((base.__module__.partition(".")[0], base.__name__)):
                return {name: getattr(value, name) for name in names}
        if is_named_tuple(kind):
            return dict(zip(value._fields, value, strict=True))
        if is_model(kind):
            fields = {name: vars(value)[name] for name in kind.model_fields if name in vars(value)}
            unset = [name for name in fields if name not in value.model_fields_set]
            hidden = {"$unset": unset, "$attrs": value.__pydantic_private__}
            fields |= value.model_extra or {}
        elif dataclasses.is_dataclass(kind):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
            others = getattr(value, "__dict__", {}).items()
            hidden = {"$attrs": {name: item for name, item in others if name not in fields and name[:2] != "__"}}
        else:
            return None
        return fields | {tag: content for tag, content in hidden.items() if content and self._exact}

    def _object(self, value: Any) -> Any:
        """Writes what pickle would: enough to tell two arguments apart, though it is never read back."""
        if isinstance(value, type | types.FunctionType) and "<" not in value.__qualname__:
            return {"$object": f"{value.__module__}.{value.__qualname__}"}
        try:
            recipe = value.__reduce_ex__(2)
        except (TypeError, RuntimeError):
            recipe = None
        if not isinstance(recipe, tuple) or type(value) is object:
            return self._refuse(value, "that has no JSON form")
        _, args, state, items, pairs, *_ = (*recipe, None, None, None)
        content = {"args": list(args), "state": state, "items": list(items or ()), "pairs": list(pairs or ())}
        return {"$object": type(value).__name__, **{name: self._write(part) for name, part in content.items()}}

    def _refuse(self, value: object, why: str) -> Any:
        raise Unstorable(f"a {type(value).__name__} {why}")


class _Describer(_Writer):
    def _object(self, value: Any) -> Any:
        for kind in (dict, list, tuple):
            if isinstance(value, kind):
                return self._write(kind(value))
        return self._refuse(value, "")

    def _refuse(self, value: object, why: str) -> Any:
        return f"<{type(value).__name__}>"


def _tagged(leaf: _leaves.Leaf, value: object) -> dict[str, str]:
    return {leaf.tag: leaf.write(value)}
