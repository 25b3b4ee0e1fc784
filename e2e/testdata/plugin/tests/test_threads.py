"""Tests that all send an id from their shared set-up, which deletes the thread when it is done."""

import json
import os
import urllib.request

import pytest


def send(method, path):
    url = os.environ["OPENAI_BASE_URL"] + path
    return json.load(urllib.request.urlopen(urllib.request.Request(url, method=method)))


IMPORTED = send("POST", "/threads")["id"]
send("DELETE", f"/threads/{IMPORTED}")


@pytest.fixture(scope="session")
def thread():
    made = send("POST", "/threads")["id"]
    yield made
    send("DELETE", f"/threads/{made}")


@pytest.mark.parametrize("name", ["one", "two"])
def test_run(thread, name):
    assert send("POST", f"/threads/{thread}/runs?after={IMPORTED}")["thread_id"] == thread
