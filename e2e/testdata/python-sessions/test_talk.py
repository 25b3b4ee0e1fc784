"""Two tests that hold equal sessions: a WebSocket inside a step, and an MCP server on stdio."""
import os
import subprocess
import sys

import retake
from websockets.sync.client import connect


@retake.step
def greet() -> str:
    with connect("wss://api.shop.test/talk") as socket:
        socket.send(os.environ.get("GREETING", "hello"))
        return socket.recv()


def ask_desk() -> str:
    command = [os.path.join(os.path.dirname(sys.executable), "retake"), "mcp", "--", "/bin/sh", "desk.sh"]
    return subprocess.check_output(command, input='{"jsonrpc":"2.0","id":1,"method":"pid"}\n', text=True)


def test_first():
    print("first:", greet(), ask_desk())


def test_second():
    print("second:", greet(), ask_desk())
