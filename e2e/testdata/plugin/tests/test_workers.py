"""Each xdist worker imports this file, and sets up its fixture."""

import os
import urllib.request

import pytest

import retake


@retake.tool
def vocabulary():
    return ["late", "lost"]


WORDS = vocabulary(), urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/ticket").read()


@pytest.fixture(scope="session")
def login(ticket):
    first = ticket()
    yield
    assert ticket() != first


def test_with_login(login):
    assert all(WORDS)
