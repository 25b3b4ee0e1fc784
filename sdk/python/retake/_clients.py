"""Adds the Retake-Context header to the requests of the common clients.

A client is patched when the program imports it, since importing them all would take
longer than most test suites.
"""

import functools
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from retake import _context

HEADER = "Retake-Context"

# A tagger adds an id to the arguments of a client's method.
Tagger = Callable[[str, list[Any], dict[str, Any]], None]


def _connection(context: str, args: list[Any], _kwargs: dict[str, Any]) -> None:
    args[0].putheader(HEADER, context)


def _own_headers(context: str, args: list[Any], _kwargs: dict[str, Any]) -> None:
    args[0].headers[HEADER] = context


def _request(context: str, args: list[Any], kwargs: dict[str, Any]) -> None:
    (kwargs.get("request") or args[1]).headers[HEADER] = context


def _async_request(context: str, args: list[Any], kwargs: dict[str, Any]) -> None:
    """Also keeps the connection out of httpx's pool, where it could outlive its test's event loop.

    A later test's request would go out on it, get a reply that is never read, and be sent again.
    """
    _request(context, args, kwargs)
    headers = (kwargs.get("request") or args[1]).headers
    if "Upgrade" not in headers:
        headers["Connection"] = "close"


def _handshake(context: str, args: list[Any], _kwargs: dict[str, Any]) -> None:
    args[2][HEADER] = context


def _metadata(context: str, args: list[Any], kwargs: dict[str, Any]) -> None:
    entry = (HEADER.lower(), context)
    position = 3  # after self, the request and the timeout
    if len(args) > position:
        args[position] = (*(args[position] or ()), entry)
    else:
        kwargs["metadata"] = (*(kwargs.get("metadata") or ()), entry)


_HTTPX = {"HTTPTransport.handle_request": _request, "AsyncHTTPTransport.handle_async_request": _async_request}
_GRPC_KINDS = ("UnaryUnary", "UnaryStream", "StreamUnary", "StreamStream")

# The methods to patch, by module. One that a client's version lacks is passed over.
_METHODS: dict[str, dict[str, Tagger]] = {
    # urllib, requests, urllib3, httplib2 and botocore all send through http.client.
    "http.client": {"HTTPConnection.endheaders": _connection},
    "httpx": {**_HTTPX},
    "httpx2": {**_HTTPX},
    "aiohttp": {"ClientRequest.send": _own_headers},
    "websockets.client": {"ClientProtocol.send_request": _request},
    "websockets.legacy.client": {"WebSocketClientProtocol.write_http_request": _handshake},
    "grpc._channel": {
        f"_{kind}MultiCallable.{method}": _metadata
        for kind in _GRPC_KINDS
        for method in ("__call__", "with_call", "future")
    },
    "grpc.aio._channel": {f"{kind}MultiCallable.__call__": _metadata for kind in _GRPC_KINDS},
}


def tag_requests() -> None:
    sys.meta_path.insert(0, _Finder())
    for name in _METHODS:
        if module := sys.modules.get(name):
            _patch(module)


def _patch(module: ModuleType) -> None:
    for path, tag in _METHODS[module.__name__].items():
        class_name, method = path.split(".")
        owner = getattr(module, class_name, None)
        if original := vars(owner).get(method) if owner else None:
            setattr(owner, method, _tagged(original, tag))


def _tagged(original: Callable[..., Any], tag: Tagger) -> Callable[..., Any]:
    @functools.wraps(original)
    def send(*args: Any, **kwargs: Any) -> Any:
        positional = list(args)
        if context := _context.current():
            tag(context, positional, kwargs)
        return original(*positional, **kwargs)

    return send


class _Finder(importlib.abc.MetaPathFinder):
    """Lets the other finders find a client, and has it patched once it is loaded."""

    def __init__(self) -> None:
        self._asking: set[str] = set()

    def find_spec(self, name: str, _path: object, _target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name not in _METHODS or name in self._asking:
            return None
        self._asking.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asking.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)
        return spec


class _Loader(importlib.abc.Loader):
    def __init__(self, loader: importlib.abc.Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _patch(module)
