"""Tests that hold equal sessions, each its own, and tests that share an MCP server."""
import json
import os
import subprocess
import sys

import pytest
import retake
from websockets.sync.client import connect

DESK = [os.path.join(os.path.dirname(sys.executable), "retake"), "mcp", "--", "/bin/sh", "desk.sh"]


def start_desk():
    desk = subprocess.Popen(DESK, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    desk.stdout.readline()  # once it is ready, its session belongs to the running test or fixture
    return desk


def ask(desk, method):
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method}), file=desk.stdin, flush=True)
    return json.loads(desk.stdout.readline())["result"]


@retake.step
def greet() -> str:
    with connect("wss://api.shop.test/talk") as socket:
        socket.send(os.environ.get("GREETING", "hello"))
        return socket.recv()


@pytest.mark.parametrize("name", ["first", "second"])
def test_own(name):
    with start_desk() as desk:
        print(f"{name}:", greet(), "" if os.environ.get("QUIET") else ask(desk, "pid"))


@pytest.fixture(scope="module")
def shared_desk():
    with start_desk() as desk:
        yield desk


@pytest.mark.parametrize("item", ["lamp", "chair"])
def test_shared(shared_desk, item):
    assert ask(shared_desk, item) > 0
