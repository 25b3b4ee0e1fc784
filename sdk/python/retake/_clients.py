"""Adds the headers that say which test, step and lane made a request, in the common clients."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from retake import _context, _imports, _lanes

Headers = dict[str, str]

# A tagger adds headers to the arguments of a client's method.
Tagger = Callable[[Headers, list[Any], dict[str, Any]], None]


def _connection(added: Headers, args: list[Any], _kwargs: dict[str, Any]) -> None:
    for name, value in added.items():
        args[0].putheader(name, value)


def _own_headers(added: Headers, args: list[Any], _kwargs: dict[str, Any]) -> None:
    args[0].headers.update(added)


def _request(added: Headers, args: list[Any], kwargs: dict[str, Any]) -> None:
    (kwargs.get("request") or args[1]).headers.update(added)


def _async_request(added: Headers, args: list[Any], kwargs: dict[str, Any]) -> None:
    """Also keeps the connection out of httpx's pool, where it could outlive its test's event loop.

    A later test's request would go out on it, get a reply that is never read, and be sent again.
    """
    _request(added, args, kwargs)
    headers = (kwargs.get("request") or args[1]).headers
    if "Upgrade" not in headers:
        headers["Connection"] = "close"


def _handshake(added: Headers, args: list[Any], _kwargs: dict[str, Any]) -> None:
    args[2].update(added)


def _metadata(added: Headers, args: list[Any], kwargs: dict[str, Any]) -> None:
    entries = [(name.lower(), value) for name, value in added.items()]
    position = 3  # after self, the request and the timeout
    if len(args) > position:
        args[position] = (*(args[position] or ()), *entries)
    else:
        kwargs["metadata"] = (*(kwargs.get("metadata") or ()), *entries)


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
    _imports.when_imported(_METHODS, _patch)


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
        if _context.run:
            _context.run.control.tell_variables()
            headers = {"Retake-Context": _context.current(), "Retake-Lane": _lanes.current().name}
            if added := {name: value for name, value in headers.items() if value}:
                tag(added, positional, kwargs)
        return original(*positional, **kwargs)

    return send
