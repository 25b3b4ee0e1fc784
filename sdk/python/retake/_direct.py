"""Asks retake about connections that skip the proxy, where no guard watches the process."""

import errno
import functools
import ipaddress
import socket
import sys
from typing import Any

from retake import _context


@functools.cache
def watch() -> None:
    names: dict[object, str] = {}  # the host that each address was looked up for
    look_up = socket.getaddrinfo

    @functools.wraps(look_up)
    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        try:
            found = look_up(host, port, *args, **kwargs)
        except socket.gaierror:
            if name and isinstance(port, int) and port:  # with no network, this is as far as a connection gets
                _ask(name, port)
            raise
        names.update({entry[4][0]: name for entry in found if name and _is_public(entry[4][0])})
        return found

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "socket.connect" and args[0].family in (socket.AF_INET, socket.AF_INET6):
            connection, (address, port, *_) = args
            if connection.type == socket.SOCK_STREAM and not _is_loopback(address):
                _ask(names.get(address, address), port)

    socket.getaddrinfo = getaddrinfo
    sys.addaudithook(audit)


def _ask(host: str, port: int) -> None:
    run = _context.run
    if run and run.ask_before_connecting:
        answer = run.control.call("/connect", host=host, port=port, within=_context.current())
        if not answer["allowed"]:
            raise ConnectionRefusedError(errno.ECONNREFUSED, answer["error"])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("", "localhost")


def _is_public(address: Any) -> bool:
    return ipaddress.ip_address(address).is_global
