"""The client of retake's protocol, which docs/protocol.md describes."""

import _socket
import contextlib
import json
import os
import urllib.parse
from os import environ  # the real one, even if a test mocks os.environ
from typing import Any

VERSION = 1
_OK = 200


class RetakeError(Exception):
    """retake cannot record or replay a call."""


class Miss(RetakeError):
    """No recording fits a call. The run fails even if this is caught."""


class Fault(Exception):
    """A failure that `--fault` injected. Retry policies catch it like any other."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.status_code = int(kind) if kind.isdigit() else None


class _Connection:
    """HTTP/1.1 for answers that give their length. http.client would double the cost of a call."""

    def __init__(self, host: str, port: int | None) -> None:
        # Plugins that mock or block `socket.socket` do not see its base class.
        self._socket = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
        try:
            self._socket.settimeout(None)
            self._socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            self._socket.connect((host, port))
        except BaseException:
            self.close()
            raise

    def exchange(self, request: bytes) -> tuple[int, bytearray]:
        """Sends a request, and returns the status and body of its answer."""
        self._socket.sendall(request)
        received = bytearray()
        while b"\r\n\r\n" not in received:
            received += self._receive()
        head, _, body = received.partition(b"\r\n\r\n")
        length = int(head.partition(b"\r\nContent-Length:")[2].partition(b"\r\n")[0])
        while len(body) < length:
            body += self._receive()
        return int(head.split()[1]), body

    def close(self) -> None:
        self._socket.close()

    def _receive(self) -> bytes:
        if data := self._socket.recv(1 << 16):
            return data
        raise ConnectionResetError("the connection was closed")


class Control:
    """The way to one run of retake. Threads and forked processes may share it."""

    def __init__(self, url: str) -> None:
        self._url = urllib.parse.urlsplit(url)
        self._idle: list[_Connection] = []
        self._variables: dict[bytes, bytes] = {}  # as retake was last told
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.close)

    def call(self, path: str, /, **fields: Any) -> dict[str, Any]:
        """Makes one call, and leaves out the fields that are None, except for `output`."""
        self.tell_variables()
        return self._ask(path, {name: value for name, value in fields.items() if value is not None or name == "output"})

    def tell_variables(self) -> None:
        """Sends the variables that have changed, since the program may have loaded a key."""
        # This runs before each request, and reading os.environ through its methods is many times slower.
        raw: dict[bytes, bytes] = vars(environ)["_data"].copy()
        if raw == self._variables:
            return
        changed = {os.fsdecode(name): os.fsdecode(value) for name, value in raw.items() - self._variables.items()}
        changed.pop("PYTEST_CURRENT_TEST", None)  # it changes three times in each test, and holds no key
        if changed:
            self._ask("/environment", {"variables": changed})
        self._variables = raw

    def close(self) -> None:
        """Closes the connections that are not in use."""
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _ask(self, path: str, message: dict[str, Any]) -> dict[str, Any]:
        try:
            status, body = self._post(path, json.dumps(message).encode())
            answer: dict[str, Any] = json.loads(body)
        except (OSError, ValueError) as error:
            raise RetakeError(f"retake does not answer at {self._url.netloc}; has its run ended? ({error})") from None
        if status != _OK:
            raise RetakeError(answer["error"])
        return answer

    def _post(self, path: str, body: bytes) -> tuple[int, bytearray]:
        url = self._url
        head = f"POST {url.path}{path} HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Length: {len(body)}\r\n\r\n"
        connection = self._connection()
        try:
            status, answer = connection.exchange(head.encode() + body)
        except BaseException:
            connection.close()
            raise
        if status == _OK:
            self._idle.append(connection)
        else:  # retake may have left the request unread
            connection.close()
        return status, answer

    def _connection(self) -> _Connection:
        with contextlib.suppress(IndexError):
            return self._idle.pop()
        return _Connection(self._url.hostname or "", self._url.port)
