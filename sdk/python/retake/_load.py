"""Reads the JSON of retake._dump back, as the type that an annotation names.

A fixture is untrusted text. It can choose among the classes that the annotation allows, and no others.
"""

import collections.abc
import contextlib
import dataclasses
import enum
import json
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any

from retake import _dump, _leaves
from retake._dump import COLLECTIONS, MAPPINGS, Unstorable


class Misfit(Exception):
    """JSON cannot be read as the type that an annotation names."""


class Reader:
    """Reads values whose annotations may mention these local classes and type variables."""

    def __init__(self, names: dict[str, Any] | None = None, variables: dict[Any, Any] | None = None) -> None:
        self._names = names or {}
        self._variables = variables or {}

    def store(self, value: object, hint: Any) -> Any:
        """Returns the plainest JSON that `load` turns into the same value, or raises Unstorable."""
        exact = _dump.exact(value)
        expected = json.dumps(exact)
        reason = "a value that would come back different"
        for data in (_dump.plain(value), exact):
            try:
                if json.dumps(_dump.exact(self.load(data, hint))) == expected:
                    return data
            except Misfit as misfit:
                reason = str(misfit)
        raise Unstorable(reason)

    def load(self, data: Any, hint: Any) -> Any:
        """Returns the value that data stands for, or raises Misfit."""
        if data is None:
            return None
        if isinstance(data, dict) and "$object" in data:
            raise Misfit(f"a {data['$object']}, which has no JSON form")
        # Under `Path | str`, text is a str: a Path can have a tag, and a str cannot.
        options = sorted(self._options(hint), key=lambda option: _class(option) is not type(data))
        misfits = []
        for option in options:
            try:
                return self._as(data, option)
            except Misfit as misfit:
                misfits.append(misfit)
            except Exception as error:  # the constructors of the annotated types run here
                misfits.append(Misfit(f"a value that is no {_name(option)} ({type(error).__name__})"))
        # Annotations are often loose, but data must not pass for a class that it does not fit.
        for kind, reason in zip(map(_class, options), misfits, strict=True):
            if _is_record(kind) if isinstance(data, dict) else isinstance(kind, enum.EnumMeta):
                raise reason
        if Any in options:
            raise misfits[-1]
        return self.load(data, Any)

    def resolve(self, annotation: Any, module: str) -> Any:
        """Evaluates an annotation that is text, or holds some. One that cannot be counts as Any."""
        holder = types.SimpleNamespace(__annotations__={"hint": annotation})
        try:
            return typing.get_type_hints(holder, getattr(sys.modules.get(module), "__dict__", {}), self._names)["hint"]
        except Exception:  # it may name what is imported only under TYPE_CHECKING
            return Any

    def annotations(self, kind: type) -> dict[str, Any]:
        """Returns the types of a class's attributes."""
        if _dump.is_model(kind):
            return {name: field.annotation for name, field in kind.model_fields.items()}  # type: ignore[attr-defined]
        hints: dict[str, Any] = {}
        for base in reversed(kind.__mro__):
            with contextlib.suppress(NameError):  # from Python 3.14, reading them evaluates them
                own = getattr(base, "__annotations__", {})
                hints |= {name: self.resolve(annotation, base.__module__) for name, annotation in own.items()}
        return hints

    def _options(self, hint: Any) -> Iterator[Any]:
        """Yields the types that a hint allows, with unions, aliases and qualifiers taken apart."""
        origin, args = typing.get_origin(hint), typing.get_args(hint)
        if origin in (typing.Union, types.UnionType):
            for member in args:
                yield from self._options(member)
        elif origin is typing.Literal:
            yield from map(type, args)
        elif _name(origin) in ("Annotated", "Final", "Required", "NotRequired", "ReadOnly"):
            yield from self._options(args[0])
        elif isinstance(hint, typing.TypeVar):
            yield from Reader(self._names)._options(self._variables.get(hint, hint.__bound__ or Any))
        elif isinstance(hint, typing.NewType):
            yield from self._options(hint.__supertype__)
        elif type(origin or hint).__name__ == "TypeAliasType":
            yield from self._options((origin or hint).__value__)
        else:
            yield hint if hint is not object and isinstance(origin or hint, type) else Any

    def _as(self, data: Any, hint: Any) -> Any:
        kind: Any = _class(hint)
        tag = next(iter(data)) if isinstance(data, dict) and len(data) == 1 else None
        if tag in _leaves.BY_TAG:
            return _leaves.BY_TAG[tag].read(data[tag])
        if tag in COLLECTIONS:
            return COLLECTIONS[tag](self._items(data[tag], hint))
        if tag in MAPPINGS:
            return MAPPINGS[tag](self._pairs(data[tag], hint))
        if isinstance(data, dict) and "$class" in data:
            return self._as_named(data, hint)
        if kind is None:
            return self._as(data, type(data)) if isinstance(data, dict | list) else data
        if issubclass(kind, enum.Enum) or _dump.is_url(kind):
            return kind(self.load(data, Any))
        if isinstance(data, dict) and _is_record(kind):
            return self._record(data, kind, hint)
        if isinstance(data, dict) and issubclass(kind, collections.abc.Mapping):
            return (kind if kind in MAPPINGS.values() else dict)(self._pairs(data.items(), hint))
        if isinstance(data, list) and kind in COLLECTIONS.values():
            return kind(self._items(data, hint))
        if isinstance(data, list) and issubclass(list, kind):
            return self._items(data, hint)
        if isinstance(data, str) and (leaf := _leaves.of(kind)):
            return leaf.read(data)
        if type(data) is kind:
            return data
        raise Misfit(f"a {type(data).__name__} in place of a {kind.__name__}")

    def _as_named(self, data: dict[str, Any], hint: Any) -> Any:
        name = data["$class"]
        kind = next((kind for kind in family(_class(hint)) if kind.__name__ == name), None)
        if kind and (issubclass(kind, enum.Enum) or _dump.is_url(kind)):
            return kind(self.load(data["value"], Any))
        if kind and _is_record(kind):
            return self._record({key: item for key, item in data.items() if key != "$class"}, kind, hint)
        raise Misfit(f"a {name} that no annotation names")

    def _items(self, data: list[Any], hint: Any) -> list[Any]:
        args = typing.get_args(hint)
        if _class(hint) is tuple and len(args) == len(data) and ... not in args:
            return [self.load(item, arg) for item, arg in zip(data, args, strict=True)]
        return [self.load(item, args[0] if args else Any) for item in data]

    def _pairs(self, pairs: Any, hint: Any) -> dict[Any, Any]:
        kind = _class(hint)
        if kind and hasattr(kind, "__required_keys__"):  # a TypedDict
            hints = self.annotations(kind)
            return {self.load(key, Any): self.load(item, hints.get(key, Any)) for key, item in pairs}
        keys, items, *_ = (*typing.get_args(hint), Any, Any)
        return {self.load(key, keys): self.load(item, items) for key, item in pairs}

    def _record(self, data: dict[str, Any], kind: Any, hint: Any) -> Any:
        parameters = getattr(_class(hint), "__parameters__", ())
        arguments = [
            self._variables.get(arg, arg) if type(arg) is typing.TypeVar else arg for arg in typing.get_args(hint)
        ]
        inner = Reader(self._names, dict(zip(parameters, arguments, strict=False)))
        hints = self.annotations(kind)
        fields = {name: inner.load(item, hints.get(name, Any)) for name, item in data.items()}
        if _dump.is_named_tuple(kind):
            return kind(**fields)
        attributes = fields.pop("$attrs", {})
        value = _model(kind, fields) if _dump.is_model(kind) else _dataclass(kind, fields)
        if attributes:
            (value.__pydantic_private__ if _dump.is_model(kind) else vars(value)).update(attributes)
        return value


