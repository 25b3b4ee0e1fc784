import os
import signal

import pytest


@pytest.fixture(scope="module")
def login(ticket):
    yield ticket()
    ticket("?logout")


def test_before(ticket, check, login):
    check(login + ticket())


def test_during(ticket, check):
    first = ticket()
    if runner := os.environ.get("KILL"):
        os.kill(int(runner), signal.SIGKILL)
        signal.pause()
    check(first + ticket())
