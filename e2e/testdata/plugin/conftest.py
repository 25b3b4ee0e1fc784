"""Helps tests that all send the same request, and must each get their own reply."""

import os
import pathlib
import urllib.request

import pytest

# A program reads these as it is imported, so retake must have started by now.
URL = os.environ["OPENAI_BASE_URL"] + "/ticket"
KEY = os.environ["OPENAI_API_KEY"]


def fetch(query=""):
    request = urllib.request.Request(URL + query, headers={"Authorization": "Bearer " + KEY})
    return urllib.request.urlopen(request).read().decode()


@pytest.fixture(scope="session")
def ticket():
    return fetch


@pytest.fixture
def check(request):
    """Notes a value while recording, and demands the same in replay."""

    def same_as_recorded(value):
        assert os.environ.get("BREAK") != request.node.name
        seen = pathlib.Path(__file__).with_name("seen") / request.node.name
        if KEY.endswith("-0123456789"):  # in replay it is a placeholder
            seen.parent.mkdir(exist_ok=True)
            seen.write_text(value)
        assert value == seen.read_text()

    return same_as_recorded
