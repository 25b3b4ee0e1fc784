"""Stores the HTTP response that a client's exception holds, since its handlers read the status and body."""

import sys
from collections.abc import Callable
from typing import Any

_LIBRARIES = ("httpx", "httpx2", "requests")

# This returns what stands for a part that is not stored, given its name.
Lack = Callable[[str], object]


def store(response: Any) -> dict[str, Any] | None:
    """Returns a response's parts, or None if it is no response, or its body has not been read."""
    library = type(response).__module__.partition(".")[0]
    if library not in _LIBRARIES or type(response).__name__ != "Response":
        return None
    try:
        request, body = response.request, response.content
        method, url = request.method, str(request.url)
    except (AttributeError, RuntimeError):  # it is a stream, or was made with no request
        return None
    headers = response.headers
    return {
        "library": library,
        "method": method,
        "url": url,
        "status": response.status_code,
        "reason": response.reason if library == "requests" else response.reason_phrase,
        "headers": {name: [headers[name]] if library == "requests" else headers.get_list(name) for name in headers},
        "body": body,
    }


def load(parts: dict[str, Any], lack: Lack) -> object:
    library: Any = sys.modules.get(parts["library"]) if parts["library"] in _LIBRARIES else None
    if library is None:
        return lack("Response")
    headers = [(name, value) for name, values in parts["headers"].items() for value in values]
    response = (_of_requests if parts["library"] == "requests" else _of_httpx)(library, parts, headers, lack)
    response.request.headers = lack("request headers")
    return response


def _of_httpx(httpx: Any, parts: dict[str, Any], headers: list[tuple[str, str]], lack: Lack) -> Any:
    response = httpx.Response(
        parts["status"],
        content=parts["body"],
        request=httpx.Request(parts["method"], parts["url"]),
        extensions={"reason_phrase": parts["reason"].encode()},
    )
    response.headers = httpx.Headers(headers)  # only now, or the body would be decompressed a second time
    response._cookies, response.request._content = lack("cookies"), lack("request body")
    return response


def _of_requests(requests: Any, parts: dict[str, Any], headers: list[tuple[str, str]], lack: Lack) -> Any:
    response = requests.Response()
    response.request, response.url = requests.Request(parts["method"], parts["url"]).prepare(), parts["url"]
    response.status_code, response.reason, response._content = parts["status"], parts["reason"], parts["body"]
    response.headers.update(headers)
    response.encoding = requests.utils.get_encoding_from_headers(response.headers)
    response.cookies, response.request.body = lack("cookies"), lack("request body")
    return response