def family(kind: type | None) -> Iterator[Any]:
    """Yields a class and all its loaded subclasses, the newest first."""
    if kind is not None:
        yield kind
        for subclass in reversed(type.__subclasses__(kind)):
            yield from family(subclass)


def _model(kind: Any, fields: dict[str, Any]) -> Any:
    """Makes a pydantic model. Its validators have had their turn, and may not bear a second."""
    unset = fields.pop("$unset", ())
    required = {name for name, field in kind.model_fields.items() if field.is_required()}
    _check_names(kind, fields, required, fields if kind.model_config.get("extra") == "allow" else kind.model_fields)
    construct = sys.modules["pydantic"].BaseModel.model_construct.__func__  # SDKs override the method
    return construct(kind, set(fields).difference(unset), **fields)


def _dataclass(kind: Any, fields: dict[str, Any]) -> Any:
    declared = {field.name: field for field in dataclasses.fields(kind)}
    arguments = {name: item for name, item in fields.items() if name in declared and declared[name].init}
    try:
        value = kind(**arguments)
    except Exception:  # it may want an InitVar, or refuse what its __post_init__ has made
        value = object.__new__(kind)
        _check_names(kind, fields, set(declared), declared)
    _check_names(kind, fields, set(), declared)
    for name, item in fields.items():  # __post_init__ may have changed them a second time
        object.__setattr__(value, name, item)
    return value


def _check_names(kind: type, given: dict[str, Any], required: set[str], allowed: dict[str, Any]) -> None:
    if missing := sorted(required - given.keys()):
        raise Misfit(f"a {kind.__name__} without its field {missing[0]}")
    if unknown := sorted(given.keys() - allowed.keys()):
        raise Misfit(f"a {kind.__name__} with the unknown field {unknown[0]}")


def _class(hint: Any) -> type | None:
    return None if hint is Any else typing.get_origin(hint) or hint


def _is_record(kind: type | None) -> bool:
    return kind is not None and (dataclasses.is_dataclass(kind) or _dump.is_model(kind) or _dump.is_named_tuple(kind))


def _name(hint: Any) -> str:
    return str(getattr(hint, "__name__", hint))
