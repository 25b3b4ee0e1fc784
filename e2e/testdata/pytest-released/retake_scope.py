"""Gives each test its own recordings under `retake record` and `retake replay`.

Written by `retake init pytest`. Outside retake it does nothing.
"""

import functools
import http.client
import importlib
import importlib.util
import os
import urllib.parse
import uuid

import pytest

_scopes = []  # the headers of what is running, innermost last


def _new_scope(name):
    # A new round restarts the scope's order, so a rerun gets the same replies.
    return {"Retake-Scope": urllib.parse.quote(name), "Retake-Round": uuid.uuid4().hex}


def _headers():
    return _scopes[-1].items() if _scopes else ()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup(item):
    _scopes[:] = [_new_scope(item.nodeid)]
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef, request):
    """A shared fixture has its own scope, since any test may be the first to need it."""
    if fixturedef.scope == "function":
        yield
        return
    scope = _new_scope(f"{request.node.nodeid}::{fixturedef.argname}[{request.param_index}]")
    # Finalizers run last first, so these two enclose the fixture's teardown.
    request.addfinalizer(_scopes.pop)
    _scopes.append(scope)
    yield
    _scopes.pop()
    request.addfinalizer(lambda: _scopes.append(scope))


def _before(owner, method, tag):
    original = getattr(owner, method)

    @functools.wraps(original)
    def tagged(*args, **kwargs):
        tag(*args)
        return original(*args, **kwargs)

    setattr(owner, method, tagged)


def _tag_connection(connection, *_):
    for name, value in _headers():
        connection.putheader(name, value)


def _tag_request(request, *_):
    for name, value in _headers():
        request.headers.setdefault(name, value)


def _installed(*names):
    return [importlib.import_module(name) for name in names if importlib.util.find_spec(name)]


if os.environ.get("RETAKE_PROXY"):
    # urllib, requests, urllib3 and botocore all send through http.client.
    _before(http.client.HTTPConnection, "endheaders", _tag_connection)
    for _httpx in _installed("httpx", "httpx2"):
        _before(_httpx.HTTPTransport, "handle_request", lambda _, request: _tag_request(request))
        _before(_httpx.AsyncHTTPTransport, "handle_async_request", lambda _, request: _tag_request(request))
    for _aiohttp in _installed("aiohttp"):
        _before(_aiohttp.ClientRequest, "send", _tag_request)
