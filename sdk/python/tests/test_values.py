"""What a tool takes and returns, on its way through JSON."""

from __future__ import annotations

import collections
import dataclasses
import datetime as dt
import decimal
import enum
import itertools
import json
import pathlib
import sqlite3
import typing
import uuid
import zoneinfo
from typing import Any

import freezegun
import pydantic
import pytest

from retake import _dump
from retake._load import Misfit, Reader

T = typing.TypeVar("T")


class Tier(str, enum.Enum):
    GOLD = "gold"


@dataclasses.dataclass(frozen=True, slots=True)
class Cat:
    name: str


@dataclasses.dataclass(frozen=True)
class Dog:
    name: str


@dataclasses.dataclass(frozen=True)
class Puppy(Dog):
    born: dt.date = dt.date(2030, 1, 2)


@dataclasses.dataclass
class Price:
    cents: int

    def __post_init__(self):
        self.cents *= 100
        self.label = f"{self.cents}c"


@dataclasses.dataclass
class Page(typing.Generic[T]):
    items: list[T]
    next: Page[T] | None = None


class Point(typing.NamedTuple):
    x: int
    tier: Tier


class Row(typing.TypedDict):
    at: dt.datetime


class Customer(pydantic.BaseModel, extra="allow"):
    full_name: str = pydantic.Field(alias="fullName")
    tier: Tier = Tier.GOLD
    site: pydantic.HttpUrl | None = None
    note: str = pydantic.Field("", exclude=True)
    _visits: int = 0

    @pydantic.field_validator("full_name")
    @classmethod
    def greet(cls, name):
        return "Dr " + name


class Query:
    def __init__(self, text):
        self.text = text


def visited():
    customer = Customer(fullName="Ann", site="https://a.test", note="n", more=(1,))
    customer._visits = 2
    return customer


def through_json(value, hint):
    stored = Reader().store(value, hint)
    return Reader().load(json.loads(json.dumps(stored, allow_nan=False, ensure_ascii=False).encode()), hint)


PARIS = dt.datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
UNANNOTATED = [
    *(None, True, 1, 1.0, 0.0, -0.0, 1.5, float("inf"), 2**70, 2**70 + 1, "1", "", "\ud800", "\ud801", b"1", b"\xff"),
    *([1], (1,), {1}, frozenset([1]), collections.deque([1]), bytearray(b"1"), [("a", 1)], [["a", 1]]),
    *({"1": 1}, {1: 1}, {(1, 2): 1}, {"$tuple": [1]}, {"$class": "Dog", "name": "Rex"}, {"name": "Rex"}),
    *(collections.OrderedDict(a=1), collections.Counter(a=1), {"a": 1}),
    *(decimal.Decimal("1.10"), decimal.Decimal("1.1"), uuid.UUID(int=1), pathlib.Path("1")),
    *(PARIS, PARIS.replace(tzinfo=None), PARIS.date(), PARIS.time(), -dt.timedelta(days=1, microseconds=1)),
]
ANNOTATED = [
    (Dog("Rex"), Dog),
    (Dog("Rex"), Cat | Dog),
    ([Cat("Rex"), Puppy("Rex"), None], list[Cat | Dog | None]),
    ({1: (Tier.GOLD, b"a")}, dict[int, tuple[Tier, bytes]]),
    (Price(2), Price),
    (Page([Dog("a")], Page([Dog("b")])), Page[Dog]),
    (Point(1, Tier.GOLD), Point),
    ({"at": PARIS}, Row),
    (Customer(fullName="Ann"), Customer),
    (visited(), Customer),
    (pydantic.RootModel[list[int]]([1]), pydantic.RootModel[list[int]]),
    ("a/b", pathlib.Path | str),
    (pathlib.Path("a/b"), pathlib.Path | str),
    ({"name": "Rex"}, Dog | dict),
    ((Dog("a"),), typing.Sequence[Dog]),
    (3, float),
    (None, Dog),
    ([(1, "a")], dict),
]


@pytest.mark.parametrize(("value", "hint"), [*((value, Any) for value in UNANNOTATED), *ANNOTATED], ids=ascii)
def test_a_result_comes_back_as_it_was(value, hint):
    back = through_json(value, hint)
    assert (type(back), back, repr(back)) == (type(value), value, repr(value))


def test_a_model_remembers_which_fields_were_given():
    assert through_json(Customer(fullName="Ann"), Customer).model_fields_set == {"full_name"}


def test_an_annotated_result_is_plain_json():
    assert Reader().store([Puppy("Rex")], list[Puppy]) == [{"name": "Rex", "born": "2030-01-02"}]


def test_a_frozen_clock_gives_ordinary_times():
    with freezegun.freeze_time("2030-03-04"):
        assert through_json([dt.datetime.now(), dt.date.today()], Any) == [dt.datetime(2030, 3, 4), dt.date(2030, 3, 4)]


def holds_itself():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("value", "hint", "why"),
    [
        (Dog("Rex"), Any, "a Dog that no annotation names"),
        ({"pet": Cat("Rex")}, dict[str, Dog], "a Cat that no annotation names"),
        (Query("a"), Query, "a Query"),
        (collections.defaultdict(list), dict, "a defaultdict"),
        (iter([1]), Any, "a list_iterator"),
        (holds_itself(), Any, "holds itself"),
        (pydantic.SecretStr("hunter2"), pydantic.SecretStr, "secret"),
    ],
)
def test_a_result_that_would_change_is_refused(value, hint, why):
    with pytest.raises(_dump.Unstorable, match=why):
        Reader().store(value, hint)


@pytest.mark.parametrize(
    ("data", "hint", "why"),
    [
        ({}, Dog, "without its field name"),
        ({"name": "Rex", "age": 1}, Dog | None, "unknown field age"),
        ({"$class": "Cat", "name": "Rex"}, Dog, "no annotation names"),
        ({"$class": "Popen", "args": ["true"]}, object, "no annotation names"),
        ("silver", Tier, "no Tier"),
    ],
)
def test_a_fixture_must_fit_its_annotation(data, hint, why):
    with pytest.raises(Misfit, match=why):
        Reader().load(data, hint)


def test_different_arguments_never_look_equal():
    values = [*UNANNOTATED, Dog("Rex"), Cat("Rex"), Tier.GOLD, "gold", Query("a"), Query("b"), range(2), range(3), Dog]
    # retake compares numbers by value, as == does, but true is no number to it.
    seen = [json.loads(json.dumps(_dump.exact(value)).replace("true", '"$true"')) for value in values]
    assert [pair for pair in itertools.combinations(seen, 2) if pair[0] == pair[1]] == []


@pytest.mark.parametrize("value", [sqlite3.connect(":memory:"), lambda: 1, object(), (n for n in ())])
def test_an_argument_with_hidden_state_is_refused_but_can_be_described(value):
    with pytest.raises(_dump.Unstorable):
        _dump.exact([value])
    assert _dump.describe([value]) == [f"<{type(value).__name__}>"]
