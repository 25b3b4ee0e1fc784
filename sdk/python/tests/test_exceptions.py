"""What a tool raises, on its way through JSON."""

import dataclasses
import enum
import gzip
import io
import json
import sqlite3
import subprocess
import sys
import threading

import httpx
import pydantic
import pytest
import requests
import urllib3

from retake import _exceptions
from retake._load import Reader


class Reason(enum.Enum):
    FUNDS = 1


class Declined(ValueError):
    def __init__(self, order: int, *, reason: Reason, source: object = None):
        super().__init__(f"order {order} was declined")
        self.order, self.reason, self.source = order, reason, source


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    code: int


class Wrapping(Exception):
    def __str__(self):
        return f"locked: {self.args[0].locked()}"


class Order(pydantic.BaseModel):
    count: int

    @pydantic.field_validator("count")
    @classmethod
    def refuse(cls, _):
        raise ValueError("too many")


def raised_by(function):
    try:
        function()
    except Exception as error:
        return error
    raise AssertionError("nothing was raised")


def miss(why):
    pytest.fail(why)  # which no `except Exception` hides


def through_json(error):
    return _exceptions.load(json.loads(json.dumps(_exceptions.store(error, Reader()))), Reader(), miss)


@pytest.mark.parametrize(
    ("error", "attributes"),
    [
        (KeyError(("a", 1)), ["args"]),
        (Declined(7, reason=Reason.FUNDS), ["args", "order", "reason", "source"]),
        (Frozen(7), ["code"]),
        (FileNotFoundError(2, "No such file", "a.txt"), ["args", "errno", "filename"]),
        (subprocess.CalledProcessError(3, ["ls"], b"out"), ["returncode", "cmd", "output"]),
        (raised_by(lambda: sqlite3.connect(":memory:").execute("nonsense")), ["args"]),
        (raised_by(lambda: json.loads("{")), ["pos", "msg"]),
        (raised_by(b"\xff".decode), ["object", "start"]),
        (raised_by(lambda: Order(count="x")), ["title"]),
        (raised_by(lambda: Order(count=1)), ["title"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_exception_comes_back_as_itself(error, attributes):
    back = through_json(error)
    assert (type(back), str(back)) == (type(error), str(error))
    assert [getattr(back, name) for name in attributes] == [getattr(error, name) for name in attributes]


def test_its_cause_comes_back_too():
    error = RuntimeError("outer")
    error.__cause__ = KeyError("inner")
    assert repr(through_json(error).__cause__) == "KeyError('inner')"


def httpx_error(body, headers):
    request = httpx.Request("POST", "https://api.shop.test/orders?page=2")
    return raised_by(httpx.Response(429, headers=headers, content=body, request=request).raise_for_status)


def requests_error(body, headers):
    request = requests.Request("POST", "https://api.shop.test/orders?page=2").prepare()
    raw = urllib3.HTTPResponse(io.BytesIO(body), headers, status=429, reason="Slow Down", preload_content=False)
    return raised_by(requests.adapters.HTTPAdapter().build_response(request, raw).raise_for_status)


@pytest.mark.parametrize("make", [httpx_error, requests_error])
def test_an_http_error_keeps_its_response(make):
    def seen(response):
        return type(response), response.status_code, response.text, response.headers, response.url, bool(response)

    headers = {"Content-Encoding": "gzip", "Content-Type": "text/plain; charset=latin-1", "Retry-After": "7"}
    error = make(gzip.compress("trop tôt".encode("latin-1")), headers)
    back = through_json(error)
    assert seen(back.response) == seen(error.response)
    assert str(raised_by(back.response.raise_for_status)) == str(error)
    for part in (back.response.cookies, back.response.request.headers):
        with pytest.raises(pytest.fail.Exception, match="no JSON form"):
            part.get("sid")


def test_using_a_part_with_no_json_form_is_a_miss():
    back = through_json(Declined(7, reason=Reason.FUNDS, source=threading.Lock()))
    with pytest.raises(pytest.fail.Exception, match="no JSON form"):
        back.source.locked()


def test_a_message_that_needs_such_a_part_is_kept():
    back = through_json(Wrapping(threading.Lock()))
    assert isinstance(back, Wrapping)
    assert str(back) == "locked: False"


@pytest.mark.parametrize("path", ["subprocess:Popen", "builtins:SystemExit", "this:Error"])
def test_a_fixture_makes_only_exceptions_and_imports_nothing(path):
    detail = {"class": path, "bases": ["builtins:LookupError"], "args": ["true"], "attrs": {"__class__": 1}}
    back = _exceptions.load({"message": "gone", "detail": detail}, Reader(), miss)
    assert isinstance(back, LookupError)
    assert (type(back).__name__, str(back)) == (path.partition(":")[2], "gone")
    assert "this" not in sys.modules
