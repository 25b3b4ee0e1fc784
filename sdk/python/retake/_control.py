"""The client of retake's protocol, which docs/protocol.md describes."""

import _socket
import http.client
import io
import json
import os
import socket
import urllib.parse
from typing import Any

VERSION = 1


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


class _Connection(_socket.socket):
    """A socket that plugins which mock or block `socket.socket` do not see."""

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(socket.SocketIO(self, "rb"))  # type: ignore[arg-type]

    def _decref_socketios(self) -> None:
        """SocketIO calls this when a reply has been read. The connection stays open."""


class Control:
    """The way to one run of retake. Threads and forked processes may share it."""

    def __init__(self, url: str) -> None:
        self._url = urllib.parse.urlsplit(url)
        self._idle: list[_Connection] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.close)

    def call(self, path: str, /, **fields: Any) -> dict[str, Any]:
        """Makes one call, and leaves out the fields that are None, except for `output`."""
        message = {name: value for name, value in fields.items() if value is not None or name == "output"}
        try:
            status, body = self._post(path, json.dumps(message).encode())
            answer: dict[str, Any] = json.loads(body)
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise RetakeError(f"retake does not answer at {self._url.netloc}; has its run ended? ({error})") from None
        if status != http.HTTPStatus.OK:
            raise RetakeError(answer["error"])
        return answer

    def close(self) -> None:
        """Closes the connections that are not in use."""
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _post(self, path: str, body: bytes) -> tuple[int, bytes]:
        head = (
            f"POST {self._url.path}{path} HTTP/1.1\r\nHost: {self._url.netloc}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        connection = self._connection()
        try:
            connection.sendall(head.encode() + body)
            with http.client.HTTPResponse(connection) as reply:  # type: ignore[arg-type]
                reply.begin()
                content = reply.read()
        except BaseException:
            connection.close()
            raise
        if reply.will_close:
            connection.close()
        else:
            self._idle.append(connection)
        return reply.status, content

    def _connection(self) -> _Connection:
        try:
            return self._idle.pop()
        except IndexError:
            host = self._url.hostname or ""
        connection = _Connection(socket.AF_INET6 if ":" in host else socket.AF_INET)
        try:
            connection.settimeout(None)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.connect((host, self._url.port))
        except BaseException:
            connection.close()
            raise
        return connection
