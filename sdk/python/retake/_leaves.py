"""The standard library's types that are stored as one piece of text."""

import base64
import dataclasses
import datetime
import decimal
import fractions
import ipaddress
import pathlib
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any


@dataclasses.dataclass(frozen=True)
class Leaf:
    """A type, with the tag that marks it where no annotation does."""

    tag: str
    kind: type
    read: Callable[[str], Any]
    write: Callable[[Any], str] = str


def _write_moment(value: datetime.datetime | datetime.time) -> str:
    zone = f"[{value.tzinfo.key}]" if isinstance(value.tzinfo, zoneinfo.ZoneInfo) else ""
    return value.isoformat() + zone + ("[fold]" if value.fold else "")


def _read_moment(kind: Any, text: str) -> Any:
    moment, *notes = text.replace("]", "").split("[")
    value = kind.fromisoformat(moment.replace("Z", "+00:00"))
    for note in notes:
        value = value.replace(fold=1) if note == "fold" else value.replace(tzinfo=zoneinfo.ZoneInfo(note))
    return value


def _write_seconds(value: datetime.timedelta) -> str:
    whole, part = divmod(abs(value) // datetime.timedelta(microseconds=1), 10**6)
    return f"{'-' if value.days < 0 else ''}{whole}.{part:06}"


def _read_seconds(text: str) -> datetime.timedelta:
    return datetime.timedelta(microseconds=round(fractions.Fraction(text) * 10**6))


_LEAVES = (
    Leaf("$datetime", datetime.datetime, lambda text: _read_moment(datetime.datetime, text), _write_moment),
    Leaf("$time", datetime.time, lambda text: _read_moment(datetime.time, text), _write_moment),
    Leaf("$date", datetime.date, datetime.date.fromisoformat),
    Leaf("$seconds", datetime.timedelta, _read_seconds, _write_seconds),
    Leaf("$decimal", decimal.Decimal, decimal.Decimal),
    Leaf("$fraction", fractions.Fraction, fractions.Fraction),
    Leaf("$complex", complex, complex),
    Leaf("$uuid", uuid.UUID, uuid.UUID),
    Leaf("$path", type(pathlib.Path()), pathlib.Path),
    Leaf("$posixpath", pathlib.PurePosixPath, pathlib.PurePosixPath),
    Leaf("$windowspath", pathlib.PureWindowsPath, pathlib.PureWindowsPath),
    Leaf("$ipv4", ipaddress.IPv4Address, ipaddress.IPv4Address),
    Leaf("$ipv6", ipaddress.IPv6Address, ipaddress.IPv6Address),
    Leaf(
        "$bytearray", bytearray, lambda text: bytearray(base64.b64decode(text)), lambda v: base64.b64encode(v).decode()
    ),
    Leaf("$bytes", bytes, str.encode, bytes.decode),
)

# These are for the values that JSON's own strings and numbers, or the leaves above, cannot hold.
BINARY = Leaf("$base64", bytes, base64.b64decode, lambda value: base64.b64encode(value).decode())
FLOAT = Leaf("$float", float, float, repr)
SURROGATES = Leaf(
    "$str",
    str,
    lambda text: text.encode().decode("unicode_escape"),
    lambda value: value.encode("unicode_escape").decode(),
)

BY_TAG = {leaf.tag: leaf for leaf in (*_LEAVES, BINARY, FLOAT, SURROGATES)}
_BY_KIND = {leaf.kind: leaf for leaf in _LEAVES} | {pathlib.Path: BY_TAG["$path"]}


def of(kind: type) -> Leaf | None:
    """Returns the leaf for exactly this type, since a subclass would not come back as itself."""
    if kind.__module__ == "freezegun.api":  # its dates stand in for the real ones
        kind = kind.__mro__[1]
    return _BY_KIND.get(kind)
